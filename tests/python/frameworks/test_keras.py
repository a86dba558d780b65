"""KerasHook and watch, on whichever back end KERAS_BACKEND names."""

import copy
import json
import pickle

import keras
import numpy as np
import pytest
from hooks import EVERY_STEP, assert_same_bits, checked, run_example
from keras import layers

import trialscope.keras as smd
from trialscope import create_trial, watch
from trialscope._launch import keras_fit
from trialscope._launch.session import Session
from trialscope._launch.settings import Settings
from trialscope._watcher import supervision
from trialscope.exceptions import RunStopped, TrialscopeWarning
from trialscope.keras import _tensors
from trialscope.keras._same_bits import is_computed_alike

RANDOM = np.random.default_rng(0)
X, Y = RANDOM.normal(size=(12, 4)).astype(np.float32), RANDOM.normal(size=(12, 2)).astype(np.float32)
KERNEL = "fc/weights/fc/kernel:0"
QUIETLY = {"batch_size": 4, "verbose": 0}


def linear(optimizer=None, **options):
    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.Input([4]), layers.Dense(2, name="fc")])
    model.compile(optimizer or keras.optimizers.SGD(0.5, momentum=0.5), "mse", metrics=["mae"], **options)
    return model


class Reports(keras.callbacks.Callback):
    """Keras's own account of each batch."""

    def __init__(self):
        super().__init__()
        self.weights, self.logs = [], []

    def on_train_batch_begin(self, batch, logs=None):
        self.weights.append([each.copy() for each in self.model.get_weights()])

    def on_train_batch_end(self, batch, logs=None):
        self.logs.append(logs)


def gradient_at(weights, rows):
    return X[rows].T @ (X[rows] @ weights[0] + weights[1] - Y[rows]) * 2 / Y[rows].size


@pytest.mark.parametrize("run_eagerly", [False, True])
def test_it_saves_what_keras_computes(folder, run_eagerly):
    model, reports = linear(run_eagerly=run_eagerly), Reports()
    with smd.KerasHook(folder, save_all=True, **EVERY_STEP) as hook:
        history = model.fit(X, Y, shuffle=False, validation_data=(X, Y), callbacks=[hook, reports], **QUIETLY)
        predicted = model.predict(X, callbacks=[hook], **QUIETLY)
    trial = create_trial(folder)
    assert [len(trial.steps(smd.modes[mode])) for mode in ("TRAIN", "EVAL", "PREDICT")] == [3, 3, 3]
    for step, (weights, logs) in enumerate(zip(reports.weights, reports.logs, strict=True)):
        saved, rows = (
            {name: trial.tensor(name).value(step) for name in trial.tensor_names(step=step)},
            slice(4 * step, 4 * step + 4),
        )
        assert_same_bits(
            [saved[name] for name in (KERNEL, "fc/weights/fc/bias:0", "fc/inputs", "labels")],
            [*weights, X[rows], Y[rows]],
        )
        assert (saved["loss"], saved["mae"], saved["SGD/iteration:0"]) == (logs["loss"], logs["mae"], step)
        np.testing.assert_allclose(saved["fc/outputs"], X[rows] @ weights[0] + weights[1], atol=1e-5)
        np.testing.assert_allclose(saved["batch_loss"], ((saved["predictions"] - Y[rows]) ** 2).mean(), 1e-5)
        np.testing.assert_allclose(saved["gradients/fc/kernelGrad"], gradient_at(weights, rows), atol=1e-5)
    assert trial.tensor("val_loss").value(5) == history.history["val_loss"][0]
    np.testing.assert_allclose(
        trial.tensor("predictions").value(2, smd.modes.PREDICT), predicted[8:], atol=1e-6
    )
    assert trial.tensor_names(collection="layers") == ["fc/inputs", "fc/outputs"]
    assert not {"call", "compute_loss", "train_step"} & vars(model).keys()


