"""The XGBoost hook."""

import json
import pickle
import sys
from pathlib import Path

import numpy as np
import pytest
import xgboost
from hooks import EVERY_STEP, assert_same_bits, checked, run_example, run_for_smdebug
from sklearn.base import clone
from sklearn.datasets import dump_svmlight_file, load_diabetes, load_wine
from support import finish, start

import trialscope.xgboost as smd
from trialscope import create_trial
from trialscope._source import Source
from trialscope.exceptions import TrialscopeWarning

X, Y = load_diabetes(return_X_y=True)
SETTINGS = {"max_depth": 2, "subsample": 0.7, "colsample_bytree": 0.7, "nthread": 1}


def train(hook, settings=SETTINGS, rounds=4, data=None, **options):
    data = data or xgboost.DMatrix(X[:300], Y[:300])
    evals, history = [(data, "train"), (xgboost.DMatrix(X[300:], Y[300:]), "validation")], {}
    booster = xgboost.train(
        settings,
        data,
        rounds,
        evals=evals,
        evals_result=history,
        callbacks=[hook] if hook else [],
        verbose_eval=False,
        **options,
    )
    return booster, history


def test_it_saves_what_xgboost_reports(folder):
    data = xgboost.DMatrix(X, Y)
    with smd.Hook(
        folder,
        save_all=True,
        hyperparameters=SETTINGS | {"eval_metric": ["rmse"]},
        train_data=data,
        validation_data=data,
        **EVERY_STEP,
    ) as hook:
        booster, history = train(hook)
    trial = create_trial(folder)
    for step in range(4):
        saved, so_far = (
            {name: trial.tensor(name).value(step) for name in trial.tensor_names(step=step)},
            booster[: step + 1],
        )
        shap, gains = so_far.predict(data, pred_contribs=True), so_far.get_score(importance_type="gain")
        assert [saved[f"{name}-rmse"] for name in history] == [
            each["rmse"][step] for each in history.values()
        ]
        assert_same_bits(
            [saved[name] for name in ("predictions", "labels", "full_shap/f2", "average_shap/f2")],
            [so_far.predict(data), data.get_label(), shap, shap.mean(0)[2]],
        )
        assert {name: saved[f"feature_importance/gain/{name}"].item() for name in gains} == pytest.approx(
            {name: gain / sum(gains.values()) for name, gain in gains.items()}
        )
        tree = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]["trees"][step]
        assert saved["trees/Cover"].tolist() == tree["sum_hessian"]
        assert saved["trees/Yes"].tolist() == [
            f"{step}-{at}" if at > 0 else "nan" for at in tree["left_children"]
        ]
        assert (saved["hyperparameters/max_depth"], saved["hyperparameters/eval_metric"]) == (2, "['rmse']")
    assert trial.tensor_names(collection="all") == trial.tensor_names()
    assert trial.tensor_names(collection="losses") == ["train-rmse", "validation-rmse"]
    assert len(trial.tensor_names(collection="average_shap")) == 10
    assert checked(folder) == {}


@pytest.mark.parametrize("booster", [{}, {"booster": "dart", "rate_drop": 0.3}])
def test_the_model_has_the_same_bits(folder, booster):
    data = xgboost.DMatrix(X, Y)
    with smd.Hook(folder, save_all=True, train_data=data, validation_data=data, **EVERY_STEP) as hook:
        models = [train(each, SETTINGS | booster, 8, data)[0].save_raw() for each in (hook, None)]
    assert models[0] == models[1]


def test_each_collection_has_its_own_schedule(folder):
    with smd.Hook(folder, include_collections=["trees"]) as hook:
        hook.get_collection("trees").save_config = smd.SaveConfig(save_steps=[3], save_interval=8)
        train(hook, rounds=21)
    trial = create_trial(folder)
    assert [trial.tensor(name).steps() for name in ("train-rmse", "trees/ID")] == [[0, 10, 20], [0, 3, 8, 16]]


def test_early_stopping_has_its_last_round_saved(folder):
    booster, _ = train(smd.Hook(folder, **EVERY_STEP), {"eta": 1}, 50, early_stopping_rounds=2)
    assert create_trial(folder).steps() == list(range(booster.num_boosted_rounds())) != list(range(50))


