"""The watcher with no framework: a model of one layer in numpy, and the least adapter that can report it."""

import ast
from pathlib import Path

import numpy as np
import pytest

import trialscope
from trialscope import _native, create_trial, modes
from trialscope._recorder.labels import MODEL, Label, gradient_label, logged_label, parameter_label
from trialscope._recorder.workers import Worker
from trialscope._watcher.entries import Entry
from trialscope._watcher.faults import ReportLimits
from trialscope._watcher.held import HeldTensor
from trialscope._watcher.meter import Meter
from trialscope._watcher.options import Options
from trialscope._watcher.passes import BackwardMarker
from trialscope._watcher.run import BaseRun
from trialscope._watcher.states import Phase, Stage
from trialscope._watcher.step import Gradient

WEIGHT = parameter_label("w", False, "fc", "Linear")
GRADIENT = gradient_label("dw", WEIGHT)
INPUT = Label("x", "input", "inputs", op=MODEL)
OUTPUT = Label("y", "activation", "outputs", op=MODEL)
NAN = float("nan")


def measured(label, value):
    return Entry(label, _native.measure(np.asarray(value, float)))


class Optimizer:
    pass


class Model(Meter):
    """y = w x, with y for a loss."""

    def __init__(self):
        self.weight, self.gradient = 1.0, 0.0

    def measure_weights(self, step):
        step.weights.setdefault("w", measured(WEIGHT, self.weight))

    def measure_gradients(self, step, arrivals, unscales, only_arrivals):
        step.gradients = {id(self): Gradient(measured(GRADIENT, self.gradient))}

    def test_gradients(self, among=()):
        is_finite = np.isfinite(self.gradient)
        return lambda: is_finite


class Run(BaseRun):
    def __init__(self, folder, optimizers=1, every=1):
        options = Options(
            every=every,
            trace=True,
            evidence_bytes=1024,
            on_error="raise",
            **dict.fromkeys(("include", "exclude", "activations", "max_bytes", "start_step", "stop_on")),
            **dict.fromkeys(("sync", "resume"), False),
        )
        super().__init__(folder, options)
        self.model, self.optimizers = Model(), [Optimizer() for _ in range(optimizers)]
        self.watcher = self._open(Worker(), self.model, self.optimizers, ReportLimits(harmless=1, total=3))
        self.timeline = self.watcher.timeline

    def _detach(self):
        pass

    def forward(self, x, is_training=True, tracks_gradients=True):
        step, call = self.watcher.begin_call("model", is_training, tracks_gradients)
        self.x, self.marker = x, BackwardMarker() if tracks_gradients else None
        call.held.hold_input(HeldTensor(INPUT, np.array(x, float)), None)
        if step.is_measured:
            call.entries = [measured(INPUT, x), measured(OUTPUT, self.model.weight * x)]
            call.model_outputs, call.counts = call.entries[1:], {"x": 1, "y": 1}
        self.watcher.end_call(step, call, self.marker)
        return step

    def backward(self):
        self.model.gradient = self.x
        self.watcher.on_reached(self.marker)
        self.watcher.on_gradient(self.model)
        self.watcher.after_backward()

    def update(self, optimizer=0):
        self.watcher.updates.before_update(self.optimizers[optimizer])
        self.model.weight += self.model.gradient
        self.watcher.updates.after_update(self.optimizers[optimizer])

    def train(self, x, optimizer=0):
        step = self.forward(x)
        self.backward()
        self.update(optimizer)
        return step

    def log(self, name, value):
        self.watcher.on_log(measured(logged_label(name), value))

    def give_whole(self, x, mode=modes.TRAIN, mean=0.0, stale=()):
        values = {logged_label("mean_loss"): mean}
        if self.watcher.whole_steps.before_step(mode):
            y = self.model.weight * x
            values = {WEIGHT: self.model.weight, INPUT: x, OUTPUT: y, **values}
            values |= {GRADIENT: x} if mode is modes.TRAIN else {}
        self.model.weight += x if mode is modes.TRAIN else 0
        tensors = {measured(label, each): HeldTensor(label, np.array(each)) for label, each in values.items()}
        self.watcher.whole_steps.on_step(mode, tensors, stale, is_scaled=False)


def by_step(folder, name):
    series = create_trial(folder).series(name)
    return dict(zip(series["step"].tolist(), series["value"].tolist(), strict=True))


def test_the_phases_of_a_step(folder):
    with Run(folder) as run:
        phases = [run.timeline.phase]
        for act in (
            run.watcher.updates.on_other_models_update,
            lambda: run.forward(5, tracks_gradients=False),
            lambda: run.forward(2),
            run.backward,
            run.watcher.updates.on_other_models_update,
            lambda: run.forward(3),
            run.backward,
            run.update,
        ):
            act()
            phases.append(run.timeline.phase)
    assert phases == [
        *[Phase.BETWEEN_STEPS] * 2,
        Phase.INFERENCE,
        *[Phase.TRAINING] * 2,
        Phase.SERVING_OTHER_MODEL,
        *[Phase.TRAINING] * 2,
        Phase.BETWEEN_STEPS,
    ]
    assert by_step(folder, "x") == by_step(folder, "dw") == {0: 3}