def mixed():
    keras.utils.set_random_seed(0)
    tokens = keras.Input([4])
    flow = layers.Embedding(3, 4, name="embed")(keras.ops.cast(tokens > 0, "int32"))
    flow = layers.Conv1D(4, 2)(flow)
    flow = layers.Dropout(0.2)(layers.ReLU()(layers.BatchNormalization()(flow)))
    output, *_ = layers.LSTM(2, return_state=True, name="lstm")(flow)
    model = keras.Model(tokens, output)
    model.compile(keras.optimizers.RMSprop(0.05), "mse")
    return model


def test_results_have_the_same_bits_with_recurrent_and_random_layers(folder):
    hook = smd.KerasHook(folder, save_all=True, save_config=smd.SaveConfig(save_interval=2), on_error="raise")
    results = []
    for callbacks in ([hook], []):
        model = mixed()
        history = model.fit(X, Y, epochs=4, shuffle=False, callbacks=callbacks, **QUIETLY)
        results.append([history.history["loss"], *model.get_weights()])
    assert_same_bits(*results)
    trial = create_trial(folder)
    assert trial.tensor_names(regex="^lstm/(in|out)") == [
        "lstm/inputs",
        *(f"lstm/outputs_{at}" for at in range(3)),
    ]
    assert trial.tensor("gradients/lstm/lstm_cell/recurrent_kernelGrad").steps() == [0, 2, 4, 6, 8, 10]
    assert trial.tensor("gradients/embed/embeddingsGrad").value(0).shape == (3, 4)
    rows = trial.trace(2)
    (velocity,) = [row for row in rows if "embeddings_velocity" in row["name"]]
    assert (velocity["role"], velocity["of"]) == ("optimizer_state", "embed/weights/embed/embeddings:0")
    roles = {row["name"].rpartition("/")[2]: row["role"] for row in rows}
    names = ("iteration:0", "learning_rate:0", "moving_mean:0", "gamma:0")
    assert [roles[name] for name in names] == ["metric", "learning_rate", "buffer", "weight"]
    assert {row["op"] for row in rows if row["role"] == "activation"} >= {"ReLU", "LSTM", "model"}


def regrouped():
    """TensorFlow makes one sum of its two, and multiplies by one constant for its two."""
    keras.utils.set_random_seed(0)
    inputs = keras.Input([4])
    flow = layers.Dense(64, name="fc")(inputs)
    terms = [layers.Activation(name, name=name)(flow) for name in ("tanh", "sigmoid", "elu")]
    flow = layers.Add(name="three")([layers.Add(name="two")(terms[:2]), terms[2]])
    flow = layers.Rescaling(0.3, name="down")(layers.Rescaling(1.7, name="up")(flow))
    model = keras.Model(inputs, layers.Dense(2, name="head")(flow), name="regrouped")
    model.compile("sgd", "mse")
    return model


@pytest.mark.parametrize("is_alike", [True, False], ids=["one pass", "two"])
def test_tensors_that_the_compiler_would_fuse_away_are_recorded_and_change_no_bit(
    folder, monkeypatch, is_alike
):
    verdicts, backend = [], keras.backend.backend()
    if backend != "torch":
        monkeypatch.setattr(
            f"trialscope.keras._same_bits.{'hlo' if backend == 'jax' else 'on_tensorflow'}.is_computed_alike",
            lambda *given: verdicts.append(is_computed_alike(*given)) or is_alike,
        )
    model, bare, reports = regrouped(), regrouped(), Reports()
    with watch(model, folder, on_error="raise"):
        model.fit(X, Y, shuffle=False, callbacks=[reports], **QUIETLY)
    bare.fit(X, Y, shuffle=False, **QUIETLY)
    assert_same_bits(model.get_weights(), bare.get_weights())
    assert verdicts == [True] * (backend != "torch")
    trial, (kernel, bias, head, offset) = create_trial(folder), reports.weights[2]
    flow = X[8:] @ kernel + bias
    two = np.tanh(flow) + 1 / (1 + np.exp(-flow))
    up = 1.7 * (two + np.where(flow > 0, flow, np.expm1(flow)))
    gradient = 0.3 * up.T @ (0.3 * up @ head + offset - Y[8:]) / 4
    expected = {KERNEL: kernel, "two/outputs": two, "up/outputs": up, "gradients/head/kernelGrad": gradient}
    for name, tensor in expected.items():
        assert trial.series(name)["l2"][2] == pytest.approx(np.linalg.norm(tensor), 1e-5), name


