"""What the watcher asks of an adapter."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

from trialscope._recorder.labels import Label
from trialscope._trace.facts import Trace
from trialscope._watcher.held import HeldTensor, HeldTensors
from trialscope._watcher.losses import BackwardLoss
from trialscope._watcher.moments import Moment
from trialscope._watcher.passes import ModelCall
from trialscope._watcher.step import Fault, Step

# Gives the tensors that have newly stopped being finite. It is called once, when the figures are delivered.
Spoilage = Callable[[], list[Label]]


class StateMeter:
    """Of buffers and the optimizer's state. It measures them in a measured step, and tests them in any."""

    def look_at_buffers(self, step: Step) -> Spoilage:
        return list

    def look_at_update(self, step: Step, optimizer: Any) -> Spoilage:
        """At the weights and the state, right after it."""
        return list

    def measure_optimizer_state(self, step: Step, optimizer: Any) -> None:
        pass


class Meter:
    """Measures a model's tensors when the watcher wants them.

    As it stands it suits a framework that gives each step whole, and so has nothing more to measure.
    """

    output_collections: Mapping[str, str] = {}  # by module: a further collection for its outputs
    state = StateMeter()
    has_current_weights = False  # they have been measured since they last changed

    # A device may deliver measurements late

    def is_settled(self) -> bool:
        return True

    def settle(self) -> None:
        """Waits until every measurement has been delivered."""

    def send(self) -> Any:
        """Starts what has been measured on its way to the host, and gives a receipt for it."""
        return None

    def has_arrived(self, receipt: Any) -> bool:
        return True

    def wait(self, receipt: Any) -> None:
        pass

    # So that the loop need not wait for them. Each gives None if it has to.

    def keep_pass(self, step: Step, needs_weights: bool) -> Moment | None:
        """After its backward pass. It holds until the next is kept."""
        return None

    def keep_evaluation(self, step: Step) -> Moment | None:
        return None

    def keep_update(self, step: Step, optimizer: Any) -> Moment | None:
        """Just before it. It holds until that optimizer's next."""
        return None

    # The model as it is now

    def is_training(self) -> bool:
        return True

    def graph_position(self) -> int:
        """The number that the next node of the autograd graph will have."""
        return 0

    def has_unseen_gradients(self) -> bool:
        """Whether a backward pass may give gradients with no word of their arrival."""
        return False

    def test_gradients(self, among: Collection[int] = ()) -> Callable[[], bool]:
        """Of the parameters with these ids, or else of all. Gives whether they are finite, once delivered."""
        return lambda: True

    def mark_gradients(self) -> Any:
        """In place of measuring them now. None if the loop may change them with no sign."""
        return None

    def are_gradients_as_marked(self, step: Step, mark: Any) -> bool:
        """If they have been changed in place, they are spent."""
        return False

    def sample_weights(self, is_quick: bool = False) -> Any:
        """A copy of a few of them. A quick one reads none, and shows only the writes that are counted."""
        return None

    def has_moved(self, earlier: Any, later: Any) -> bool:
        """Between two samples."""
        return False

    def may_miss_calls(self) -> bool:
        """Whether the model may have been compiled before its hooks were on."""
        return False

    def parameter_ids(self, optimizer: Any) -> set[int]:
        return set()

    def hold_parameters(self, module: str, with_gradients: bool) -> list[HeldTensor]:
        return []

    def hold_pass(self) -> object:
        """What `trace` will need of the latest pass, which has just been seen to fail."""
        return None

    def trace(self, step: Step, fault: Fault) -> Trace | None:
        """Runs the failed pass again, once, when its fault is to be reported. It leaves all as it was."""
        return None

    def find_futile_scale(self) -> float | None:
        """Reruns the latest pass without its loss scale. Gives that, if gradients are still not finite."""
        return None

    def trace_buffer(self, label: Label) -> Trace | None:
        """The same for the latest pass, which has spoiled it."""
        return None

    def trace_update(self, optimizer: Any, label: Label) -> Trace | None:
        """Right after one that has spoiled this weight or state."""
        return None

    # Measuring into a step

    def prepare(self, step: Step) -> None:
        """A pass is about to begin."""

    def measure_held_inputs(self, call: ModelCall) -> None:
        pass

    def measure_weights(self, step: Step) -> None:
        """Those that the step lacks."""

    def measure_repeated_weights(self, step: Step) -> None:
        """Anew, once it has gone wrong: those whose figures were taken over from an earlier step."""

    def release_behind(self, held: HeldTensors, parameter: Any) -> None:
        """A backward pass has come as far as this parameter, and may be done with some of the tensors."""

    def measure_backward_loss(self, step: Step, arrivals: Collection[Any], unscales: bool) -> BackwardLoss:
        """Of the pass that is ending, which has given these parameters gradients."""
        return BackwardLoss()

    def note_coming_update(self, step: Step) -> None:
        """The step has all its gradients."""

    def note_end_of_training(self, step: Step) -> None:
        """Its update is done."""

    def measure_gradients(
        self, step: Step, arrivals: Iterable[int], unscales: bool, only_arrivals: bool
    ) -> None:
        """After a backward pass. `arrivals` are the parameters' ids, in the order that it reached them."""

    def measure_assigned_gradients(self, step: Step, optimizer: Any, unscales: bool) -> bool:
        """Before an update: those of its parameters that no backward pass put there. False if none."""
        return False

    def measure_spent_gradients(self, step: Step, optimizer: Any) -> None:
        """Those of an optimizer that is about to step within the backward pass."""

    def join(self, optimizers: Sequence[Any]) -> Any:
        """What stands for them all, where their weights and state are looked at."""
        return optimizers[0]

    def measure_learning_rates(self, step: Step) -> None:
        pass

    def copy_weights(self, optimizer: Any) -> None:
        """Before an update that is to be measured."""

    def steps_copies(self, optimizer: Any) -> bool:
        """Whether it seems to hold master weights in place of the model's."""
        return False

    def measure_update(self, step: Step) -> None:
        """Against the weights that were last copied, if any."""
