"""Every witness, in the order in which they hear of an event."""

from trialscope.pytorch._observe.data.batches import BatchWitness
from trialscope.pytorch._observe.data.labels import LabelWitness
from trialscope.pytorch._observe.data.loaders import LoaderWitness
from trialscope.pytorch._observe.data.seeds import SeedWitness
from trialscope.pytorch._observe.data.splits import SplitWitness
from trialscope.pytorch._observe.experiments.witness import Experimenter
from trialscope.pytorch._observe.flow.witness import FlowWitness
from trialscope.pytorch._observe.loop.clipping import ClippingWitness
from trialscope.pytorch._observe.loop.engine_steps import EngineStepWitness
from trialscope.pytorch._observe.loop.feedback import FeedbackWitness
from trialscope.pytorch._observe.loop.gradients import GradientWitness
from trialscope.pytorch._observe.loop.holders import HolderWitness
from trialscope.pytorch._observe.loop.idle import IdleWitness
from trialscope.pytorch._observe.loop.modes import ModeWitness
from trialscope.pytorch._observe.loop.order import LoopWitness
from trialscope.pytorch._observe.loop.schedules import ScheduleWitness
from trialscope.pytorch._observe.loss.broadcasts import BroadcastWitness
from trialscope.pytorch._observe.loss.first_loss import FirstLossWitness
from trialscope.pytorch._observe.loss.loss_inputs import LossInputWitness
from trialscope.pytorch._observe.loss.losses import LossWitness
from trialscope.pytorch._observe.loss.makers import MakerWitness
from trialscope.pytorch._observe.stability.inner_calls import InnerCallWitness
from trialscope.pytorch._observe.stability.replicas import ReplicaWitness
from trialscope.pytorch._observe.stability.rounding import RoundingWitness
from trialscope.pytorch._observe.stability.second_moment import SecondMomentWitness
from trialscope.pytorch._observe.stability.spread import SpreadWitness
from trialscope.pytorch._observe.witness import Witness

WITNESSES: tuple[type[Witness], ...] = (
    MakerWitness,
    LoopWitness,
    GradientWitness,
    EngineStepWitness,
    HolderWitness,
    IdleWitness,
    FeedbackWitness,
    ModeWitness,
    ClippingWitness,
    ScheduleWitness,
    LossWitness,
    FirstLossWitness,
    LossInputWitness,
    BroadcastWitness,
    FlowWitness,
    SplitWitness,
    LoaderWitness,
    SeedWitness,
    BatchWitness,
    LabelWitness,
    Experimenter,
    InnerCallWitness,
    SpreadWitness,
    RoundingWitness,
    SecondMomentWitness,
    ReplicaWitness,
)
