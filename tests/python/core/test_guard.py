"""The guard that every hook runs in, and its stopwatch."""

import gc
import threading
import time
import weakref

import pytest

from trialscope._native import Gate, Guard, uncounted


class Keeper(Gate):
    def __init__(self):
        self.is_on, self.errors, self.stretches = True, [], []

    def _fail(self, error):
        self.is_on = False
        self.errors.append(error)

    def _note_cost(self, began, ended):
        self.stretches.append((began, ended))


def refuse(error):
    raise error


def test_an_error_turns_the_gate_off_and_only_lasting_work_goes_on():
    gate, seen = Keeper(), []
    assert Guard(lambda *passed, **named: seen.append((passed, named)) or "a result", gate)(1, a=2) is None
    Guard(refuse, gate)(error := ValueError())
    Guard(seen.append, gate)("skipped")
    Guard(seen.append, gate, outlasts=True)("lasting")
    Guard(refuse, gate, outlasts=True)(ValueError())
    assert seen == [((1,), {"a": 2}), "lasting"] and gate.errors == [error]
    assert error.__traceback__.tb_frame.f_code is refuse.__code__


def test_ctrl_c_passes_and_leaves_nothing_held():
    class Block:
        def __enter__(self):
            events.append("enter")

        def __exit__(self, *_):
            events.append("exit")

    gate, events = Keeper(), []
    guard = Guard(refuse, gate, block=Block, switch=lambda setting: events.append(setting) or "prior")
    with pytest.raises(KeyboardInterrupt):
        guard(KeyboardInterrupt())
    other = threading.Thread(target=Guard(events.append, gate), args=["another thread"], daemon=True)
    other.start()
    other.join(30)
    assert events == [None, "enter", "exit", "prior", "another thread"] and gate.errors == []


@pytest.mark.parametrize(
    ("sign", "taken"),
    [((bool,), "usual"), ((object, bool), "usual"), ((object, object), "other"), ((lambda: 1 / 0,), "other")],
)
def test_a_sign_shows_if_all_its_tests_are_true_or_one_raises(sign, taken):
    guard = Guard(lambda: "usual", signs=((bool,), sign), otherwise=lambda: "other")
    assert guard() == taken


def test_threads_take_turns_and_no_time_counts_twice():
    gate, events = Keeper(), []
    inner = Guard(time.sleep, gate)

    def work():
        events.append("in")
        inner(0.001)
        events.append("out")

    threads = [threading.Thread(target=Guard(work, gate)) for _ in range(8)]
    for action in threading.Thread.start, threading.Thread.join:
        list(map(action, threads))
    times = [each for stretch in gate.stretches for each in stretch]
    assert events == ["in", "out"] * 8 and len(times) == 16 and times == sorted(times)


def test_a_wait_for_the_model_is_left_out():
    def wait():
        times.append(time.perf_counter())
        uncounted(time.sleep, 0.01)
        times.append(time.perf_counter())
        return "done"

    def work():
        time.sleep(0.002)
        results.append(uncounted(wait))

    gate, times, results = Keeper(), [], []
    before = time.perf_counter()
    Guard(work, gate)()
    whole, [(began, ended)] = time.perf_counter() - before, gate.stretches
    assert results == ["done"] and 0.0019 < ended - began <= whole - (times[1] - times[0])


def test_a_guard_in_a_cycle_is_collected():
    gate = Keeper()
    gate.guard, alive = Guard(gate._fail, gate), weakref.ref(gate)
    del gate
    gc.collect()
    assert alive() is None
