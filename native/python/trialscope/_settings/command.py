"""The command line, and the settings that its options give."""

import itertools
import math
import os
import re
import sys
from contextlib import suppress

from trialscope import _native
from trialscope._settings import omegaconf
from trialscope._settings.config import Settings, plain_text

_MOST_ARGUMENTS, _MOST_CHARACTERS = 1000, 50_000
_OPTION = re.compile(r"--?([A-Za-z][\w.-]*)(?:=(.*))?", re.DOTALL)
_OVERRIDE = re.compile(r"\+{0,2}([A-Za-z_][\w./-]*)=(?!=*$)(.*)", re.DOTALL)  # as Hydra takes them
_OF_LAUNCHERS = ("local_rank", "node_rank", "multirun")


def arguments() -> list[str]:
    """The script and its arguments. A notebook has none, since its kernel's say nothing of the run."""
    main = sys.modules.get("__main__")
    if not getattr(sys, "argv", None) or ("ipykernel" in sys.modules and not hasattr(main, "__file__")):
        return []
    script = str(sys.argv[0])
    module = getattr(getattr(main, "__spec__", None), "name", "__main__")
    if module != "__main__" and script == getattr(main, "__file__", None):
        found = ["-m", module.removesuffix(".__main__")]
    else:  # by its name alone, which is the same in every checkout
        found = [plain_text(os.path.basename(script))]
    room = _MOST_CHARACTERS
    for given in sys.argv[1 : _MOST_ARGUMENTS + 1]:
        text = plain_text(str(given))
        if (room := room - len(text)) < 0:
            break
        found.append(text)
    rest = len(sys.argv) - len(found) + (found[0] == "-m")
    return [*found, f"<{rest} more arguments>"] if rest > 0 else found


def _typed(text: str) -> object:
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if re.fullmatch(r"-?(0|[1-9]\d{0,14})", text):
        return int(text)
    with suppress(ValueError):
        if re.fullmatch(r"-?\d*(\.\d*|\.?\d*[eE][-+]?\d+)", text) and math.isfinite(float(text)):
            return float(text)
    return text


def _value_of(name: str, texts: list[str]) -> object:
    values = [_typed(each) for each in texts]
    if _native.names_a_secret(name):  # as text, digits are masked just as they are in the command
        values = [text if text.isdigit() and len(text) > 3 else _typed(text) for text in texts]
    elif numbers := list(itertools.takewhile(lambda each: not isinstance(each, str), values)):
        values = numbers  # the rest are the script's own arguments, as in `--lr 0.1 data/`
    return values[0] if len(values) == 1 else values or True


def _of_hydra_job() -> list[str] | None:
    """Its overrides. In a multirun, the command has those of all the jobs, as in `lr=0.1,0.01`."""
    holder = getattr(sys.modules.get("hydra.core.hydra_config"), "HydraConfig", None)
    with suppress(Exception):
        if holder is not None and holder.initialized():
            return [plain_text(each) for each in omegaconf.unwrapped(holder.get().overrides.task)]
    return None


def options_in(given: list[str]) -> Settings:
    found = _options(given[2:] if given[:1] == ["-m"] else given[1:])
    if (overrides := _of_hydra_job()) is None:
        return found
    kept = {name: value for name, value in found.items() if not re.match(r"m$|hydra[./]", name)}
    return kept | _options(overrides)


def _options(given: list[str]) -> Settings:
    """Of `--lr 0.1`, `--lr=0.1`, `lr=0.1`, `--amp` and `--sizes 64 32`."""
    found: dict[str, list[str]] = {}
    name = None  # of the option that takes what follows
    for text in given:
        is_secret = name is not None and not found[name] and _native.names_a_secret(name)
        match = _OPTION.fullmatch(text) or _OVERRIDE.fullmatch(text)
        if match is not None and not (is_secret and not text.startswith("--")):
            name = match[1].replace("-", "_")
            found[name] = [] if match[2] is None else [match[2]]
            name = name if match[2] is None else None
        elif text == "--":
            name = None
        elif name is not None:
            found[name].append(text)
    return {name: _value_of(name, texts) for name, texts in found.items() if name not in _OF_LAUNCHERS}


def _abbreviates(short: str, name: str) -> bool:
    """As "lr" does "learning_rate", and "b" or "batch" does "batch_size"."""
    initials = "".join(word[:1] for word in name.split("_"))
    return short == initials or f"_{short}" in f"_{name}"


def repeats_config(option: str, value: object, config: Settings) -> bool:
    option = option.lower().replace("/", ".")
    for key, known in config.items():
        name = key.lower().replace("-", "_")
        last = name.rpartition(".")[2]
        if f"{name}.".startswith(f"{option}.") and (name == option or not isinstance(value, str)):
            return True
        if value is True and known is False and option.removeprefix("no").lstrip("_") == last:
            return True
        is_equal = str(known) == str(value) or (known == value and not isinstance(known, bool))
        if is_equal and (_abbreviates(option.rpartition(".")[2], last) or _abbreviates(last, option)):
            return True
    return False
