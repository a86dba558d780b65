"""Holds a DeviceMeasurer to the C core and to torch. A check takes one, a device, and a size."""

import collections
import itertools

import numpy as np
import torch
from hard_inputs import CASES, assert_as_in_c, measured

from trialscope._arrays import Reading
from trialscope.pytorch._fingerprints import EXCHANGE
from trialscope.pytorch._measure.copies import DeviceCopies

Move = collections.namedtuple("Move", "size distance is_finite")


def settle(measurer):
    measurer.wait(measurer.send())


def assert_all_as_in_c(measurer, tensors, divisor=None, expected=None):
    for found, tensor in zip(measured(measurer, tensors, divisor), expected or tensors, strict=True):
        assert_as_in_c(found, tensor.detach().cpu())


def one_case(name, measurer, device, count):
    assert_all_as_in_c(measurer, [CASES[name](count).to(device)])


def odd_sizes_and_alignments(measurer, device, count):
    for dtype, tile in (torch.float32, 4096), (torch.bfloat16, 8192):
        memory = torch.full((2 * tile + count,), torch.nan, dtype=dtype, device=device)
        sizes = [(1, 2), (3, tile), (1, tile + 7), (0, tile)]
        if count > 1 << 16:
            sizes += itertools.product(range(9), (1, tile - 1, tile + 1, count))
        for start, size in sizes:  # one element too many would be a NaN
            memory.fill_(torch.nan)[8 + start :][:size] = torch.randn(size)
            assert_all_as_in_c(measurer, [memory[8 + start :][:size]])


