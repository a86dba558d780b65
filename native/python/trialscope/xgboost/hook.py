"""smdebug's XGBoost hook."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, Literal

import numpy as np
import xgboost

from trialscope._paths import PathLike
from trialscope._recorder.labels import MODEL, Label
from trialscope._recorder.workers import Worker
from trialscope.core import collection_manager, singleton_utils
from trialscope.core._array_hook import ArrayFramework, ArrayHook
from trialscope.core.collection import CollectionKeys as Keys
from trialscope.core.reduction_config import ReductionConfig
from trialscope.core.save_config import AnySaveConfig
from trialscope.xgboost._data import Data, as_matrix, cause_of
from trialscope.xgboost._trees import COLUMNS, last_trees

_IMPORTANCES = ("weight", "gain", "cover", "total_gain", "total_cover")
# XGBoost's own that should fall, and the usual names of a custom one. Any other may well rise.
_FALLING_METRIC = re.compile(
    r"loss|err(or)?(?![a-z])|nloglik|deviance|(?<![a-z])(r?msl?e|s?map?e|mphe|quantile|expectile)(?![a-z])",
    re.IGNORECASE,
)
_BUILT_IN = (
    Keys.DEFAULT,
    Keys.ALL,
    Keys.METRICS,
    Keys.LOSSES,
    Keys.HYPERPARAMETERS,
    Keys.PREDICTIONS,
    Keys.LABELS,
    Keys.FEATURE_IMPORTANCE,
    Keys.AVERAGE_SHAP,
    Keys.FULL_SHAP,
    Keys.TREES,
)


class CollectionManager(collection_manager.CollectionManager):
    _built_in_patterns = dict.fromkeys(_BUILT_IN, ())


class _XGBoost(ArrayFramework):
    always_saved = (Keys.METRICS,)

    def new_collections(self) -> CollectionManager:
        return CollectionManager()

    def worker(self) -> Worker:
        return Worker(xgboost.collective.get_rank(), xgboost.collective.get_world_size())


def _storable(setting: object) -> object:
    return setting if isinstance(setting, int | float | str | np.number) else str(setting)


class Hook(ArrayHook, xgboost.callback.TrainingCallback):
    """A callback, for which each boosting round is a step."""

    _framework_type = _XGBoost
    _default_schedule: ClassVar = {"save_interval": 10}
    _how_to_save = (
        "Pass evals or eval_set to have the metrics, or choose what to save with include_collections."
    )

    def __init__(
        self,
        out_dir: PathLike | None = None,
        export_tensorboard: bool = False,
        tensorboard_dir: PathLike | None = None,
        dry_run: bool = False,
        reduction_config: ReductionConfig | None = None,
        save_config: AnySaveConfig | None = None,
        include_regex: str | Iterable[str] | None = None,
        include_collections: str | Iterable[str] | None = None,
        save_all: bool = False,
        include_workers: Literal["one", "all"] = "one",
        hyperparameters: Mapping[str, object] | None = None,
        train_data: Data = None,
        validation_data: Data = None,
        **options: Any,
    ) -> None:
        """Beside the arguments of every hook it takes these, which may also be set later as attributes.

        Args:
            hyperparameters: What to save in the collection of that name.
            train_data: For SHAP values: a DMatrix, a path, or a path and "csv" or "libsvm".
            validation_data: Likewise, for predictions and labels.
        """
        self.hyperparameters = hyperparameters
        self.train_data = train_data
        self.validation_data = validation_data
        self._load_data()
        self._is_copy = False
        super().__init__(
            out_dir,
            export_tensorboard,
            tensorboard_dir,
            dry_run,
            reduction_config,
            save_config,
            include_regex,
            include_collections,
            save_all,
            include_workers,
            **options,
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """A scikit-learn model keeps its callbacks, and its file must load without trialscope."""
        return xgboost.callback.TrainingCallback, ()

    def __deepcopy__(self, memo: object) -> "Hook":
        """A copy records nothing, and says so if it is trained with."""
        copy = Hook(self.out_dir, dry_run=True)
        copy._is_copy = self._is_copy or self._recording.is_on
        return copy

    def before_training(self, model: Any) -> Any:
        if self._is_copy:
            self._recording.warn_once(
                "This is a copy of the hook, as scikit-learn's clone makes, and it saves nothing. "
                "Give each model that is to be recorded a hook of its own."
            )
        self._load_data()  # on every worker, since they agree on a matrix's width together
        if self._framework.worker() != self._worker:
            self._recording.warn_once(
                "This hook was made before the workers were joined, so it takes itself for the only one. "
                "Make it inside the CommunicatorContext."
            )
        return model

    def after_iteration(
        self, model: Any, epoch: int, evals_log: xgboost.callback.TrainingCallback.EvalsLog
    ) -> bool:
        self._recording.guard(self._record)(model, evals_log)
        return False

    def after_training(self, model: Any) -> Any:
        self._recording.guard(self._pause)()
        return model

    def _load_data(self) -> None:
        self.train_data = self._train = as_matrix(self.train_data, "train_data")
        self.validation_data = self._validation = as_matrix(self.validation_data, "validation_data")

    def _record(self, model: object, evals_log: xgboost.callback.TrainingCallback.EvalsLog) -> None:
        if self._schedule is None and not evals_log and self.include_collections == [Keys.METRICS]:
            self._fall_back_on_importances(model)
        self._begin_step()
        if self._is_saving:
            self._save_metrics(evals_log)
            self._save_hyperparameters()
            if isinstance(model, xgboost.Booster):  # in xgboost.cv it is not, and there is one for each fold
                self._save_from(model)
        self._save_custom_tensors()
        self._publish_if_faulty()

    def _fall_back_on_importances(self, model: object) -> None:
        """XGBoost computes no metric without evals, and gives a callback no data with which to."""
        if isinstance(model, xgboost.Booster) and _has_trees(model):
            self.include_collections.append(Keys.FEATURE_IMPORTANCE)
            self._recording.warn_once(
                "There are no metrics to save, so the features' importances are saved instead. "
                "Pass evals or eval_set to have the loss."
            )

    def _save_from(self, model: xgboost.Booster) -> None:
        parts = {
            "predictions": self._save_predictions,
            "importances": self._save_importances,
            "trees": self._save_trees,
            "SHAP values": self._save_shap,
        }
        for name, save in parts.items():
            try:
                save(model)
            except ValueError as error:  # as XGBoostError is, and a mismatch of features' names
                self._recording.warn_once(f"XGBoost cannot give this model's {name} ({cause_of(error)}).")

    def _can_have(self, collection: str, names: Iterable[str], has_need: bool, need: str) -> bool:
        """Whether it is due and possible. Only a collection that was asked for by name is worth a warning."""
        if not has_need and collection in self.include_collections:
            self._recording.warn_once(f'The collection "{collection}" is not saved, since it needs {need}.')
        return has_need and self._may_want(collection, names)

    def _save_metrics(self, evals_log: xgboost.callback.TrainingCallback.EvalsLog) -> None:
        for data, metrics in evals_log.items():
            for metric, history in metrics.items():
                name, is_loss = f"{data}-{metric}", bool(_FALLING_METRIC.search(metric))
                if is_loss:
                    self.get_collection(Keys.LOSSES).add_tensor_name(name)
                latest = (
                    history[-1][0] if isinstance(history[-1], tuple) else history[-1]
                )  # cv has a deviation too
                self._put(Label(name, "loss" if is_loss else "metric", Keys.METRICS), latest)

    def _save_hyperparameters(self) -> None:
        settings = {f"hyperparameters/{name}": value for name, value in (self.hyperparameters or {}).items()}
        if self._can_have(
            Keys.HYPERPARAMETERS, list(settings), bool(settings), "the argument hyperparameters"
        ):
            for name, value in settings.items():
                self._put(Label(name, "", Keys.HYPERPARAMETERS), _storable(value))

    def _save_predictions(self, model: xgboost.Booster) -> None:
        data = self._validation
        if self._can_have(Keys.LABELS, ["labels"], data is not None, "validation_data") and data:
            self._put(Label("labels", "input", Keys.LABELS, op=MODEL), data.get_label())
        if self._can_have(Keys.PREDICTIONS, ["predictions"], data is not None, "validation_data") and data:
            self._put(Label("predictions", "activation", Keys.PREDICTIONS, op=MODEL), _predict(model, data))

    def _save_importances(self, model: xgboost.Booster) -> None:
        names = (
            f"feature_importance/{kind}/{feature}" for kind in _IMPORTANCES for feature in _features(model)
        )
        if self._can_have(Keys.FEATURE_IMPORTANCE, names, _has_trees(model), "a booster with trees"):
            for kind in _IMPORTANCES:
                scores = {
                    feature: np.sum(score) for feature, score in model.get_score(importance_type=kind).items()
                }
                total = sum(scores.values()) or 1
                for feature, score in scores.items():
                    self._put(
                        Label(f"feature_importance/{kind}/{feature}", "", Keys.FEATURE_IMPORTANCE),
                        score / total,
                    )

    def _save_trees(self, model: xgboost.Booster) -> None:
        if self._can_have(
            Keys.TREES, [f"trees/{name}" for name in COLUMNS], _has_trees(model), "a booster with trees"
        ):
            for name, column in last_trees(model).items():
                self._put(Label(f"trees/{name}", "", Keys.TREES), column)

    def _save_shap(self, model: xgboost.Booster) -> None:
        features, data = [*_features(model), "bias"], self._train
        wanted = [
            kind
            for kind in (Keys.FULL_SHAP, Keys.AVERAGE_SHAP)
            if self._can_have(
                kind, (f"{kind}/{feature}" for feature in features), data is not None, "train_data"
            )
        ]
        if wanted and data:
            full = _predict(model, data, pred_contribs=True)
            means = full.mean(axis=tuple(range(full.ndim - 1)))
            for kind in wanted:
                for feature, mean in zip(features, means, strict=True):
                    # As in smdebug, the bias is in neither collection, and each name has the whole matrix.
                    label = Label(f"{kind}/{feature}", "", None if feature == "bias" else kind)
                    self._put(label, full if kind == Keys.FULL_SHAP else mean)


def _predict(model: xgboost.Booster, data: xgboost.DMatrix, pred_contribs: bool = False) -> Any:
    """A file's columns have no names, so they go by their order."""
    return model.predict(data, pred_contribs=pred_contribs, validate_features=data.feature_names is not None)


def _has_trees(model: xgboost.Booster) -> bool:
    return bool(json.loads(model.save_config())["learner"]["gradient_booster"]["name"] != "gblinear")


def _features(model: xgboost.Booster) -> list[str]:
    return list(model.feature_names or (f"f{number}" for number in range(model.num_features())))


get_hook = singleton_utils.hook_getter(Hook, creates=True)
