"""Trains a case, and asks the command line what is wrong with it."""

import json
import shutil
import subprocess
import zlib
from dataclasses import dataclass
from pathlib import Path

import torch

CLI = Path(__file__).resolve().parents[2] / "build/js/cli.js"


@dataclass
class Verdict:
    trial: Path
    expected: dict
    fired: list  # the results of the rules that fired, in the report's order
    fails: bool

    @property
    def warns(self):
        return any(result["level"] == "warning" for result in self.fired)

    def finds(self, rule):
        findings = [each for result in self.fired if result["rule"] == rule for each in result["findings"]]
        return any(self.expected.items() <= finding.items() for finding in findings)

    def leads_with(self, rule):
        return self.finds(rule) and self.fired[0]["rule"] == rule

    def __str__(self):
        lines = [f"  {result['rule']}: {result['findings'][0]['message']}" for result in self.fired]
        return "\n".join([f"{self.trial.name} {self.expected or ''}", *lines])


def judge(root, case, variant, **options):
    """A trial that is in `root` already is checked again, and not trained again."""
    trial = root / f"{case.__name__}-{variant.seed}-{'faulty' if options.get('faulty') else 'healthy'}"
    expectation = trial.with_suffix(".json")
    if not expectation.exists():
        shutil.rmtree(trial, ignore_errors=True)
        torch.set_num_threads(1)
        # Twins share a seed, but cases do not, or many healthy runs would be one run counted again.
        torch.manual_seed(zlib.crc32(f"{case.__name__} {variant.seed}".encode()))
        expectation.write_text(json.dumps(case(trial, variant, **options) or {}))
    checked = subprocess.run(["node", CLI, "check", trial, "--json"], capture_output=True, text=True)
    assert checked.stdout, checked.stderr
    fired = [result for result in json.loads(checked.stdout)["results"] if result["outcome"] == "fired"]
    return Verdict(trial, json.loads(expectation.read_text()), fired, checked.returncode != 0)
