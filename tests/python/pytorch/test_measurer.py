"""What the core works out beside a tensor's statistics, against torch's own arithmetic."""

import pytest
import torch
from device_checks import Move

from trialscope import _native
from trialscope._arrays import Reading
from trialscope.pytorch._measurer import Copies, Measurer
from trialscope.pytorch._tensors import readable

FLOATS = [torch.float32, torch.bfloat16, torch.float16, torch.float64]
LAYOUTS = {
    "contiguous": lambda tensor: tensor,
    "channels last": lambda tensor: tensor.contiguous(memory_format=torch.channels_last),
    "every second column": lambda tensor: tensor[..., ::2],
    "expanded": lambda tensor: tensor[:1, :, :, :1].expand(3, -1, -1, 2),
}


def moves_between(before, after, strides, tests_all=True):
    copies, moves = Copies(Measurer()), []
    copies.take(before, strides)
    copies.compare(after, moves.extend, tests_all)
    return {at: Move(*rest) for at, *rest in moves}


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_dead_units_along_each_axis(dtype, layout):
    values = (torch.rand(3, 150, 5, 140) > 0.999).to(dtype) - (torch.rand(3, 150, 5, 140) > 0.5).to(dtype)
    values[:, :, 2], values[1], values[..., 130:] = -1, 0, 0
    values[0, 7, 0, 0] = torch.nan
    tensor = LAYOUTS[layout](values)
    for axis in range(4):
        Measurer().measure_units(tensor, axis, None, dead := Reading())
        others = [each for each in range(4) if each != axis]
        assert dead.measurement.number == (tensor.amax(others) <= 0).double().mean().item()


@pytest.mark.parametrize("dtype", [*FLOATS, torch.complex64])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_how_far_a_tensor_has_moved(dtype, layout):
    old = torch.randn(3, 10, 5, 14).to(dtype)
    before, after = LAYOUTS[layout](old), LAYOUTS[layout](old + torch.randn_like(old) / 16)
    ((size, distance, is_finite),) = moves_between([before], [after], [1]).values()
    assert size == pytest.approx(before.cdouble().norm().item(), rel=1e-6)
    assert distance == pytest.approx((after.cdouble() - before.cdouble()).norm().item(), rel=1e-6)
    assert is_finite


@pytest.mark.parametrize("scale", [1e-36, 1e-22, 1e20, 1e37])
def test_a_move_whose_squares_do_not_fit_float32(scale):
    before = torch.randn(2000) * scale
    move = moves_between([before], [before * 1.5], [1])[0]
    assert move.distance / move.size == pytest.approx(0.5, rel=1e-6) and move.is_finite


def test_a_nan_outside_the_sample_is_found_only_if_all_is_tested():
    before = torch.randn(10_000)
    after = before.index_fill(0, torch.tensor(20), torch.nan)
    for tests_all in (True, False):
        move = moves_between([before], [after], [3], tests_all)[0]
        assert move.distance == 0 and move.is_finite is not tests_all


def test_a_tensor_that_has_another_form_has_no_move():
    square = torch.randn(4, 4)
    after = [square.double(), square[:2], square.T, None, square]
    assert list(moves_between([square] * 5, after, [1] * 5)) == [4]


def test_a_group_has_the_figures_of_its_members():
    tensors = [torch.randn(size, 3).to(FLOATS[size % 4]) for size in range(1, 70)]
    tensors += [torch.randn(9, 9)[:, ::2], torch.eye(3).to_sparse(), torch.arange(5), torch.tensor(2.0)]
    Measurer().measure_all(tensors, readings := [Reading() for _ in tensors])
    for tensor, reading in zip(tensors, readings, strict=True):
        dense = tensor.to_dense().double()
        assert reading.measurement.count == dense.numel()
        assert reading.measurement.l1 == pytest.approx(dense.abs().sum().item(), rel=1e-6)


def test_a_group_with_something_that_is_no_tensor():
    with pytest.raises(TypeError):
        _native.measure_all([b"1234", object()])


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("scale", [65536.0, 1000.0])
def test_a_scaled_gradient_is_measured_as_it_would_be_unscaled(dtype, scale):
    scaled = torch.randn(1000).to(dtype) / 64
    Measurer().measure(scaled, reading := Reading(), torch.tensor(scale))
    unscaled = scaled.to(torch.promote_types(dtype, torch.float32)) / scale
    assert (reading.measurement.min, reading.measurement.zeros) == (unscaled.min().item(), 0)
    assert reading.measurement.l2 == pytest.approx(unscaled.double().norm().item(), rel=1e-6)


def test_reading_a_tensor_adds_nothing_to_its_graph():
    output = torch.nn.Parameter(torch.ones(1, 3)) * 2
    position = torch.autograd._get_sequence_nr()
    Measurer().measure(readable(output), Reading())
    assert torch.autograd._get_sequence_nr() == position