def test_a_collection_can_have_a_layer_or_a_variable(folder):
    model = linear()
    with smd.KerasHook(folder, include_collections=["mine"], **EVERY_STEP) as hook:
        hook.get_collection("mine").add_keras_layer(model.layers[0])
        hook.add_to_collection("mine", [model.weights[0], keras.Variable(1.0, name="rate")])
        model.fit(X, Y, callbacks=[hook], **QUIETLY)
    assert create_trial(folder).tensor_names(collection="mine") == ["fc/outputs", KERNEL, "rate:0"]


@pytest.mark.any_backend
def test_watch_records_the_rate_that_was_configured(folder):
    model = linear(keras.optimizers.Adam(0.001))
    with watch(model, folder, config={"depth": 1}, trace=False, on_error="raise"):
        model.fit(X, Y, callbacks=[keras.callbacks.LearningRateScheduler(lambda _: 0.0)], **QUIETLY)
    expected = {"depth": 1, "optimizer.class": "Adam", "optimizer.learning_rate": 0.001, "seed": 0}
    assert create_trial(folder).hyperparameters().items() >= expected.items()


@pytest.mark.any_backend
def test_the_json_config_and_tensorboard(folder):
    config = {
        "LocalPath": str(folder),
        "HookParameters": {"include_collections": "weights", "export_tensorboard": True},
    }
    (path := folder.parent / "config.json").write_text(json.dumps(config))
    with smd.KerasHook.create_from_json_file(path) as hook:
        linear().fit(X, Y, validation_data=(X, Y), callbacks=[hook], **QUIETLY)
    exported = {path.parent.name: path.read_bytes() for path in folder.glob("tensorboard/*/*")}
    assert b"weights/fc/weights/fc/kernel_0" in exported["TRAIN"] and b"val_loss" in exported["EVAL"]


def test_a_batch_that_never_comes_is_no_step(folder):
    with smd.KerasHook(folder, include_collections=["weights"], **EVERY_STEP) as hook:
        linear().fit(((X, Y) for _ in range(3)), shuffle=False, callbacks=[hook], verbose=0)
    assert create_trial(folder).steps() == [0, 1, 2]


def test_it_warns_of_what_cannot_be_had(folder):
    hook = smd.KerasHook(folder, include_collections=["weights", "gradients"], **EVERY_STEP)
    with hook, pytest.warns(TrialscopeWarning, match="Gradients.*not recorded.*steps_per_execution=1"):
        linear(steps_per_execution=3).fit(X, Y, callbacks=[hook], **QUIETLY)
    assert create_trial(folder).tensor_names() == [KERNEL, "loss", "mae"]


def test_scaled_gradients_are_unscaled(folder):
    model = linear(keras.optimizers.LossScaleOptimizer(keras.optimizers.SGD(), initial_scale=1024.0))
    expected = gradient_at(model.get_weights(), slice(4))
    with smd.KerasHook(folder, include_collections=["gradients"], **EVERY_STEP) as hook:
        model.fit(X, Y, shuffle=False, callbacks=[hook], **QUIETLY)
    trial = create_trial(folder)
    np.testing.assert_allclose(trial.tensor("gradients/fc/kernelGrad").value(0), expected, atol=1e-5)
    assert trial.tensor("optimizer/loss_scale").value(0) == 1024


