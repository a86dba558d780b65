"""TensorBoard logs through create_trial. tests/integration/logs compares them with TensorBoard's loader."""

import shutil
from pathlib import Path

from trialscope import modes
from trialscope.trials import create_trial

FIXTURES = Path(__file__).parents[2] / "fixtures/logs"


def test_a_table_has_each_mode_of_a_step():
    table = create_trial(FIXTURES / "keras.tar.gz").to_pandas(regex="^epoch_loss$")
    assert table[["step", "mode"]].values.tolist() == [
        [step, mode] for step in range(6) for mode in ("TRAIN", "EVAL")
    ]


def test_a_log_that_grows_is_followed(tmp_path):
    shutil.unpack_archive(FIXTURES / "keras.tar.gz", tmp_path)
    (tmp_path / "keras/validation").rename(tmp_path / "later")
    trial = create_trial(tmp_path / "keras")
    assert trial.modes() == [modes.TRAIN]
    (tmp_path / "later").rename(tmp_path / "keras/validation")
    assert trial.tensor("epoch_loss").steps(modes.EVAL) == list(range(6))
