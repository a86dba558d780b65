"""For each back end, a way to run one step and also have its tensors. Other steps are Keras's own."""

import contextlib
import importlib
from collections.abc import Callable
from typing import Any

import keras

from trialscope._recorder.recording import Recording
from trialscope.keras._taps import Taps, patched

# It takes the arguments of Keras's function, and gives that one's result and the tensors by name;
# or None for them, having warned why.
TappedStep = Callable[..., tuple[Any, dict[str, Any] | None]]


def obstacle(model: Any, kind: str) -> str | None:
    """Why a step's inner tensors cannot be had, and what to do about it. `kind` is train, test or predict."""
    backend = keras.backend.backend()
    if backend not in ("tensorflow", "jax", "torch"):
        return f"the back end is {backend}"
    if getattr(model, "steps_per_execution", 1) != 1:
        return "several steps run as one. Compile with steps_per_execution=1"
    if backend == "jax":
        owner = next(each for each in type(model).__mro__ if "train_step" in vars(each))
        is_custom = kind == "train" and not owner.__module__.startswith("keras.")
        return (
            "the model has its own train_step, on JAX. Override compute_loss instead" if is_custom else None
        )
    if model.jit_compile and not model.run_eagerly:
        return "taking them out of compiled code would change how it rounds. Compile with jit_compile=False"
    if backend == "tensorflow" and model.distribute_strategy.extended._in_multi_worker_mode():
        return "the strategy spans several workers"
    return None


def warn_of_obstacle(recording: Recording, reason: str) -> None:
    recording.warn_once(f"Gradients, and the inputs and outputs of layers, are not recorded: {reason}.")


def _join_replicas(strategy: Any, seen: dict[str, Any], taps: Taps) -> dict[str, Any]:
    """Each replica has a part of the batch, and its share of the loss and of the gradients."""
    tf = importlib.import_module("tensorflow")
    joined = {}
    for name, value in seen.items():
        parts = [tf.convert_to_tensor(each) for each in strategy.experimental_local_results(value)]
        if taps.labels[name].role in ("gradient", "loss"):
            joined[name] = tf.add_n(parts)
        else:
            joined[name] = tf.concat(parts, 0) if parts[0].shape.rank else parts[0]
    return joined


def _with_taps_inside(taps: Taps, kind: str) -> TappedStep:
    """Has Keras make its function again, of a step that returns the tensors too."""
    model = taps.model
    step = getattr(model, f"{kind}_step")

    # A graph needs the taps only while it is traced. But each replica traces it in a thread of its own.
    is_replicated = (
        keras.backend.backend() == "tensorflow" and model.distribute_strategy.num_replicas_in_sync > 1
    )
    around_call: Any = taps.installed if is_replicated else contextlib.nullcontext
    around_step: Any = contextlib.nullcontext if is_replicated else taps.installed

    def tapped_step(data: Any) -> tuple[Any, dict[str, Any]]:
        with around_step(), taps.seeing() as seen:
            result = step(data)
        if is_replicated:
            replica = importlib.import_module("tensorflow").distribute.get_replica_context()
            return result, replica.merge_call(
                lambda strategy, each: _join_replicas(strategy, each, taps), (seen,)
            )
        return result, seen

    with patched(model, f"{kind}_step", tapped_step), patched(model, f"{kind}_function", None):
        getattr(model, f"make_{kind}_function")(force=True)
        function: TappedStep = getattr(model, f"{kind}_function")

    def run(*arguments: Any) -> tuple[Any, dict[str, Any] | None]:
        with around_call(), patched(model, f"{kind}_step", tapped_step):
            return function(*arguments)

    return run


def _has_seeded_random_ops(step: TappedStep, batch: Any) -> bool:
    """It traces the step, which keeps that trace for later, and does not run it."""
    tf = importlib.import_module("tensorflow")

    def trace() -> None:
        step([batch])

    graph = tf.function(trace, autograph=False).get_concrete_function().graph.as_graph_def()
    nodes = (node for function in graph.library.function for node in function.node_def)
    return any(name in node.attr and node.attr[name].i for node in nodes for name in ("seed", "seed2"))


def _obstacle_in_trace(tapped: TappedStep, batch: Any) -> str | None:
    try:
        is_random = _has_seeded_random_ops(tapped, batch)
    except Exception as error:  # if the fault is the model's, Keras's own function raises it again
        return (
            f"the step could not be traced with them ({type(error).__name__}). Compile with run_eagerly=True"
        )
    # Each trace of a seeded tf.random op starts its sequence anew, so a second would repeat the numbers.
    return (
        "the step has a seeded tf.random op, whose numbers that would change. Use keras.random with "
        "a SeedGenerator, or compile with run_eagerly=True"
        if is_random
        else None
    )


def _if_traceable(tapped: TappedStep, own_function: Callable[..., Any], recording: Recording) -> TappedStep:
    is_tried, reason = False, None

    def run(iterator: Any) -> tuple[Any, dict[str, Any] | None]:
        nonlocal is_tried, reason
        if not is_tried:
            iterator = [next(iter(iterator))]  # `predict` gives a list
            is_tried, reason = True, _obstacle_in_trace(tapped, iterator[0])
        if reason is None:
            return tapped(iterator)
        result = own_function(iterator)
        warn_of_obstacle(recording, reason)
        return result, None

    return run


def _with_pass_beside(
    taps: Taps, kind: str, own_function: Callable[..., Any], recording: Recording
) -> TappedStep:
    """On JAX a step is pure, so it can be run twice. Keras's own keeps its bits, however XLA fuses ours."""
    jax, model = importlib.import_module("jax"), taps.model

    def forward(trainable: Any, state: Any, data: Any) -> tuple[Any, dict[str, Any]]:
        _, others, optimizer, metrics = state
        x, y, sample_weight = keras.utils.unpack_x_y_sample_weight(data)
        with taps.seeing() as seen:
            loss, _ = model.compute_loss_and_updates(
                trainable, others, metrics, x, y, sample_weight, training=True, optimizer_variables=optimizer
            )
        return loss, seen

    @taps.installed()
    def look(state: Any, data: Any) -> dict[str, Any]:
        gradients, before = (
            jax.grad(forward, has_aux=True)(state[0], state, data) if kind == "train" else (None, {})
        )
        with taps.seeing() as seen:
            if gradients is None:
                getattr(model, f"{kind}_step")(state, data)
            else:
                taps.note_gradients(gradients, model.trainable_variables)
        return before | seen

    compiled = jax.jit(look) if model.jit_compile and not model.run_eagerly else look

    def run(state: Any, iterator: Any) -> tuple[Any, dict[str, Any]]:
        batch = next(iterator)
        seen: dict[str, Any] = {}
        recording.guard(lambda: seen.update(compiled(state, batch)))()
        return own_function(state, iter([batch])), seen

    return run


def tapped_step(taps: Taps, kind: str, own_function: Callable[..., Any], recording: Recording) -> TappedStep:
    if keras.backend.backend() == "jax":
        return _with_pass_beside(taps, kind, own_function, recording)
    tapped = _with_taps_inside(taps, kind)
    is_traced = keras.backend.backend() == "tensorflow" and not (
        taps.model.run_eagerly or importlib.import_module("tensorflow").config.functions_run_eagerly()
    )
    return _if_traceable(tapped, own_function, recording) if is_traced else tapped