def test_watch_keeps_statistics_and_leaves_the_model_as_it_was(folder):
    model, bare, reports = linear(), linear(), Reports()
    with watch(model, folder, every=2, exclude="bias", on_error="raise"):
        model.fit(X, Y, 4, 2, 0, [reports], shuffle=False, validation_data=(X, Y))
        model.save(folder.parent / "model.keras")
    bare.fit(X, Y, epochs=2, shuffle=False, **QUIETLY)
    assert_same_bits(model.get_weights(), bare.get_weights())
    assert "fit" not in vars(model)
    trial = create_trial(folder)

    def series(name):
        return trial.tensor(name).series(mode=smd.modes.TRAIN)

    assert series("loss")["value"].tolist() == [logs["loss"] for logs in reports.logs]
    assert series(KERNEL)["max"] == pytest.approx([weights[0].max() for weights in reports.weights[::2]])
    assert series("gradients/fc/kernelGrad")["l2"][0] == pytest.approx(
        np.linalg.norm(gradient_at(reports.weights[0], slice(4))), 1e-5
    )
    assert series("optimizer/lr")["value"].tolist() == [0.5] * 3
    assert (len(trial.tensor("val_loss").steps()), trial.tensor_names(regex="bias|iteration|inputs")) == (
        2,
        [],
    )


@pytest.mark.parametrize("trace", [True, False])
def test_the_weights_and_the_evidence_are_from_before_the_update(folder, trace):
    model, reports, inputs = linear(), Reports(), X.copy()
    model.layers[0].activation = lambda flow: keras.ops.sqrt(flow + 1000)
    inputs[8:10] = [[1e9], [-1e9]]
    with watch(model, folder, trace=trace, on_error="raise"):
        model.fit(inputs, Y + 31, shuffle=False, callbacks=[reports], **QUIETLY)
    trial = create_trial(folder)
    assert trial.series(KERNEL)["max"] == pytest.approx([weights[0].max() for weights in reports.weights])
    assert_same_bits([trial.tensor(KERNEL).value(2)], reports.weights[2][:1])


def test_state_that_the_first_step_builds_is_recorded_from_the_next(folder):
    model = keras.Sequential([layers.Dense(2, name="fc")])
    model.compile(keras.optimizers.SGD(momentum=0.5), "mse")
    with watch(model, folder, on_error="raise"):
        model.fit(X, Y, **QUIETLY)
    trial = create_trial(folder)
    (momentum,) = trial.tensor_names(regex="kernel_momentum")
    assert trial.tensor(KERNEL).steps()[-2:] == trial.tensor(momentum).steps()[-2:] == [1, 2]


def test_on_an_accelerator_tensors_are_measured_there(folder, monkeypatch):
    """The CPU stands in for it."""
    x = RANDOM.normal(size=(8, 64)).astype(np.float32)
    x[6, 0] = np.inf

    def fitted(name):
        keras.utils.set_random_seed(0)
        model = keras.Sequential([keras.Input([64]), layers.Dense(4096, "relu", name="fc")])
        model.compile(keras.optimizers.SGD(loss_scale_factor=4.0), "mse")
        with watch(model, folder / name, trace=False, on_error="raise"):
            model.fit(x, x[:, 1:2], shuffle=False, **QUIETLY)
        return create_trial(folder / name)

    on_host, backend, fetched = fitted("host"), _tensors.backend(), []
    if keras.backend.backend() == "torch":
        monkeypatch.setattr("trialscope.pytorch._measurer.is_asynchronous", lambda _: True)
    else:
        monkeypatch.setattr(backend, "_is_on_host", lambda _: False)
    if keras.backend.backend() == "jax":
        monkeypatch.setattr("trialscope.jax._figures._can_call_core", lambda: False)
    monkeypatch.setattr(_tensors, "to_native", lambda array: fetched.append(array.size) or array)
    on_device = fitted("device")
    assert set(fetched) == {1} and on_device.tensor_names() == on_host.tensor_names()
    for name in on_host.tensor_names():
        ours, cores = on_device.series(name), on_host.series(name)
        for figure in ("nan", "min", "max", "std", "l2"):
            np.testing.assert_allclose(ours[figure], cores[figure], 1e-5, err_msg=f"{name} {figure}")