def test_scikit_learns_wrapper_and_several_classes(folder):
    x, y = load_wine(return_X_y=True)
    with smd.Hook(folder, include_collections=["trees"], **EVERY_STEP) as hook:
        model = xgboost.XGBClassifier(n_estimators=2, eval_metric=["mlogloss", "auc"], callbacks=[hook])
        model.fit(x, y, eval_set=[(x, y)], verbose=False)
    trial = create_trial(folder)
    assert trial.tensor("validation_0-auc").value(1) == model.evals_result()["validation_0"]["auc"][1]
    assert trial.tensor_names(collection="losses") == ["validation_0-mlogloss"]
    assert set(trial.tensor("trees/Tree").value(1)) == {3, 4, 5}


def test_cross_validation_saves_its_means(folder):
    with smd.Hook(folder, save_all=True, **EVERY_STEP) as hook:
        history = xgboost.cv(SETTINGS, xgboost.DMatrix(X, Y), 2, callbacks=[hook], as_pandas=False)
    assert create_trial(folder).tensor("test-rmse").value(1) == history["test-rmse-mean"][1]


@pytest.mark.parametrize(("name", "kind"), [("a.csv", None), ("a.txt", "text/csv"), ("a.svm", "libsvm")])
@pytest.mark.filterwarnings("ignore:.*Text file input")
def test_data_may_be_a_file(folder, name, kind):
    path = folder.parent / name
    if kind == "libsvm":
        dump_svmlight_file(X, Y, str(path))
    else:
        np.savetxt(path, np.c_[Y, X], delimiter=";" if kind else ",")
    with smd.Hook(
        folder, include_collections=["predictions"], validation_data=(path, kind) if kind else path
    ) as hook:
        booster, _ = train(hook, rounds=1)
    np.testing.assert_allclose(
        create_trial(folder).tensor("predictions").value(0), booster.predict(xgboost.DMatrix(X))
    )


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (X, "must be a DMatrix"),
        ("absent.csv", "no file absent.csv"),
        ((__file__, "parquet"), '"csv" or "libsvm"'),
    ],
)
def test_wrong_data_is_refused_before_anything_is_written(folder, data, message):
    with pytest.raises((TypeError, ValueError), match=f"train_data.*{message}"):
        smd.Hook(folder, train_data=data)
    assert not folder.exists()


@pytest.mark.parametrize(("collection", "need"), [("labels", "validation_data"), ("trees", "with trees")])
def test_it_warns_of_what_cannot_be_had(folder, collection, need):
    with (
        smd.Hook(folder, include_collections=[collection], **EVERY_STEP) as hook,
        pytest.warns(TrialscopeWarning, match=need),
    ):
        train(hook, {"booster": "gblinear"})
    assert create_trial(folder).tensor_names() == ["train-rmse", "validation-rmse"]


def test_what_xgboost_cannot_give_does_not_end_the_recording(folder):
    with (
        smd.Hook(folder, include_collections=["trees"], **EVERY_STEP) as hook,
        pytest.warns(TrialscopeWarning, match="cannot give this model's trees") as warned,
    ):
        xgboost.train(
            {"multi_strategy": "multi_output_tree"},
            data := xgboost.DMatrix(X, X[:, :2]),
            2,
            evals=[(data, "train")],
            callbacks=[hook],
        )
    assert len(warned) == 1 and create_trial(folder).steps() == [0, 1]


def test_the_example_has_a_confusion_matrix(folder):
    run_example("xgboost_wine.py", folder)
    source = Source(str(folder))
    source.ask("refresh")
    counts = source.ask("confusion").columns()["counts"].reshape(3, 3)
    assert counts.sum() == 72 and counts.trace() > 64
    assert checked(folder) == {}


def test_a_script_for_smdebug_runs(folder):
    source = """
        import numpy as np, xgboost
        from smdebug.xgboost import Hook

        data = xgboost.DMatrix(np.eye(4), np.arange(4))
        hook = Hook.create_from_json_file()
        hook.train_data = data
        xgboost.train({}, data, 3, evals=[(data, "train")], callbacks=[hook])
    """
    trial, exported = run_for_smdebug(folder, source, ["average_shap"])
    assert trial.tensor("average_shap/f3").steps() == [0, 2] and b"train-rmse" in exported


def test_two_workers(tmp_path):
    tracker = xgboost.RabitTracker(2, "127.0.0.1")
    tracker.start()
    command = (
        sys.executable,
        Path(__file__).parent / "scripts/boost_together.py",
        tmp_path,
        json.dumps(tracker.worker_args()),
    )
    processes = [start(*command) for _ in range(2)]
    errors = [float(finish(process).stdout.split()[-1]) for process in processes]
    tracker.wait_for()
    everyone, first = create_trial(tmp_path / "all"), create_trial(tmp_path / "one")
    assert (everyone.workers(), first.workers()) == (["worker_0", "worker_1"], ["worker_0"])
    assert everyone.loaded_all_steps and first.tensor("predictions").steps() == [0, 1, 2]
    for rank, error in enumerate(errors):
        assert everyone.tensor("train-rmse").value(2, worker=f"worker_{rank}") == error
        assert everyone.tensor("labels").value(2, worker=f"worker_{rank}")[0] == rank


