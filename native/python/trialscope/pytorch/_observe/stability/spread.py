"""How much the model's output differs from one example to the next."""

from dataclasses import dataclass

import torch

from trialscope._observations.samples import Sample, SampleTimes
from trialscope.pytorch._names import name_tensors
from trialscope.pytorch._observe.scene import Scene
from trialscope.pytorch._observe.witness import Call, Witness
from trialscope.pytorch._tensors import is_ordinary

_LEAST_EXAMPLES, _MOST_EXAMPLES, _MOST_ALONG_AXIS = 4, 32, (256, 16, 8)


@dataclass(kw_only=True)
class OutputSpread(Sample):
    kind = "spread"
    tensor: str
    shape: list[int]
    size: float = 0  # the root mean square of some of its elements
    spread: float = 0  # that of their distances from the batch's mean
    turn: float = 0  # the spread of the examples' directions, as vectors of length 1
    inputs_differ: bool = False


def _some_of(batch: torch.Tensor) -> torch.Tensor:
    """Evenly along each axis. A view, since the batch may be large."""
    most = _MOST_ALONG_AXIS[min(max(batch.dim() - 2, 0), len(_MOST_ALONG_AXIS) - 1)]
    strides = (slice(None, None, -(-size // most)) for size in batch.shape[1:])
    return batch.detach()[(slice(None, None, -(-len(batch) // _MOST_EXAMPLES)), *strides)]


def _batches_in(stem: str, value: object) -> list[tuple[str, torch.Tensor]]:
    return [
        (name, each)
        for name, each in name_tensors(stem, value, {})
        if is_ordinary(each)
        and each.dim() > 0
        and each.numel() > 0
        and not (each.is_quantized or each.is_meta)
    ]


class SpreadWitness(Witness):
    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        self._times = SampleTimes()
        self.is_following = True

    def after_call(self, call: Call, output: object) -> None:
        is_trained = call.is_training and call.tracks_gradients
        if not is_trained or not self._times.take(call.name, self.scene.looks.updates):
            return
        outputs = (each for each in _batches_in(f"{call.name}_output", output) if each[1].is_floating_point())
        name, made = next(outputs, ("", None))
        if made is None or len(made) < _LEAST_EXAMPLES:
            return
        inputs = [each for _, each in _batches_in("", (call.args, call.kwargs)) if len(each) == len(made)]
        if not inputs:  # so the first axis may not be the batch's
            return
        some = _some_of(made).float()
        rows = some.reshape(len(some), -1)
        lengths = torch.linalg.vector_norm(rows, dim=1, keepdim=True)
        both = torch.stack((rows, rows / lengths))
        offsets = both - both[:, :1]  # so that equal rows give exactly 0
        distances = torch.linalg.vector_norm(offsets - offsets.mean(1, keepdim=True), dim=(1, 2))
        given, elements, examples = _some_of(inputs[0]), some.numel(), len(some)
        sample = OutputSpread(site=self._times.site_of(name), tensor=name, shape=list(made.shape))

        def complete(figures: torch.Tensor, inputs_differ: torch.Tensor) -> None:
            spread, turn, size = figures.tolist()
            sample.size, sample.spread = size / elements**0.5, spread / elements**0.5
            sample.turn, sample.inputs_differ = turn / examples**0.5, bool(inputs_differ)

        figures = torch.cat((distances, torch.linalg.vector_norm(lengths)[None]))
        self.scene.note_when_read(
            self.scene.located(sample), (figures, (given[1:] != given[:-1]).any()), complete
        )
