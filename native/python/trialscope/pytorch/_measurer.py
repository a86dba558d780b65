"""Measures and fetches tensors: at once on the CPU, and from an accelerator some time later."""

from collections.abc import Callable, Sequence

import torch

from trialscope import _native
from trialscope._arrays import Reading, measure_number
from trialscope.pytorch._measure.device import DeviceMeasurer, Receipt
from trialscope.pytorch._tensors import to_native


def is_asynchronous(tensor: torch.Tensor) -> bool:
    return tensor.is_cuda


class Measurer:
    """It takes plain tensors, as _tensors.plain gives them."""

    def __init__(self) -> None:
        self.device = DeviceMeasurer()

    def measure(self, tensor: torch.Tensor, reading: Reading) -> None:
        if is_asynchronous(tensor):
            self.device.measure_all((tensor,), (reading,), None)
        elif tensor.is_sparse:
            reading.measurement = _native.measure(to_native(tensor.values().cpu()), tensor.shape)
        else:
            reading.measurement = _native.measure(to_native(tensor if tensor.is_cpu else tensor.cpu()))

    def measure_all(self, tensors: Sequence[torch.Tensor], readings: Sequence[Reading]) -> None:
        for tensor, reading in zip(tensors, readings, strict=True):
            self.measure(tensor, reading)

    def measure_number(self, number: torch.Tensor, reading: Reading) -> None:
        self.fetch(number, lambda host: setattr(reading, "measurement", measure_number(host.item())))

    def repeat(self, source: Reading, reading: Reading) -> None:
        if hasattr(source, "measurement"):
            reading.measurement = source.measurement
        else:
            self.device.then(lambda: setattr(reading, "measurement", source.measurement))

    def fetch(self, tensor: torch.Tensor, deliver: Callable[[torch.Tensor], None]) -> None:
        """Delivers the tensor as it is now, on the CPU."""
        if is_asynchronous(tensor):
            self.device.fetch(tensor, deliver)
        else:
            deliver(tensor if tensor.is_cpu else tensor.cpu())

    @property
    def is_settled(self) -> bool:
        return self.device.is_settled

    def send(self) -> Receipt:
        return self.device.send()

    def settle(self) -> None:
        """Waits until every figure has been delivered."""
        if not self.device.is_settled:
            self.device.wait(self.device.send())

    def settle_if_done(self, device: torch.device) -> None:
        """The loop has just waited for this device's stream, which is therefore idle."""
        if self.device.owes_only(device):
            self.settle()
