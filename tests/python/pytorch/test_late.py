"""A fault that is found a pass later, as on a GPU, is told of as one that is found at once."""

import contextlib
import math
import sys
from itertools import count
from types import SimpleNamespace

import pytest
import torch
from late import late_figures
from torch import nn
from tracing import bits, evidence_in, finding, stored_traces
from usual_loops import Loop

import trialscope
from trialscope._watcher import backlog
from trialscope._watcher.step import Step
from trialscope.exceptions import NonFiniteValue, RunStopped
from trialscope.modes import ModeKeys
from trialscope.pytorch._measure.copies import DeviceCopies
from trialscope.pytorch._measure.device import DeviceMeasurer
from trialscope.pytorch._watch import moments
from trialscope.pytorch._watch.tracing import Recalled

BAD_STEP = 3
OPS = {
    "batch": None,
    "forward": "log",
    "loss": "sqrt",
    "backward": "sqrt",
    "buffer": None,
    "state": "addcmul",
    "weight": "addcdiv",
}
FORMS = {
    "plain": {},
    "clipping": {"clips": True, "logs": "tensor", "keeps_gradients": True},
    "accumulation": {"passes": 3, "logs": "ahead"},
}


def outcome(folder, capsys, form, train, options):
    loop = Loop(**form)
    with loop.start(folder, **options):
        train(loop)
    trial, found = trialscope.create_trial(folder), finding(folder) | {"replay": None}
    step = found["step"]
    figures = {row["name"]: repr(row) for row in trial.trace(step) if "update_ratio" not in row["name"]}
    told = capsys.readouterr().err.replace(str(folder), "")
    evidence = {key: value for key, value in evidence_in(trial).items() if key[1] >= BAD_STEP}
    return found, told, evidence, figures, trial.steps(), bits(loop.model)


@pytest.fixture
def same_when_late(tmp_path, capsys, monkeypatch):
    """Gives the finding."""

    def compare(form, train=lambda loop: loop.train(BAD_STEP + 3), room=math.inf, lag=math.inf, **options):
        expected = outcome(tmp_path / "at_once", capsys, form, train, options)
        loans, lend = [], moments._Moment._lend
        monkeypatch.setattr(moments._Moment, "_lend", lambda *each: loans.append(lend(*each)))
        with late_figures(room=room, lag=lag):
            late = outcome(tmp_path / "late", capsys, form, train, options)
        for got, wanted in zip(late, expected, strict=True):
            assert got == wanted
        assert loans, "it was not found late"
        return expected[0]

    return compare


def failing(fault, form, place=0, steps=1):
    first = BAD_STEP * (passes := form.get("passes", 1)) + place % passes
    return form | {"fault": fault, "bad_batches": range(first, first + steps * passes, passes)}


@pytest.mark.parametrize("every", [1, 10])
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("fault", ["batch", "forward", "loss", "backward", "buffer", "state"])
@pytest.mark.every_pair
def test_each_kind_of_fault(same_when_late, fault, form, every):
    place = 2 if fault == "buffer" else 1  # a later pass would be shown, whose layers `every` had left out
    found = same_when_late(failing(fault, FORMS[form], place), every=every)
    assert (found["op"], found["step"]) == (OPS[fault], BAD_STEP)


@pytest.mark.parametrize("lag", range(5))
def test_figures_that_arrive_during_the_update_or_the_next_pass(same_when_late, lag):
    assert same_when_late(failing("backward", FORMS["clipping"]), lag=lag, every=10)["op"] == "sqrt"


def test_a_step_that_was_left_out_has_only_the_gradients_that_it_applied(folder, late):
    model = nn.Sequential(nn.Linear(4, 4), nn.Linear(4, 1))
    optimizers = [torch.optim.SGD(each.parameters(), 0.1) for each in model]
    with trialscope.watch(model, folder, optimizer=optimizers, every=10, on_error="raise"):
        for step in range(6):
            optimizers[step % 2].zero_grad()
            (model(torch.rand(6, 4)).mean() + (math.nan if step == 4 else 0)).backward()
            optimizers[step % 2].step()
    names = {row["name"] for row in trialscope.create_trial(folder).trace(4) if row["role"] == "gradient"}
    assert names == {"gradient/Sequential_0.weight", "gradient/Sequential_0.bias"}


