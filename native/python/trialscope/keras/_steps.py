"""For each back end, a way to run one step and also have its tensors. Other steps are Keras's own."""

import contextlib
import importlib
from collections.abc import Callable
from typing import Any

import keras

from trialscope._recorder.recording import Recording
from trialscope.keras._taps import Seen, Taps, by_tensor, patched
from trialscope.keras._tensors import MOST_DEVICE_BYTES, size_of

# It takes the arguments of Keras's function, and gives that one's result and the tensors;
# or None for them, having warned why.
TappedStep = Callable[..., tuple[Any, Seen | None]]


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


def _join_replicas(strategy: Any, seen: Seen, taps: Taps) -> Seen:
    """Each replica has a part of the batch, and its share of the loss and of the gradients."""
    tf = importlib.import_module("tensorflow")
    joined = {}
    for names, value in seen.items():
        parts = [tf.convert_to_tensor(each) for each in strategy.experimental_local_results(value)]
        if taps.labels[names[0]].role in ("gradient", "loss"):
            joined[names] = tf.add_n(parts)
        else:
            joined[names] = tf.concat(parts, 0) if parts[0].shape.rank else parts[0]
    return joined


def _with_taps_inside(taps: Taps, kind: str, is_traced: bool, recording: Recording) -> TappedStep:
    """Has Keras make its function again, of a step that returns the tensors too."""
    model = taps.model
    step = getattr(model, f"{kind}_step")

    # A graph needs the taps only while it is traced. But each replica traces it in a thread of its own.
    is_replicated = (
        keras.backend.backend() == "tensorflow" and model.distribute_strategy.num_replicas_in_sync > 1
    )
    around_call: Any = taps.installed if is_replicated else contextlib.nullcontext
    around_step: Any = contextlib.nullcontext if is_replicated else taps.installed

    def taken_out(result: Any, seen: dict[str, Any]) -> Seen:
        if not is_traced:
            return by_tensor(seen)
        graphs = importlib.import_module("trialscope.keras._same_bits.on_tensorflow")
        copies: Seen = {}
        recording.guard(lambda: copies.update(graphs.taken_out(result, by_tensor(seen))))()
        return copies

    def tapped_step(data: Any) -> tuple[Any, Seen]:
        with around_step(), taps.seeing() as seen:
            result = step(data)
        if is_replicated:
            replica = importlib.import_module("tensorflow").distribute.get_replica_context()
            return result, replica.merge_call(
                lambda strategy, *each: _join_replicas(strategy, taken_out(*each), taps), (result, seen)
            )
        return result, taken_out(result, seen)

    with patched(model, f"{kind}_step", tapped_step), patched(model, f"{kind}_function", None):
        getattr(model, f"make_{kind}_function")(force=True)
        function: TappedStep = getattr(model, f"{kind}_function")

    def run(*arguments: Any) -> tuple[Any, Seen | None]:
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

    def run(iterator: Any) -> tuple[Any, Seen | None]:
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


def spares_state(model: Any) -> bool:
    """Whether a tapped step leaves the arrays that it is given, so that they can be kept with no copy."""
    if keras.backend.backend() != "jax":
        return False
    variables = [*model.variables, *(model.optimizer.variables if getattr(model, "optimizer", None) else ())]
    return size_of(variables) <= MOST_DEVICE_BYTES


def tapped_step(
    taps: Taps, kind: str, own_function: Callable[..., Any], recording: Recording, spares: bool
) -> TappedStep:
    if keras.backend.backend() == "jax":
        on_jax = importlib.import_module("trialscope.keras._steps_on_jax")
        step: TappedStep = on_jax.tapped_step(taps, kind, own_function, recording, spares)
        return step
    is_traced = keras.backend.backend() == "tensorflow" and not (
        taps.model.run_eagerly or importlib.import_module("tensorflow").config.functions_run_eagerly()
    )
    tapped = _with_taps_inside(taps, kind, is_traced, recording)
    return _if_traceable(tapped, own_function, recording) if is_traced else tapped
