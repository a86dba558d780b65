"""The checks, on seeds and models that they were not tuned on."""

import pytest
from cases import FAULTS, ODD
from variants import SETS
from verdicts import judge

VARIANTS = SETS["held-out"]


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("zoo")


@pytest.fixture(scope="module")
def healthy(root):
    twins = [judge(root, case, variant, faulty=False) for case in FAULTS for variant in VARIANTS]
    return twins + [judge(root, case, variant) for case in ODD for variant in VARIANTS]


@pytest.mark.parametrize("variant", VARIANTS, ids=lambda variant: variant.seed)
@pytest.mark.parametrize("case", FAULTS, ids=lambda case: case.__name__)
def test_the_right_rule_finds_the_fault(root, case, variant):
    verdict = judge(root, case, variant, faulty=True)
    assert verdict.finds(FAULTS[case]), str(verdict)


def test_no_healthy_run_fails(healthy):
    assert [str(verdict) for verdict in healthy if verdict.fails] == []


def test_at_most_one_healthy_run_in_ten_warns(healthy):
    warned = [str(verdict) for verdict in healthy if verdict.warns]
    assert 10 * len(warned) <= len(healthy), "\n".join(warned)


def test_the_sets_share_no_seed_and_no_model():
    for tuned in SETS["tuning"]:
        assert all(tuned.seed != held.seed and tuned[1:] != held[1:] for held in VARIANTS)