def a_mixed_group(measurer, device, count):
    scalars = [
        (0.1, torch.float32),
        (-torch.inf, torch.float32),
        (3.5, torch.bfloat16),
        (2**60 + 1, torch.int64),
    ]
    tensors = [
        torch.nn.Parameter(torch.randn(count // 64, 64, device=device).t()),
        *(torch.tensor(number, dtype=dtype, device=device) for number, dtype in scalars),
        torch.empty(0, 3, device=device),
        torch.tensor(1 + 2j, device=device),
        1 + torch.rand(768, device=device) / 8,
        torch.randn(5, device=device).expand(3, 5),
    ]
    for _ in range(2):  # the second time from the same table, into the same memory
        assert_all_as_in_c(measurer, tensors)
        tensors[0].data += 1
    sparse = torch.randn(40, 5, device=device).relu()
    assert_as_in_c(measured(measurer, [sparse.to_sparse()])[0], sparse.cpu())


def a_loss_scale(measurer, device, count):
    scaled = [torch.randn(count).half() * 1024, torch.tensor(48.0).half(), torch.tensor([1, torch.inf])]
    divisor = torch.tensor(65536.0, device=device)
    assert_all_as_in_c(
        measurer, [each.to(device) for each in scaled], divisor, [each.float() / 65536 for each in scaled]
    )


def dead_units(measurer, device, count):
    images = torch.randn(max(count // 16_000, 2), 5, 7, 9)
    for values, axis in (
        (torch.randn(count // 1000, 2, 130).bfloat16(), 2),
        (torch.randn(count // 8, 12), 1),  # whose dead units are read one by one
        (images, 1),
        (images.to(memory_format=torch.channels_last), 1),
        (images[:, :, ::2].transpose(0, 2), 1),
    ):
        values.relu_()
        units = values.movedim(axis, 0)
        units[[0, 1, 2, -1]] = 0
        units[1][(-1,) * (values.dim() - 1)], units[2][(0,) * (values.dim() - 1)] = 0.5, torch.nan
        reading, dead, alone = Reading(), Reading(), Reading()
        measurer.measure_units(values.to(device), axis, reading, dead)
        measurer.measure_units(values.to(device), axis, None, alone)
        settle(measurer)
        assert_as_in_c(reading.measurement, values)
        assert dead.measurement.number == alone.measurement.number == 2 / len(units)


def finiteness(measurer, device, count):
    def having(value, place, dtype=torch.float32, size=9):
        values = torch.full((size,), torch.finfo(dtype).max, dtype=torch.float64)
        values[place] = value
        return values.to(dtype).to(device)

    tensors = [
        having(1, 0, torch.float64),
        having(-torch.inf, count // 2, torch.bfloat16, count),
        having(torch.nan, -1, torch.float32, count)[1:],
        having(torch.nan, 3, torch.float8_e4m3fn),
        torch.tensor([1, complex(0, torch.inf)], device=device),
        torch.tensor([0, torch.nan], device=device).to_sparse(),
        torch.empty(0, device=device),
        having(torch.inf, 0)[1:],
    ]
    delivered = []
    measurer.test_all(tensors, delivered.append)
    settle(measurer)
    assert delivered == [{1: False, 2: True, 3: True, 4: False, 5: True}], delivered


def moves(measurer, device, count):
    images = torch.randn(4, 3, 5, 5, device=device).to(memory_format=torch.channels_last)
    tensors = [
        torch.nn.Parameter(torch.randn(count, device=device)),
        images,
        torch.randn(70, device=device).bfloat16(),
        torch.randn(3, 2, dtype=torch.complex64, device=device).t(),
        torch.randn(count, device=device),
        torch.randn(4, device=device),
        torch.randn(4, device=device),
    ]
    copies, delivered = DeviceCopies(measurer), []
    for tests_all in True, False:
        copies.take(tensors, [1, 1, 1, 1, 7, 1, 1])
        before = [each.detach().clone() for each in tensors]
        for each in tensors:
            each.data += torch.randn_like(each) / 8
        tensors[4][20] = torch.nan  # which is not in the sample
        copies.compare([*tensors[:5], None, tensors[6][:2]], delivered.append, tests_all)
        settle(measurer)
        found = {at: Move(*rest) for at, *rest in delivered.pop()}
        assert [(at, each.is_finite) for at, each in sorted(found.items())] == [
            *((at, True) for at in range(4)),
            (4, not tests_all),
        ], found
        for at in range(4):
            assert torch.equal(copies.whole(at), before[at])
            old, new = (each.detach().cpu().to(torch.complex128) for each in (before[at], tensors[at]))
            assert np.allclose(found[at][:2], (old.norm(), (new - old).norm()), 1e-4), (at, found[at])
        assert copies.whole(4) is None
        assert np.isclose(found[4].size ** 2 * 7, before[4].nan_to_num().square().sum().item(), 0.1), found[4]
        assert np.isclose(found[4].distance / found[4].size, 1 / 8, 0.1), found[4]


def forms_that_come_again(measurer, device, count):
    """Python is needed for a form that is new or has to be converted, and for the first after a send."""
    scale, owed, relaunched = torch.tensor(4.0, device=device), [], []
    for _ in range(3):
        values = torch.randn(count // 400, 4)
        for tensor, divisor in (values, None), (values, scale), (values.t(), None), (values.cfloat(), None):
            given = tensor.to(device), (reading := Reading()), divisor
            relaunched.append(measurer.relauncher.measure(*given))
            if not relaunched[-1]:
                measurer.measure(*given)
            owed.append((reading, tensor if divisor is None else tensor / 4))
        if len(owed) == 8:
            measurer.send()
    settle(measurer)
    for reading, tensor in owed:
        assert_as_in_c(reading.measurement, tensor)
    if measurer._launchers and EXCHANGE is not None:
        assert [at for at, each in enumerate(relaunched) if each] == [4, 5, 9], relaunched


WHOLE_CHECKS = (
    odd_sizes_and_alignments,
    a_mixed_group,
    forms_that_come_again,
    a_loss_scale,
    dead_units,
    finiteness,
    moves,
)


def memory_that_is_reused_on_two_streams(measurer, device, count):
    """Each tensor is freed, and its memory overwritten, long before the device gets to read it."""
    readings, singles = [Reading() for _ in range(40)], [Reading() for _ in range(20)]
    sides = torch.cuda.Stream(), torch.cuda.Stream()
    for at in range(0, len(readings), 2):
        with torch.cuda.stream(sides[at // 2 % 2]):
            torch.cuda._sleep(5_000_000)
            tensors = [torch.full((count + at,), float(at + each), device=device) for each in range(2)]
            measurer.measure_all(tensors, readings[at : at + 2], None)
            alone = torch.full((count,), float(at), device=device), singles[at // 2], None
            if not measurer.relauncher.measure(*alone):  # it was last launched on the other stream
                measurer.measure(*alone)
            del tensors, alone
        if at == 20:
            measurer.send()
    settle(measurer)
    found = [(each.measurement.min, each.measurement.max) for each in readings]
    assert found == [(at, at) for at in range(len(readings))], found
    assert [each.measurement.max for each in singles] == list(range(0, len(readings), 2))


def more_than_two_billion_elements(measurer, device, _count):
    tensor = torch.ones(2**31 + 5, dtype=torch.bfloat16, device=device)
    tensor[-2], tensor[2**31 - 9000] = 7, -3
    (found,) = measured(measurer, [tensor])
    assert [count for *_, count in found.bins] == [1, 2**31 + 3, 1], found.bins
    assert (found.min, found.max) == (-3, 7)


def more_tensors_than_one_launch_takes(measurer, device, _count):
    assert_all_as_in_c(measurer, list(torch.randn(2500, 70, device=device)))


CUDA_CHECKS = (
    memory_that_is_reused_on_two_streams,
    more_than_two_billion_elements,
    more_tensors_than_one_launch_takes,
)
