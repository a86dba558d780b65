"""Trains a case under one tool, and reads what that tool blamed."""

import contextlib
import io
import re
import tempfile
import traceback
import warnings
from dataclasses import dataclass, field

import torch

import trialscope


@dataclass
class Blame:
    """What a tool said once it had noticed something. It may name neither an op nor a line."""

    op: str | None = None
    line: int | None = None  # in the case's file
    is_batch: bool = False


@dataclass
class Outcome:
    printed: str = ""
    warned: list[str] = field(default_factory=list)
    error: Exception | None = None  # that ended the training
    state: dict = field(default_factory=dict)  # at the end, as bytes
    finding: dict | None = None  # trialscope's
    folder: str = ""  # where its trial was
    read: object = None  # from that
    blame: Blame | None = None  # None if the tool was silent


def _bytes(tensor):
    return tensor.detach().reshape(-1).view(torch.uint8).numpy().tobytes()


def _train(case, attach):
    outcome, models, terminal = Outcome(), [], io.StringIO()

    def tool(model, optimizer):
        models.append(model)
        return attach(model, optimizer)

    train = case.train  # its imports may draw random numbers
    torch.manual_seed(0)
    with (
        contextlib.redirect_stdout(terminal),
        contextlib.redirect_stderr(terminal),
        warnings.catch_warnings(record=True) as caught,
    ):
        warnings.simplefilter("always")
        try:
            train(tool)
        except (RuntimeError, ValueError) as error:  # as the peers stop a run, and as some blow-ups end
            outcome.error = error
    outcome.printed, outcome.warned = terminal.getvalue(), [str(each.message) for each in caught]
    [model] = models
    tensors = dict(model.named_parameters()) | dict(model.named_buffers())
    outcome.state = {name: _bytes(each) for name, each in tensors.items()}
    outcome.state["random state"] = _bytes(torch.get_rng_state())
    return outcome


def with_nothing(case):
    return _train(case, lambda model, optimizer: contextlib.nullcontext())


def with_trialscope(case, read=lambda trial: None, **options):
    with tempfile.TemporaryDirectory() as folder:
        outcome = _train(
            case, lambda model, optimizer: trialscope.watch(model, folder, optimizer=optimizer, **options)
        )
        trial = trialscope.create_trial(folder)
        [result] = trial.check(["FirstNonFinite"])["results"]
        outcome.folder, outcome.read = folder, read(trial)
    if result["findings"]:
        outcome.finding = finding = result["findings"][0]
        op, source = finding.get("op"), finding.get("source")
        outcome.blame = Blame(op, is_batch=op is None and finding.get("pass") == "input")
        if op is not None and source is not None:
            outcome.blame.line = source["line"] if case.path.match(source["file"]) else 0
    return outcome


def with_detect_anomaly(case):
    outcome = _train(case, lambda model, optimizer: torch.autograd.detect_anomaly())
    if node := re.search(r"Function '(?:Native)?(\w+?)Backward\w*' returned nan", str(outcome.error)):
        forward = next((each for each in outcome.warned if "Traceback of forward call" in each), "")
        lines = re.findall(rf'File "{re.escape(str(case.path))}", line (\d+)', forward)
        op = re.sub(r"(?<=.)(?=[A-Z])", "_", node[1]).lower()
        outcome.blame = Blame(op, int(lines[-1]) if lines else None)
    return outcome


def with_debug_underflow_overflow(case):
    from transformers.debug_utils import DebugUnderflowOverflow  # slow to import

    outcome = _train(case, lambda model, optimizer: contextlib.nullcontext(DebugUnderflowOverflow(model)))
    if "inf/nan detected" not in str(outcome.error):
        return outcome
    frames = list(traceback.walk_tb(outcome.error.__traceback__))
    hook = frames[-1][0].f_locals
    module, spoiled = hook["module"], re.findall(r"^(\S+) has (?:nans|infs)$", outcome.printed, re.MULTILINE)
    if not spoiled[0].startswith("output"):  # the module was only handed the value
        since_start = outcome.printed.rpartition("Starting batch")[2]
        is_first_call = len(re.findall(r"^ {18}\S* \w+$", since_start, re.MULTILINE)) == 1
        outcome.blame = Blame(is_batch=is_first_call and spoiled[0].startswith("input"))
    elif type(module).__module__.startswith("torch.nn"):
        line = [number for frame, number in frames if frame.f_code.co_filename == str(case.path)][-1]
        outcome.blame = Blame(type(module).__name__, line)
    else:  # somewhere in a module of many ops
        outcome.blame = Blame()
    return outcome


TOOLS = {
    "trialscope": with_trialscope,
    "detect_anomaly": with_detect_anomaly,
    "DebugUnderflowOverflow": with_debug_underflow_overflow,
}