@pytest.mark.parametrize(
    ("phase", "steps"), [(Phase.INFERENCE, [0]), (Phase.TRAINING, [0, 1]), (Phase.SERVING_OTHER_MODEL, [0])]
)
def test_the_phase_at_the_end_decides_whether_there_is_a_last_step(folder, phase, steps):
    with Run(folder) as run:
        run.train(1)
        run.forward(2, tracks_gradients=phase is not Phase.INFERENCE)
        if phase is not Phase.INFERENCE:
            run.backward()
        if phase is Phase.SERVING_OTHER_MODEL:
            run.watcher.updates.on_other_models_update()
        assert run.timeline.phase is phase
    assert create_trial(folder).steps() == steps


def test_a_finished_step_is_amended_by_a_late_log(folder):
    with Run(folder) as run:
        step = run.train(1)
        run.log("loss", 1)
        assert step.stage is Stage.OPEN
        run._write_out()
        assert (step.stage, by_step(folder, "loss")) == (Stage.FINISHED, {0: 1})
        run.log("loss", 2)
        assert step.stage is Stage.AMENDED
    assert (step.stage, by_step(folder, "loss")) == (Stage.FINISHED, {0: 1.5})


def test_a_step_that_goes_wrong_is_drafted_at_once(folder, capsys):
    with Run(folder) as run:
        run.train(1)
        step = run.forward(NAN)
        assert step.stage is Stage.DRAFTED and np.isnan(create_trial(folder).tensor("x").value(1))
        run.backward()
        run.update()
        assert step.stage is Stage.DRAFTED
    assert step.stage is Stage.FINISHED and list(by_step(folder, "dw")) == [0, 1]
    assert capsys.readouterr().err.count("first NaN at TRAIN step 1, in x (batch). Stored 1 tensor") == 1


def test_a_call_in_eval_mode_is_a_train_step_if_an_update_follows(folder):
    with Run(folder) as run:
        run.forward(7, is_training=False, tracks_gradients=False)
        run.forward(2, is_training=False)
        run.backward()
        run.update()
    trial = create_trial(folder)
    assert [trial.mode(step) for step in trial.steps()] == [modes.EVAL, modes.TRAIN]
    assert by_step(folder, "x") == {0: 7, 1: 2}


def test_every_counts_the_steps_of_each_optimizer(folder):
    with Run(folder, optimizers=2, every=2) as run:
        for step in range(8):
            run.train(1, optimizer=step % 2)
    assert list(by_step(folder, "w")) == [0, 1, 4, 5]


@pytest.mark.parametrize("is_whole", [False, True])
def test_a_harmless_fault_leaves_the_fatal_one_its_report(folder, capsys, is_whole):
    with Run(folder) as run:
        for x, mode in [
            (1, "TRAIN"),
            (NAN, "EVAL"),
            (1, "EVAL"),
            (NAN, "EVAL"),
            (NAN, "TRAIN"),
            (1, "TRAIN"),
        ]:
            if is_whole:
                run.give_whole(x, modes[mode])
            elif mode == "TRAIN":
                run.train(x)
            else:
                run.forward(x, is_training=False, tracks_gradients=False)
    told = [line.split(",")[0] for line in capsys.readouterr().err.splitlines()]
    assert told == ["trialscope: first NaN at EVAL step 0", "trialscope: more NaN at TRAIN step 1"]
    rows = {row["name"]: row for row in create_trial(folder).trace(4)}
    assert (rows["x"]["saved"], rows["dw"]["of"], rows["dw"]["op"]) == ("values", "w", "Linear")


def test_a_fault_in_a_whole_step_that_was_left_out_has_the_next_measured(folder):
    with Run(folder, every=10) as run:
        for step, mean in enumerate([1, 1, NAN, NAN, NAN]):
            run.give_whole(1, mean=mean, stale=["mean_loss"] * (step > 2))
    assert list(by_step(folder, "w")) == [0, 3]
    assert list(by_step(folder, "mean_loss")) == [0, 1, 2]  # the run has recovered, and the mean has not


def test_logs_go_with_the_open_whole_step_or_else_the_next(folder):
    with Run(folder) as run:
        for value in range(6):
            run.watcher.whole_steps.on_log(measured(logged_label("score"), value))
            if value in (0, 3):
                run.give_whole(1)
            elif value in (1, 4):
                run.watcher.write_finished()
    assert by_step(folder, "score") == {0: 0.5, 1: 3, 2: 5}


def imports_reached(*starts):
    """From these modules, through all that they import of the package, wherever the statement is."""
    root, reached, waiting = Path(trialscope.__file__).parent.parent, set(), list(starts)
    while waiting:
        reached.add(module := waiting.pop())
        path = root / f"{module.replace('.', '/')}.py"
        for node in ast.walk(ast.parse(path.read_text())) if path.exists() else ():
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                waiting += {prefix[:-1], *(prefix + each.name for each in node.names)} - reached
    return reached


def test_watch_needs_none_of_smdebugs_api_and_the_watcher_no_framework():
    watcher = imports_reached("trialscope._watcher.run")
    adapters = imports_reached("trialscope.pytorch._watch.run", "trialscope.keras._watch")
    assert "trialscope._recorder.recording" in watcher and watcher < adapters
    assert {name.split(".")[0] for name in watcher}.isdisjoint({"torch", "keras", "tensorflow", "jax"})
    assert [name for name in adapters if name.startswith("trialscope.core")] == []