class Autocast(nn.Linear):
    @torch.autocast("cpu")
    def forward(self, x):
        return super().forward(x)


@pytest.mark.parametrize("lag", [1, 2, 3])
def test_autocast_keeps_no_cast_of_a_copy(folder, lag):
    def train(watch):
        torch.manual_seed(0)
        optimizer = torch.optim.SGD((model := Autocast(4, 3)).parameters(), 0.1)
        with watch(model, optimizer):
            for step in range(BAD_STEP + 2):
                optimizer.zero_grad()
                with torch.autocast("cpu"):
                    loss = model(torch.rand(6, 4)).float().square().mean()
                (loss + torch.tensor(-1.0 if step == BAD_STEP else 1.0).log()).backward()
                optimizer.step()
        return bits(model)

    with late_figures(lag=lag):
        watched = train(lambda model, each: trialscope.watch(model, folder, optimizer=each, on_error="raise"))
    assert watched == train(lambda *_: contextlib.nullcontext())
    assert finding(folder)["op"] == "log"


def test_ctrl_c_at_any_line_of_a_loan_leaves_the_model_its_own_tensors():
    weights = list(nn.Linear(2, 2).parameters())
    (copies := DeviceCopies(DeviceMeasurer())).take([each.detach() for each in weights], [1, 1])
    copied, tracing = moments._Copied(weights, range(2), copies), SimpleNamespace(recalled=None)
    meter = SimpleNamespace(send=object, wait=id)

    def state():
        return [(each.data_ptr(), each.grad) for each in weights], torch.set_autocast_cache_enabled

    def interrupt(frame, event, _):
        if event == "line" and next(lines) == place:
            raise KeyboardInterrupt
        return interrupt

    before, outer = state(), sys.gettrace()
    for place in count():  # noqa: B007
        tasks, lines = backlog.Backlog(meter, print), count()
        moment = moments._Moment(tracing, Recalled(None), weights=copied, gradients=copied)
        tasks.add(Step(ModeKeys.TRAIN, 0, True), tasks.recall, moment)
        with torch.inference_mode(False), torch.enable_grad():
            try:
                sys.settrace(interrupt)
                tasks.run_all()
                break
            except KeyboardInterrupt:
                assert (state(), tracing.recalled, tasks.is_running) == (before, None, False)
            finally:
                sys.settrace(outer)
    assert place > 100 and state() == before


@pytest.mark.parametrize(("free", "fraction", "room"), [(200, 1, 10), (2, 1, 6), (200, 0.1, 1), (0, 0.05, 0)])
def test_the_room_is_what_this_process_could_have(monkeypatch, free, fraction, room):
    answers = {
        "mem_get_info": (free, 320),
        "memory_reserved": 30,
        "max_memory_allocated": 20,
        "get_per_process_memory_fraction": fraction,
    }
    for name, answer in answers.items():
        monkeypatch.setattr(torch.cuda, name, lambda _, answer=answer: answer, raising=False)
    assert moments.room_on(torch.device("cuda", 0)) == room


@pytest.mark.parametrize("fault", ["batch", "forward"])
def test_a_batch_that_the_next_overwrites(same_when_late, fault):
    assert same_when_late(failing(fault, {"reuses_batch": True}))["op"] == OPS[fault]


@pytest.mark.parametrize("form", ["plain", "clipping"])
def test_a_spoiled_weight(same_when_late, form):
    assert same_when_late(failing("weight", FORMS[form]))["op"] == OPS["weight"]