@pytest.mark.any_backend
def test_what_is_logged_before_and_after_fit_is_kept(folder):
    model = linear()
    with watch(model, folder, exclude="mae", on_error="raise") as run:
        run.log(seed=7)
        model.fit(X, Y, validation_data=(X, Y), **QUIETLY)
        run.log(test_mae=0.25)
        with pytest.warns(TrialscopeWarning, match="log needs names"):
            run.log(0.5)
    trial = create_trial(folder)
    assert (trial.tensor("seed").steps(), trial.series("seed")["value"].tolist()) == ([0], [7])
    assert trial.tensor_names(regex="mae") == ["test_mae"]
    assert trial.tensor("test_mae").steps() == trial.steps()[-1:]


def test_watch_names_the_layer_that_fails_and_can_stop(folder, capsys):
    model = keras.Sequential([keras.Input([4]), layers.Lambda(keras.ops.log, name="log"), layers.Dense(2)])
    model.compile("sgd", "mse")
    inputs = abs(X)
    inputs[5, 0] = -1
    with pytest.raises(RunStopped), watch(model, folder, stop_on="FirstNonFinite", on_error="raise"):
        model.fit(inputs, Y, shuffle=False, **QUIETLY)
    assert "first NaN at TRAIN step 1, in log/outputs" in capsys.readouterr().err
    (origin,) = checked(folder, status=1)["FirstNonFinite"]
    assert (origin["tensor"], origin["step"], origin["inputs"]) == ("log/outputs", 1, ["log/inputs"])
    assert_same_bits([create_trial(folder).tensor("log/inputs").value(1)], [inputs[4:8]])


def with_nan(*rows, copies=1):
    inputs = np.tile(X, (copies, 1))
    inputs[list(rows), 0] = np.nan
    return inputs, np.tile(Y, (copies, 1))


def events_in(folder):
    findings = checked(folder, status=1)["FirstNonFinite"]
    return [(each["tensor"], each["mode"], each["modeStep"], each["recovered"]) for each in findings]


def test_harmless_nans_leave_the_fatal_one_its_evidence(folder, capsys):
    model = linear()
    with watch(model, folder, on_error="raise"):
        model.fit(X, Y, epochs=5, validation_data=with_nan(5), validation_batch_size=4, **QUIETLY)
        model.fit(*with_nan(5), shuffle=False, **QUIETLY)
    told = capsys.readouterr().err.splitlines()
    assert len([line for line in told if "NaN at EVAL step" in line]) == 3
    assert [line for line in told if "NaN at TRAIN" in line] == told[-1:] and "TRAIN step 16" in told[-1]
    assert events_in(folder)[:2] == [("model_input", "TRAIN", 16, False), ("model_input", "EVAL", 1, True)]
    assert np.isnan(create_trial(folder).tensor("model_input").value(16, smd.modes.TRAIN)[1, 0])


def test_a_batch_that_the_scaler_skipped_does_not_look_fatal(folder):
    model = linear(keras.optimizers.LossScaleOptimizer(keras.optimizers.SGD(), initial_scale=2.0))
    with watch(model, folder, every=4, on_error="raise"):
        history = model.fit(*with_nan(5, copies=3), shuffle=False, **QUIETLY)
    assert np.isnan(history.history["loss"][0])
    assert events_in(folder) == [("batch_loss", "TRAIN", 1, True)]


def test_a_nan_at_a_step_that_is_left_out_stops_the_run_there(folder):
    model = linear()
    with pytest.raises(RunStopped) as stopped, watch(model, folder, every=10, stop_on="FirstNonFinite"):
        model.fit(*with_nan(9, copies=2), shuffle=False, **QUIETLY)
    assert stopped.value.step == 2
    (origin,) = checked(folder, status=1)["FirstNonFinite"]
    assert origin["message"] == "NaN first appeared at TRAIN step 2, in the batch"


