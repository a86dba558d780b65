"""smdebug's hook for TensorFlow's graph mode."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import reduce
from operator import or_
from typing import Any, NamedTuple

import tensorflow as tf

from trialscope import _native
from trialscope._arrays import as_array, is_text, non_finite_flags, to_native
from trialscope._recorder.labels import Label
from trialscope._recorder.recording import add_to_collection
from trialscope.core._tf_hook import TensorFlow, TensorFlowHook
from trialscope.core.collection import CollectionKeys
from trialscope.exceptions import SMDebugTypeError
from trialscope.modes import ModeKeys
from trialscope.tensorflow._reach import Reach, elements_of
from trialscope.tensorflow._remainder import Remainder
from trialscope.tensorflow._survey import Survey, input_names, summaries

_MOST_TRACED_OPS = 8


class _Offer(NamedTuple):
    """What can be had of one kind of run."""

    tensors: list[tuple[Label, Any]]
    reach: Reach
    remainder: Remainder


@dataclass
class _Step:
    variables: list[tuple[Label, Any]] = field(default_factory=list)  # with their values
    tensors: list[tuple[Label, Any]] = field(default_factory=list)
    fetches: dict[str, Any] = field(default_factory=dict)  # which the user's run computes anyway
    reads: dict[str, Any] = field(default_factory=dict)  # the values of variables that the remainder needs
    remainder: Remainder | None = None

    def values(self, fetched: dict[str, Any]) -> list[tuple[Label, Any, Any]]:
        """Each tensor that could be had, with its value."""
        rest = [tensor for _, tensor in self.tensors if tensor.name not in fetched]
        computed = self.remainder.compute(rest, fetched | self.reads) if self.remainder and rest else []
        known = fetched | dict(zip((each.name for each in rest), computed, strict=True))
        return [
            (label, each, known[each.name]) for label, each in self.tensors if known[each.name] is not None
        ]


def _flags_of(label: Label, value: object) -> int:
    array = as_array(value)
    is_beside_pass = label.role in ("metric", "optimizer_state", "learning_rate")
    return 0 if is_beside_pass or is_text(array) else non_finite_flags(_native.measure(to_native(array)))


def _read(session: Any, variables: list[Any]) -> list[Any]:
    """In a run of their own, or they would race with the update. None for one that is not initialised."""
    try:
        return list(session.run(variables)) if variables else []
    except (tf.errors.FailedPreconditionError, tf.errors.NotFoundError):
        return [_read(session, [each])[0] for each in variables] if len(variables) > 1 else [None]


class SessionHook(TensorFlowHook, tf.compat.v1.train.SessionRunHook):
    """For a MonitoredSession, each of whose runs is a step."""

    _framework_type = TensorFlow
    _how_to_save = "Point out the loss with wrap_optimizer, or choose what to save with include_collections."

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
        return tf.compat.v1.train.SessionRunArgs(self._coming.fetches) if self._coming.fetches else None

    def after_run(self, run_context: Any, run_values: Any) -> None:
        step, self._coming = self._coming, _Step()
        self._recording.guard(self._record)(step, run_values.results or {})

    def end(self, session: Any) -> None:
        self._recording.guard(self._pause)()

    def _attach(self) -> None:
        super()._attach()
        self._gradients: dict[str, str] = {}
        self._coming = _Step()
        self._survey: Survey | None = None
        self._offers: dict[object, _Offer] = {}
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
            self._offers.clear()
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
        offer = self._offer_of(survey, arguments)
        step = _Step(tensors=chosen(offer.tensors), remainder=offer.remainder)
        step.variables = [
            (label, value) for (label, _), value in zip(variables, values, strict=True) if value is not None
        ]
        rest = [tensor for _, tensor in step.tensors if not offer.reach.has(tensor)]
        sources = {
            each.name: (each, offer.remainder.variable_of(each)) for each in offer.remainder.sources(rest)
        }
        step.fetches = {tensor.name: tensor for _, tensor in step.tensors if offer.reach.has(tensor)}
        step.fetches |= {name: tensor for name, (tensor, variable) in sources.items() if variable is None}
        unread = {name: variable for name, (_, variable) in sources.items() if variable is not None}
        reads = zip(unread, _read(session, list(unread.values())), strict=True)
        step.reads = {name: value for name, value in reads if value is not None}
        self._coming = step

    def _offer_of(self, survey: Survey, arguments: Any) -> _Offer:
        graph = survey.graph
        fetches, feeds = (
            elements_of(graph, arguments.fetches),
            elements_of(graph, list(arguments.feed_dict or ())),
        )
        wants_summaries = self._may_want(CollectionKeys.TENSORFLOW_SUMMARIES, ())
        key = tuple(each.name for each in fetches), frozenset(each.name for each in feeds), wants_summaries
        if key not in self._offers:
            self._offers[key] = self._new_offer(survey, Reach(fetches, feeds), wants_summaries)
        return self._offers[key]

    def _new_offer(self, survey: Survey, reach: Reach, wants_summaries: bool) -> _Offer:
        remainder = Remainder(reach, survey.fetchable, {each.op.name: each for _, each in survey.variables()})
        summarised = list(summaries(survey.graph)) if wants_summaries else []
        added = [member for _, member, _ in self._added() if member.graph is survey.graph]
        for tensor in (*survey.losses, *added, *(tensor for _, tensor in summarised)):
            if tf.is_symbolic_tensor(tensor):
                remainder.extend_to(tensor)
        names = reach.tensors.keys() | remainder.tensors.keys()
        tensors = list(survey.tensors(names, reach.fed))
        tensors += [
            (self._summary_label(tag, tensor), tensor)
            for tag, tensor in summarised
            if tensor.name in names and tensor.name in survey.fetchable
        ]
        found = {label.collection for label, _ in tensors}
        if survey.losses and CollectionKeys.GRADIENTS in found and CollectionKeys.LOSSES not in found:
            self._warn_of_lacking_loss()
        return _Offer(tensors, reach, remainder)

    def _warn_of_lacking_loss(self) -> None:
        self._idle_steps = None  # this is the one warning
        self._recording.warn_once(
            "A training run's loss is not saved, since the run does not compute it. "
            "Fetch the loss with the training op."
        )

    def _summary_label(self, tag: str, tensor: Any) -> Label:
        if tensor.shape.rank == 0:  # so that it is never reduced, and is exported as a scalar
            self.get_collection(CollectionKeys.METRICS).add_tensor_name(tag)
        return Label(tag, "metric", CollectionKeys.TENSORFLOW_SUMMARIES)

    def _record(self, step: _Step, fetched: dict[str, Any]) -> None:
        self._begin_step()
        results = step.values(fetched)
        for label, value in (*step.variables, *((label, value) for label, _, value in results)):
            self._put(label, value)
        losses = {label.name for label, _ in step.tensors if label.role == "loss"}
        if losses and losses.isdisjoint(label.name for label, _, _ in results):
            self._warn_of_lacking_loss()
        self._save_custom_tensors()
        if len(self._traced_ops) < _MOST_TRACED_OPS:
            self._trace_non_finite(step, results)
        self._publish_if_faulty()

    def _trace_non_finite(self, step: _Step, results: list[tuple[Label, Any, Any]]) -> None:
        """For the checks, lists the inputs of the first ops that make a NaN or an infinity of their own."""
        flags = {label.name: _flags_of(label, value) for label, value in step.variables}
        for label, tensor, value in results:
            flags[label.name] = _flags_of(label, value)
            if flags[label.name] and len(self._traced_ops) < _MOST_TRACED_OPS:
                inputs = input_names(tensor)
                if flags[label.name] & ~reduce(or_, (flags.get(name, 0) for name in inputs), 0):
                    self._traced_ops.add(label.name)
                    add_to_collection(self._recording.writer, f"inputs_of/{label.name}", inputs)


EstimatorHook = SessionHook