@pytest.mark.parametrize("passes", [1, 2])
def test_skips_of_a_scaler_that_never_waits(same_when_late, passes):
    form = failing("backward", {"scaler": "fused", "passes": passes}, steps=4)
    found = same_when_late(form, lambda loop: loop.train(9))
    assert (found["op"], found["step"]) == ("sqrt", BAD_STEP + 2)


@pytest.mark.parametrize("bad", [3, 4])
def test_a_batch_of_an_evaluation(same_when_late, bad):
    def train(loop):
        loop.train(2)
        loop.evaluate(4)
        loop.train(2)

    form = {"fault": "forward", "bad_batches": range(bad, bad + 1)}
    assert same_when_late(form, train)["op"] == "log"


def test_a_job_that_raises_just_after(same_when_late):
    def train(loop):
        with contextlib.suppress(KeyError), loop.run:
            loop.train(BAD_STEP + 1)
            raise KeyError

    assert same_when_late(failing("backward", {}), train)["op"] == "sqrt"


@pytest.mark.parametrize("fault", ["forward", "backward"])
def test_gradients_that_are_views_of_ddps_buckets(same_when_late, tmp_path, fault):
    def train(loop):
        whole = loop.model
        loop.model = torch.nn.parallel.DistributedDataParallel(whole, gradient_as_bucket_view=True)
        loop.train(BAD_STEP + 3)
        loop.model = whole

    torch.distributed.init_process_group("gloo", f"file://{tmp_path}/store", rank=0, world_size=1)
    try:
        assert same_when_late(failing(fault, {"clips": True}), train)["op"] == OPS[fault]
    finally:
        torch.distributed.destroy_process_group()


def test_the_replay_has_the_weights_from_before_the_update(folder, late):
    loop = Loop(**failing("backward", {}))
    with loop.start(folder):
        loop.train(BAD_STEP)
        before = loop.model[1].weight.tolist()
        loop.train(2)
    with pytest.raises(NonFiniteValue, match="sqrt"), trialscope.replay(loop.model, folder) as step:
        assert loop.model[1].weight.tolist() == before
        (loop.model(*step.args).sum() * 0).sqrt().backward()


@pytest.mark.parametrize("room", [math.inf, 300])
def test_stop_on_comes_before_the_update(folder, room):
    loop = Loop(**failing("backward", FORMS["accumulation"], place=2))
    with (
        late_figures(room=room),
        pytest.raises(RunStopped, match="sqrt"),
        loop.start(folder, stop_on="FirstNonFinite"),
    ):
        loop.train(BAD_STEP + 1)
    assert all(each.isfinite().all() for each in loop.model.parameters())


@pytest.mark.parametrize(("fault", "op"), [("backward", "sqrt"), ("state", "addcmul")])
def test_a_model_too_large_to_copy(folder, fault, op):
    loop = Loop(**failing(fault, FORMS["accumulation"]))
    with late_figures(room=300), loop.start(folder):
        loop.train(BAD_STEP + 2)
    assert (finding(folder)["op"], finding(folder)["step"]) == (op, BAD_STEP)


def test_an_update_whose_gradients_are_gone_is_not_traced_with_others(folder):
    loop = Loop(**failing("weight", {}))
    with late_figures(room=300), loop.start(folder):
        loop.train(BAD_STEP + 2)
    assert (finding(folder)["op"], finding(folder)["step"]) == (None, BAD_STEP + 1)
    assert "no room for a copy" in repr(stored_traces(folder))


@pytest.mark.parametrize("place", ["model", "batch"])
def test_a_device_that_runs_out_of_memory_is_waited_for(folder, late, monkeypatch, place):
    def refuse(*_):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(moments, "DeviceCopies", full := type("Full", (DeviceCopies,), {}))
    monkeypatch.setattr(*((full, "take") if place == "model" else (moments, "copy_batch")), refuse)
    loop = Loop(**failing("backward", {}))
    with loop.start(folder):
        loop.train(BAD_STEP + 2)
    assert finding(folder)["op"] == "sqrt"
