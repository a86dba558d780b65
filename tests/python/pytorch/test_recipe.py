"""The recipe in docs/guides/checking.md, run as it is written."""

import os
import re
from xml.etree import ElementTree

import preloaded
import pytest
from support import BUILD, ROOT, run

BLOCKS = re.findall(r"(?ms)^```(\w+)\n(.*?)^```", (ROOT / "docs/guides/checking.md").read_text())

TRAINING = """
import os, sys, torch, trialscope
torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(4, 16), torch.nn.ReLU(), torch.nn.Linear(16, 2))
optimizer = torch.optim.SGD(model.parameters(), lr=float(os.environ.get("RATE", 0.1)))
with trialscope.watch(model, sys.argv[1], optimizer=optimizer) as run:
    for step in range(int(os.environ.get("STEPS", 120))):
        x = torch.randn(32, 4)
        loss = torch.nn.functional.cross_entropy(model(x), (x[:, 0] > 0).long())
        optimizer.zero_grad(), loss.backward(), optimizer.step(), run.log(loss=loss)
    x = torch.randn(200, 4)
    run.log(accuracy=(model.eval()(x).argmax(1) == (x[:, 0] > 0)).float().mean())
"""


def block(language, word):
    (found,) = [text for kind, text in BLOCKS if kind == language and word in text]
    return found


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    for name, target in {"bin/trialscope": BUILD / "js/cli.js", "node_modules/trialscope": ROOT}.items():
        (folder / name).parent.mkdir()
        (folder / name).symlink_to(target)
    preloaded.put_python_in(folder / "bin")
    (folder / "train.py").write_text(TRAINING)
    shell(folder, block("sh", "train.py ci/baseline"))
    (folder / "ci/checks.json").write_text(block("json", "baseline"))
    return folder


def shell(folder, script, **options):
    path = os.pathsep.join([str(folder / "bin"), os.environ["PATH"]])
    return run("sh", "-ec", f"rm -rf runs reports\n{script}", cwd=folder, PATH=path, **options).stdout


def failures(folder):
    cases = ElementTree.parse(folder / "reports/checks.xml").iter("testcase")
    return [case.get("name") for case in cases if case.find("failure") is not None]


def test_the_same_training_passes(project):
    shell(project, block("sh", "--follow"))
    assert failures(project) == []
    (project / "run.test.mjs").write_text(block("js", "node:test"))
    assert "pass 1" in run("node", "--test", "run.test.mjs", cwd=project).stdout
    (project / "rule.mjs").write_text(block("js", "export default"))
    checked = run(BUILD / "js/cli.js", "check", "runs/ci", "--rule", "rule.mjs", cwd=project)
    assert "Passed: AccuracyReached" in checked.stdout


def test_a_changed_training_fails_and_is_ended(project):
    told = shell(project, block("sh", "--follow"), status=1, RATE=0.2, STEPS=10**9)
    assert "optimizer/lr parts from the baseline at TRAIN step 0" in told
    assert "RunDrift" in failures(project)
