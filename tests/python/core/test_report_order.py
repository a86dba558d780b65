"""A rule's jobs end as their data comes. Its report must go by the order of the tensors."""

import os

import numpy as np
import pytest

from trialscope import _native
from trialscope._recorder.labels import Label
from trialscope.trials import create_trial


@pytest.mark.parametrize(("first", "advice"), [("slow", "Raise the"), ("quick", "Lower the")])
def test_the_advice_is_for_the_first_tensor_however_long_it_takes_to_read(tmp_path, first, advice):
    writer = _native.Writer(os.fsencode(tmp_path), "worker_0", 1, False)
    for step in range(40):
        tensors = {
            "slow": [(Label("slow", "weight", "weights"), np.full(4, 1 + 1e-12 * step))],
            "quick": [
                (Label("quick", "weight", "weights"), _native.measure(np.ones(4))),
                (Label("ratio", "update_ratio", "update_ratios", of="quick"), _native.measure_number(1e3)),
            ],
        }
        writer.write_step(step, 1, step, 1.0, tensors[first] + tensors["slow"] + tensors["quick"], 0)
    writer.finish()
    (result,) = create_trial(tmp_path).check(["WeightUpdateRatio"])["results"]
    assert {finding["tensor"] for finding in result["findings"]} == {"slow", "quick"}
    assert result["advice"].startswith(advice)