def test_a_file_serves_a_model_with_named_features(folder, tmp_path):
    whole = np.round(X * 100)  # which XGBoost's parser reads exactly
    data = xgboost.DMatrix(whole, Y, feature_names=list("abcdefghij"))
    np.savetxt(path := tmp_path / "data.csv", np.c_[Y, whole], "%d", delimiter=",")
    with smd.Hook(folder, save_all=True, train_data=path, validation_data=path, **EVERY_STEP) as hook:
        booster = xgboost.train(SETTINGS, data, 2, callbacks=[hook])
    trial = create_trial(folder)
    np.testing.assert_allclose(trial.tensor("predictions").value(1), booster.predict(data), 1e-5)
    assert trial.tensor("average_shap/c").steps() == [0, 1]


def test_features_of_other_names_cost_only_the_predictions(folder):
    data, other = (xgboost.DMatrix(X[:, :2], Y, feature_names=list(names)) for names in ("ab", "ba"))
    hook = smd.Hook(folder, save_all=True, validation_data=other, **EVERY_STEP)
    with hook, pytest.warns(TrialscopeWarning, match="predictions.*feature_names mismatch"):
        xgboost.train(SETTINGS, data, 2, callbacks=[hook])
    assert create_trial(folder).tensor("trees/Gain").steps() == [0, 1]


def test_a_custom_metric_is_a_loss_only_if_it_is_named_as_one(folder):
    names = "accuracy", "f1", "r2_score", "mean_absolute_error", "my_loss", "MSE"
    with smd.Hook(folder, **EVERY_STEP) as hook:
        train(hook, rounds=1, custom_metric=lambda *_: [(name, 0.5) for name in names])
    losses = [name for name in create_trial(folder).tensor_names(collection="losses") if "train" in name]
    assert losses == ["train-MSE", "train-mean_absolute_error", "train-my_loss", "train-rmse"]


def test_without_evals_it_saves_the_importances_and_changes_nothing(folder):
    data = xgboost.DMatrix(X, Y)
    with smd.Hook(folder) as hook, pytest.warns(TrialscopeWarning, match="no metrics.*Pass evals"):
        booster = xgboost.train(SETTINGS, data, 11, callbacks=[hook])
    assert booster.save_raw() == xgboost.train(SETTINGS, data, 11).save_raw()
    gains = booster.get_score(importance_type="total_gain")
    saved = create_trial(folder).tensor("feature_importance/total_gain/f2").value(10)
    assert saved == pytest.approx(gains["f2"] / sum(gains.values()))


@pytest.mark.parametrize(
    ("settings", "options"), [({"booster": "gblinear"}, {}), (SETTINGS, {"include_regex": "no_such_name"})]
)
def test_a_hook_that_saves_nothing_says_so_during_training(folder, recwarn, settings, options):
    class Listener(xgboost.callback.TrainingCallback):
        def after_iteration(self, model, epoch, evals_log):
            self.heard = [str(each.message) for each in recwarn]

    with smd.Hook(folder, **options) as hook:
        xgboost.train(settings, xgboost.DMatrix(X, Y), 5, callbacks=[hook, listener := Listener()])
    assert sum("Nothing is being saved. Pass evals" in each for each in listener.heard) == 1


def test_a_schedule_that_never_comes_due_is_told_of(folder):
    hook = smd.Hook(folder, save_config=smd.SaveConfig(start_step=50))
    train(hook)
    with pytest.warns(TrialscopeWarning, match="no step was due"):
        hook.close()


def test_a_models_file_needs_no_hook_and_a_clone_says_that_it_saves_nothing(folder):
    with smd.Hook(folder, **EVERY_STEP) as hook:
        model = xgboost.XGBRegressor(n_estimators=2, n_jobs=1, callbacks=[hook])
        model.fit(X, Y, eval_set=[(X, Y)], verbose=False)
        with pytest.warns(TrialscopeWarning, match="a copy of the hook"):
            copy = clone(clone(model)).fit(X, Y, eval_set=[(X, Y)], verbose=False)
        for pickled in map(pickle.dumps, (model, copy)):
            assert b"trialscope" not in pickled
            assert_same_bits([pickle.loads(pickled).fit(X, Y).predict(X)], [model.predict(X)])
    assert create_trial(folder).steps() == [0, 1]
