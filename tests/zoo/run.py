"""Trains the zoo and prints what the checks made of it, as a Markdown table."""

import argparse
import sys
import tempfile
from pathlib import Path

from cases import FAULTS, ODD
from variants import SETS
from verdicts import judge


def share(flags):
    flags = list(flags)
    return f"{sum(flags)}/{len(flags)}"


def print_row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def print_figures(name, rule, faults, healthy):
    """`faults` has a verdict and its right rule for each faulty run."""
    print_row(
        name,
        rule,
        share(verdict.finds(right) for verdict, right in faults) if faults else "",
        share(verdict.leads_with(right) for verdict, right in faults) if faults else "",
        share(verdict.fails for verdict in healthy),
        share(verdict.warns for verdict in healthy),
    )


def report(root, variants):
    print_row("Case", "Expected rule", "Found", "Leads", "Healthy fails", "Healthy warns")
    print_row(*["---"] * 6)
    all_faults, all_healthy = [], []
    for case in [*FAULTS, *ODD]:
        rule = FAULTS.get(case)
        faults = [(judge(root, case, variant, faulty=True), rule) for variant in variants if rule]
        healthy = [judge(root, case, variant, **({"faulty": False} if rule else {})) for variant in variants]
        print_figures(case.__name__.replace("_", " "), rule or "none", faults, healthy)
        all_faults += faults
        all_healthy += healthy
    print_figures("**Total**", "", all_faults, all_healthy)
    surprises = [verdict for verdict, rule in all_faults if not verdict.leads_with(rule)]
    for verdict in surprises + [verdict for verdict in all_healthy if verdict.fired or verdict.fails]:
        print(verdict, file=sys.stderr)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", choices=SETS, nargs="?", default="held-out")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep trials here, and reuse those there")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        report(arguments.keep or Path(scratch), SETS[arguments.set])


if __name__ == "__main__":
    main()
