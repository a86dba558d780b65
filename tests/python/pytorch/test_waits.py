"""How often a healthy step leaves a GPU with nothing to do."""

import math

import pytest
from late import late_figures, reads_that_wait
from usual_loops import Loop

from trialscope import create_trial, modes

OBSERVED, STEPS = 12, 6  # the first steps are observed, which waits
LOOPS = {
    "plain": {},
    "clipping": {"clips": True},
    "accumulation": {"passes": 3, "clips": True, "keeps_gradients": True},
    "scaler": {"scaler": "fused"},
    "scaler and clipping": {"scaler": "fused", "clips": True, "passes": 2},
    "logging": {"logs": "tensor"},
    "logging ahead": {"logs": "ahead", "passes": 2},
    "logging late": {"logs": "last"},
}


def stalls(folder, form, room=math.inf, **options):
    """In each step."""
    with late_figures(room=room) as waits:
        loop = Loop(**form, on_work=waits.queue_work)
        with loop.start(folder, **options):
            loop.train(OBSERVED)
            with reads_that_wait(waits) as reads:
                before = waits.stalls
                loop.train(STEPS)
                count = waits.stalls - before
    assert reads == []
    assert create_trial(folder).series("loss")["step"].tolist()[: OBSERVED + STEPS - 1] == [
        *range(OBSERVED + STEPS - 1)
    ]
    return count / STEPS


@pytest.mark.parametrize("every", [1, 4])
@pytest.mark.parametrize("form", LOOPS)
@pytest.mark.every_value
def test_a_healthy_step_never_does(folder, form, every):
    assert stalls(folder, LOOPS[form], every=every) == 0


@pytest.mark.parametrize("form", [{"logs": "number"}, {"scaler": "waits"}], ids=str)
def test_a_loop_that_waits_itself_does_so_no_more_often(folder, form):
    assert stalls(folder, form) == 0


@pytest.mark.parametrize("form", ["plain", "accumulation", "scaler"])
def test_stop_on_does_once(folder, form):
    assert stalls(folder, LOOPS[form], stop_on="FirstNonFinite") == 1


@pytest.mark.parametrize("form", ["plain", "accumulation", "scaler"])
def test_a_model_too_large_to_copy_does_once(folder, form):
    assert stalls(folder, LOOPS[form], room=300) == 1


def test_a_run_that_may_keep_no_evidence_does_once(folder):
    assert stalls(folder, LOOPS["plain"], evidence_bytes=0) == 1


def test_an_evaluation_does_once_at_its_end(folder):
    with late_figures() as waits:
        loop = Loop(on_work=waits.queue_work)
        with loop.start(folder):
            for _ in range(3):  # the first two evaluations are observed
                loop.evaluate(2)
                loop.train(OBSERVED // 2)
            with reads_that_wait(waits) as reads:
                before = waits.stalls
                loop.evaluate(8)
                during = waits.stalls - before
                loop.train(2)
                assert (during, waits.stalls - before, reads) == (0, 1, [])
    assert len(create_trial(folder).series("validation_loss", modes.EVAL)["step"]) == 14


def test_flush_waits_for_every_step_that_is_done(folder, late):
    loop = Loop(logs="tensor")
    with loop.start(folder) as run:
        loop.train(3)
        run.flush()
        assert create_trial(folder).steps() == [0, 1, 2]