def test_every_step_has_its_own_loss_beside_the_running_mean(folder):
    model, reports = linear(keras.optimizers.SGD(0.1)), Reports()
    with watch(model, folder, every=100, on_error="raise"):
        model.fit(X, Y, 5, 2, 0, [reports], shuffle=False, validation_data=(X, Y))
    batches = [slice(start, start + 5) for start in (0, 5, 10)] * 2
    expected = [
        ((X[rows] @ kernel + bias - Y[rows]) ** 2).mean()
        for rows, (kernel, bias) in zip(batches, reports.weights, strict=True)
    ]
    series = create_trial(folder).tensor("batch_loss").series(mode=smd.modes.TRAIN)
    assert series["value"] == pytest.approx(expected, 1e-5)


@pytest.mark.any_backend
def test_the_checks_judge_the_batches_loss(folder):
    model, labels = linear(keras.optimizers.SGD(0.01)), np.tile(X[:, :2], (70, 1))
    labels[760:768] += 4  # which the mean of the epoch hides
    with watch(model, folder, every=1000, on_error="raise"):
        model.fit(np.tile(X, (70, 1)), labels, shuffle=False, **QUIETLY)
    assert [(each["tensor"], each["step"]) for each in checked(folder)["LossSpike"]] == [("batch_loss", 190)]


@pytest.mark.any_backend
def test_what_is_logged_twice_in_a_step_is_averaged(folder):
    model = linear()
    with watch(model, folder, on_error="raise") as run:

        def log(*_):
            for value in (1, 2):
                run.log(number=value, each=np.full(4, value), ragged=np.full(value, value))

        log()
        model.fit(X, Y, callbacks=[keras.callbacks.LambdaCallback(on_epoch_end=log)], **QUIETLY)
    trial = create_trial(folder)
    for name, mean in (("number", 1.5), ("each", 1.5), ("ragged", 5 / 3)):
        assert trial.series(name)["mean"] == pytest.approx([mean] * 2)


def test_copies_of_a_watched_model_are_their_own(folder):
    model = linear()
    with watch(model, folder, on_error="raise"):
        model.fit(X, Y, **QUIETLY)
        weights, pickled = [each.copy() for each in model.get_weights()], pickle.dumps(model)
        for each in (copy.deepcopy(model), pickle.loads(pickled)):
            each.fit(X, Y, **QUIETLY)
    assert_same_bits(model.get_weights(), weights)
    assert b"trialscope" not in pickled and create_trial(folder).steps() == [0, 1, 2]


def test_runs_on_one_model_can_be_closed_in_any_order(folder):
    model = linear()
    for run in [watch(model, folder / name) for name in "ab"]:
        model.fit(X, Y, **QUIETLY)
        run.close()
    model.fit(X, Y, **QUIETLY)
    assert [len(create_trial(folder / name).steps()) for name in "ab"] == [3, 6]


@pytest.mark.any_backend
def test_a_fit_of_the_models_own_keeps_its_arguments(folder):
    class Reordered(keras.Sequential):
        def fit(self, data, callbacks=None):
            return super().fit(*data, callbacks=callbacks, **QUIETLY)

        def evaluate(self, data):
            return super().evaluate(*data, **QUIETLY)

    model, reports = Reordered([keras.Input([4]), layers.Dense(2)]), Reports()
    model.compile("sgd", "mse")
    with watch(model, folder):
        model.fit((X, Y), [reports])
        model.fit((X, Y), keras.callbacks.CallbackList([], model=model))
        with pytest.warns(TrialscopeWarning, match="own evaluate takes no callbacks"):
            model.evaluate((X, Y))
    assert (len(reports.logs), len(create_trial(folder).steps())) == (3, 6)


@pytest.mark.parametrize("is_watched", [True, False])
def test_a_step_with_a_nan_can_be_read_at_once_and_is_completed_later(folder, is_watched):
    model, found = linear(), []
    run = watch(model, folder, on_error="raise") if is_watched else smd.KerasHook(folder, **EVERY_STEP)

    def look(batch, logs):
        if batch == 1:
            found.extend(create_trial(folder).series("loss")["value"])
        run.log(late=batch) if is_watched else run.record_tensor_value("late", batch)

    looker = keras.callbacks.LambdaCallback(on_train_batch_end=look)
    with run:
        model.fit(*with_nan(5), shuffle=False, callbacks=[run, looker], **QUIETLY)
    assert np.isnan(found).tolist() == [False, True]
    assert create_trial(folder).series("late")["value"].tolist() == [0, 1, 2]
    assert checked(folder, status=1)["FirstNonFinite"][0]["step"] == 1


