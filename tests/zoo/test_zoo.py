"""The checks, on seeds and models that they were not tuned on."""

import os

import pytest
from cases import FAULTS, ODD
from variants import SETS
from verdicts import judge

VARIANTS = SETS["held-out"]


def with_variants(cases):
    """The cases take turns at the variants, unless SLOW asks for every pair."""
    return [
        (case, variant)
        for at, case in enumerate(cases)
        for variant in (VARIANTS if os.environ.get("SLOW") else [VARIANTS[at % len(VARIANTS)]])
    ]


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("zoo")


@pytest.fixture(scope="module")
def healthy(root):
    twins = [judge(root, case, variant, faulty=False) for case, variant in with_variants(FAULTS)]
    return twins + [judge(root, case, variant) for case, variant in with_variants(ODD)]


@pytest.mark.parametrize(
    ("case", "variant"), with_variants(FAULTS), ids=lambda each: getattr(each, "__name__", None) or each.seed
)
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
