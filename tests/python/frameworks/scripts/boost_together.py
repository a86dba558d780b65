"""One of two XGBoost workers. It prints its last error."""

import json
import sys

import numpy as np
import xgboost

import trialscope.xgboost as smd

with xgboost.collective.CommunicatorContext(**json.loads(sys.argv[2])):
    rows = np.arange(xgboost.collective.get_rank(), 40, 2)
    data, history = xgboost.DMatrix(np.c_[rows, rows % 3], rows), {}
    options = {"save_config": smd.SaveConfig(save_interval=1), "train_data": data, "validation_data": data}
    hooks = [
        smd.Hook(f"{sys.argv[1]}/{each}", save_all=True, include_workers=each, on_error="raise", **options)
        for each in ("one", "all")
    ]
    xgboost.train({}, data, 3, evals=[(data, "train")], evals_result=history, callbacks=hooks)
print(history["train"]["rmse"][-1])