@pytest.mark.any_backend
def test_a_weight_that_never_moves_is_found(folder):
    model = linear(keras.optimizers.SGD(0.0))
    with watch(model, folder, on_error="raise"):
        model.fit(X, Y, epochs=20, **QUIETLY)
    found = checked(folder, status=1)
    assert next(iter(found)) == "LearningRateSchedule"
    assert found["UnchangedTensor"][0]["tensor"] == KERNEL


@pytest.mark.any_backend
def test_the_example_is_healthy(folder):
    run_example("watch_keras.py", folder)
    assert checked(folder) == {}


@pytest.mark.any_backend
def test_the_command_watches_each_model_that_is_fitted(folder, monkeypatch, capsys):
    session = Session(Settings(out_dir=str(folder)))
    monkeypatch.setattr(supervision, "current", session)
    monkeypatch.setattr(keras.Model, "fit", keras.Model.fit, raising=False)
    keras_fit.connect(keras, session)
    first, second = linear(), linear()
    for model in first, first, second:
        model.fit(X, Y, **QUIETLY)
    session.finish()
    assert create_trial(folder).tensor(KERNEL).steps() == list(range(6))
    assert create_trial(f"{folder}-2").tensor(KERNEL).steps() == list(range(3))
    assert capsys.readouterr().err.count("For more:") == 2


@pytest.mark.any_backend
def test_watch_needs_no_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with watch(model := linear()) as run:
        model.fit(X, Y, **QUIETLY)
    assert [str(each) for each in (tmp_path / "runs").iterdir()] == [run.out_dir]
    assert create_trial(run.out_dir).tensor(KERNEL).steps() == [0, 1, 2]


def test_a_fit_that_was_interrupted_leaves_no_names_behind(folder):
    class Interrupt(keras.callbacks.Callback):
        def on_train_batch_end(self, batch, logs=None):
            if batch == 1:
                self.model.get_weights()  # on JAX, this puts the state back in the variables
                raise KeyboardInterrupt

    model = keras.Sequential([keras.Input([4]), layers.Dense(2, name="fc"), layers.Dense(2, name="head")])
    model.compile("sgd", "mse")
    with watch(model, folder, on_error="raise"):
        with pytest.raises(KeyboardInterrupt):
            model.fit(X, Y, callbacks=[Interrupt()], **QUIETLY)
        model.pop()
        model.add(layers.Dense(2, name="other"))
        model.layers[0].trainable = False
        model.compile("sgd", "mse")
        model.fit(X, Y, **QUIETLY)
    trial = create_trial(folder)
    assert trial.series(KERNEL)["max"][2:] == pytest.approx([model.get_weights()[0].max()] * 3)
    assert trial.tensor("other/weights/other/kernel:0").steps() == [2, 3, 4]


@pytest.mark.parametrize("every", [1, 2])
def test_a_batchs_own_loss_is_known_whether_or_not_its_step_was_tapped(folder, every):
    model, reports, inputs, labels = linear(), Reports(), np.tile(X, (2, 1)), np.tile(Y, (2, 1))
    labels[20, 0] = 1e30  # at a step that `every` leaves out
    with watch(model, folder, every=every, trace=False, on_error="raise"):
        model.fit(inputs, labels, shuffle=False, callbacks=[reports], **QUIETLY)
    series = create_trial(folder).series("batch_loss")
    totals = [0, *((step + 1) * logs["loss"] for step, logs in enumerate(reports.logs))]
    assert events_in(folder) == [("batch_loss", "TRAIN", 5, every == 1)]
    assert series["mean"][:-1] == pytest.approx(np.diff(totals)[series["step"][:-1]], rel=1e-4)
