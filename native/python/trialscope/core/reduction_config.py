"""What is saved of a tensor."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from trialscope._typing import Self
from trialscope._values import items, truth
from trialscope.exceptions import SMDebugValueError

ALLOWED_REDUCTIONS = ["min", "max", "mean", "std", "variance", "sum", "prod"]
ALLOWED_NORMS = ["l1", "l2"]


def _chosen(names: Iterable[str] | None, allowed: list[str], setting: str) -> list[str]:
    chosen = [] if names is None else items(names)
    for name in chosen:
        if name not in allowed:
            raise SMDebugValueError(f"{setting} may have {', '.join(allowed)}, and has {name!r}.")
    return chosen


class ReductionConfig:
    """Figures to save in place of a tensor's value, or beside it. The `abs_` ones are of its magnitudes."""

    def __init__(
        self,
        reductions: Iterable[str] | None = None,
        abs_reductions: Iterable[str] | None = None,
        norms: Iterable[str] | None = None,
        abs_norms: Iterable[str] | None = None,
        save_raw_tensor: bool = False,
        save_shape: bool = False,
    ) -> None:
        self.reductions = _chosen(reductions, ALLOWED_REDUCTIONS, "reductions")
        self.abs_reductions = _chosen(abs_reductions, ALLOWED_REDUCTIONS, "abs_reductions")
        self.norms = _chosen(norms, ALLOWED_NORMS, "norms")
        self.abs_norms = _chosen(abs_norms, ALLOWED_NORMS, "abs_norms")
        self.save_raw_tensor = truth(save_raw_tensor, "save_raw_tensor")
        self.save_shape = truth(save_shape, "save_shape")

    def to_json_dict(self) -> dict[str, Any]:
        forms = {
            "{}": self.reductions,
            "{}_norm": self.norms,
            "abs_{}": self.abs_reductions,
            "abs_{}_norm": self.abs_norms,
        }
        listed = ",".join(form.format(name) for form, names in forms.items() for name in names)
        return {"save_raw_tensor": self.save_raw_tensor, "reductions": listed, "save_shape": self.save_shape}

    def to_json(self) -> str:
        return json.dumps(self.to_json_dict())

    @classmethod
    def from_dict(cls, params: Mapping[str, Any] | None) -> Self | None:
        """Its "reductions" mixes all four kinds, as in "min,abs_max,l1_norm,abs_l2_norm"."""
        if params is None:
            return None
        config = cls(
            save_raw_tensor=params.get("save_raw_tensor", False), save_shape=params.get("save_shape", False)
        )
        for typed in items(params.get("reductions") or ""):
            word = str(typed).strip().lower()
            is_absolute, name = word.startswith("abs_"), word.removeprefix("abs_")
            if name.removesuffix("_norm") in ALLOWED_NORMS:
                (config.abs_norms if is_absolute else config.norms).append(name.removesuffix("_norm"))
            elif name in ALLOWED_REDUCTIONS:
                (config.abs_reductions if is_absolute else config.reductions).append(name)
            else:
                known = ", ".join(ALLOWED_REDUCTIONS + [f"{norm}_norm" for norm in ALLOWED_NORMS])
                raise SMDebugValueError(
                    f"reductions may have {known}, each also after abs_, and has {typed!r}."
                )
        return config

    @classmethod
    def from_json(cls, json_str: str) -> Self | None:
        return cls.from_dict(json.loads(json_str))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ReductionConfig) and vars(self) == vars(other)

    def __repr__(self) -> str:
        return f"ReductionConfig({', '.join(f'{name}={value}' for name, value in vars(self).items())})"
