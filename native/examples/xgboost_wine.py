"""Records an XGBoost classifier's metrics, importances, labels and predictions.

python xgboost_wine.py runs/wine && trialscope view runs/wine
"""

import sys

import xgboost
from sklearn.datasets import load_wine
from sklearn.model_selection import train_test_split

import trialscope.xgboost as smd


def main(folder):
    wine = load_wine()
    x, held_x, y, held_y = train_test_split(wine.data, wine.target, test_size=0.4, random_state=1)
    train = xgboost.DMatrix(x, y, feature_names=wine.feature_names)
    validation = xgboost.DMatrix(held_x, held_y, feature_names=wine.feature_names)
    settings = {"objective": "multi:softprob", "num_class": 3, "max_depth": 2, "eta": 0.1, "subsample": 0.7}
    with smd.Hook(
        folder,
        save_config=smd.SaveConfig(save_interval=1),
        include_collections=[
            "feature_importance",
            "average_shap",
            "labels",
            "predictions",
            "hyperparameters",
        ],
        hyperparameters=settings,
        train_data=train,
        validation_data=validation,
    ) as hook:
        evals = [(train, "train"), (validation, "validation")]
        xgboost.train(settings, train, 30, evals=evals, callbacks=[hook], verbose_eval=10)


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "runs/xgboost")
