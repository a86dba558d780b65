"""smdebug's hook for TensorFlow's graph mode."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import reduce
from operator import or_
from typing import Any

import tensorflow as tf

from trialscope import _native
from trialscope._arrays import as_array, non_finite_flags, to_native
from trialscope._recording import add_to_collection
from trialscope.core._array_hook import Label, is_text
from trialscope.core._tf_hook import TensorFlow, TensorFlowHook
from trialscope.core.collection import CollectionKeys
from trialscope.core.modes import ModeKeys
from trialscope.exceptions import SMDebugTypeError
from trialscope.tensorflow._reach import Reach, elements_of
from trialscope.tensorflow._survey import Survey, input_names, summaries

_MOST_TRACED_OPS = 8


@dataclass
class _Step:
    variables: list[tuple[Label, Any]] = field(default_factory=list)  # with their values
    tensors: list[tuple[Label, Any]] = field(default_factory=list)  # to be fetched


def _flags_of(label: Label, value: object) -> int:
    array = as_array(value)
    return (
        0 if label.role == "metric" or is_text(array) else non_finite_flags(_native.measure(to_native(array)))
    )


def _read(session: Any, variables: list[Any]) -> list[Any]:
    """In a run of their own, or they would race with the update. None for one that is not initialised."""
    try:
        return list(session.run(variables)) if variables else []
    except (tf.errors.FailedPreconditionError, tf.errors.NotFoundError):
        return [_read(session, [each])[0] for each in variables] if len(variables) > 1 else [None]


class SessionHook(TensorFlowHook, tf.compat.v1.train.SessionRunHook):
    """For a MonitoredSession, each of whose runs is a step."""

    _framework_type = TensorFlow

    def wrap_optimizer(self, optimizer: Any) -> Any:
        """Returns the same optimizer, which now points out its loss, its gradients and its variables."""
        if not isinstance(optimizer, tf.compat.v1.train.Optimizer):
            raise SMDebugTypeError(
                f"A tf.compat.v1.train.Optimizer is needed, and this is {type(optimizer).__name__}. "
                "For another kind, use set_gradients and set_optimizer_variables."
            )
        compute, apply = optimizer.compute_gradients, optimizer.apply_gradients

        def compute_gradients(loss: Any, *args: Any, **kwargs: Any) -> Any:
            if tf.is_symbolic_tensor(loss):
                self.add_to_collection(CollectionKeys.LOSSES, loss)
            return compute(loss, *args, **kwargs)

        def apply_gradients(grads_and_vars: Iterable[Any], *args: Any, **kwargs: Any) -> Any:
            pairs = list(grads_and_vars)
            update = apply(pairs, *args, **kwargs)
            if not tf.executing_eagerly():
                self.set_gradients(gradients_and_variables=pairs)
                self.set_optimizer_variables(optimizer.variables())
            return update

        optimizer.compute_gradients, optimizer.apply_gradients = compute_gradients, apply_gradients
        return optimizer

    def set_gradients(
        self,
        gradients: Iterable[Any] | None = None,
        gradients_and_variables: Iterable[tuple[Any, Any]] | None = None,
    ) -> None:
        """They are found without this, unless the update is of the script's own making."""
        for gradient, variable in [
            *((each, None) for each in gradients or ()),
            *(gradients_and_variables or ()),
        ]:
            if gradient is not None:
                tensor = gradient.values if isinstance(gradient, tf.IndexedSlices) else gradient
                self._gradients[tensor.name] = "" if variable is None else variable.name
                self.add_to_collection(CollectionKeys.GRADIENTS, tensor)

    def before_run(self, run_context: Any) -> Any:
        self._coming = _Step()
        self._recording.guard(self._prepare)(run_context.session, run_context.original_args)
        tensors = [tensor for _, tensor in self._coming.tensors]
        return tf.compat.v1.train.SessionRunArgs(tensors) if tensors else None

    def after_run(self, run_context: Any, run_values: Any) -> None:
        step, self._coming = self._coming, _Step()
        self._recording.guard(self._record)(step, run_values.results or [])

    def end(self, session: Any) -> None:
        self._recording.guard(self._pause)()

    def _attach(self) -> None:
        self._gradients: dict[str, str] = {}
        self._coming = _Step()
        self._survey: Survey | None = None
        self._reachable: dict[object, list[tuple[Label, Any]]] = {}
        self._traced_ops: set[str] = set()

    def _survey_of(self, graph: Any) -> Survey:
        if self._survey is None or (self._survey.graph, self._survey.version) != (graph, graph.version):
            ours = [
                (collection.name, member) for collection, member, _ in self._added() if member.graph is graph
            ]
            gradients = {
                each.name: self._gradients.get(each.name, "")
                for name, each in ours
                if name == CollectionKeys.GRADIENTS
            }
            self._survey = Survey(
                graph, gradients, (each for name, each in ours if name == CollectionKeys.LOSSES)
            )
            self._reachable.clear()
            # A pattern is not idle just because this run does not reach what it finds.
            self._given_names.update(tensor.name for op in graph.get_operations() for tensor in op.outputs)
        return self._survey

    def _prepare(self, session: Any, arguments: Any) -> None:
        if not self._look_ahead().is_due:
            return
        survey = self._survey_of(session.graph)
        in_any_mode, in_this_mode = set(), set()
        for collection, member, mode in self._added():
            collection.add_tensor_name(member.name)
            in_any_mode.add(member.name)
            if mode is None or self.mode in (mode, ModeKeys.GLOBAL):
                in_this_mode.add(member.name)
        left_out = in_any_mode - in_this_mode

        def chosen(candidates: Iterable[tuple[Label, Any]]) -> list[tuple[Label, Any]]:
            return [each for each in candidates if each[0].name not in left_out and self._wants(each[0])]

        variables = chosen(survey.variables())
        values = _read(session, [variable for _, variable in variables])
        self._coming = _Step(
            [
                (label, value)
                for (label, _), value in zip(variables, values, strict=True)
                if value is not None
            ],
            chosen(self._within_reach(survey, arguments)),
        )

    def _within_reach(self, survey: Survey, arguments: Any) -> list[tuple[Label, Any]]:
        graph = survey.graph
        fetches, feeds = (
            elements_of(graph, arguments.fetches),
            elements_of(graph, list(arguments.feed_dict or ())),
        )
        wants_summaries = self._may_want(CollectionKeys.TENSORFLOW_SUMMARIES, ())
        key = tuple(each.name for each in fetches), frozenset(each.name for each in feeds), wants_summaries
        if key not in self._reachable:
            reach = Reach(fetches, feeds)
            summarised = list(summaries(graph)) if wants_summaries else []
            added = [member for _, member, _ in self._added() if member.graph is graph]
            for tensor in (*survey.losses, *added, *(tensor for _, tensor in summarised)):
                if tf.is_symbolic_tensor(tensor):
                    reach.extend_to(tensor)
            self._reachable[key] = [
                *survey.tensors(reach),
                *(
                    (self._summary_label(tag, tensor), tensor)
                    for tag, tensor in summarised
                    if tensor.name in reach.tensors and tensor.name in survey.fetchable
                ),
            ]
            found = {label.collection for label, _ in self._reachable[key]}
            if survey.losses and CollectionKeys.GRADIENTS in found and CollectionKeys.LOSSES not in found:
                self._recording.warn_once(
                    "A training run's loss is not saved, since the ops that it would add could fail. "
                    "Fetch the loss with the training op."
                )
        return self._reachable[key]

    def _summary_label(self, tag: str, tensor: Any) -> Label:
        if tensor.shape.rank == 0:  # so that it is never reduced, and is exported as a scalar
            self.get_collection(CollectionKeys.METRICS).add_tensor_name(tag)
        return Label(tag, "metric", CollectionKeys.TENSORFLOW_SUMMARIES)

    def _record(self, step: _Step, results: list[Any]) -> None:
        self._begin_step()
        for label, value in step.variables:
            self._put(label, value)
        for (label, _), value in zip(step.tensors, results, strict=True):
            self._put(label, value)
        self._save_custom_tensors()
        if len(self._traced_ops) < _MOST_TRACED_OPS:
            self._trace_non_finite(step, results)

    def _trace_non_finite(self, step: _Step, results: list[Any]) -> None:
        """For the checks, lists the inputs of the first ops that make a NaN or an infinity of their own."""
        flags = {label.name: _flags_of(label, value) for label, value in step.variables}
        for (label, tensor), value in zip(step.tensors, results, strict=True):
            flags[label.name] = _flags_of(label, value)
            if flags[label.name] and len(self._traced_ops) < _MOST_TRACED_OPS:
                inputs = input_names(tensor)
                if flags[label.name] & ~reduce(or_, (flags.get(name, 0) for name in inputs), 0):
                    self._traced_ops.add(label.name)
                    add_to_collection(self._recording.writer, f"inputs_of/{label.name}", inputs)


EstimatorHook = SessionHook
