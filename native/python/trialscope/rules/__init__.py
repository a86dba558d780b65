"""smdebug's `Rule` and `invoke_rule`, and each built-in rule under its name, as `VanishingGradient` is."""

from trialscope.rules._built_in import BuiltInRule, built_in_rules
from trialscope.rules.req_tensors import RequiredTensors
from trialscope.rules.rule import Rule
from trialscope.rules.rule_invoker import invoke_rule

__all__ = ["BuiltInRule", "RequiredTensors", "Rule", "invoke_rule"]


def __getattr__(name: str) -> type[BuiltInRule]:
    if name not in built_in_rules():
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return built_in_rules()[name]


def __dir__() -> list[str]:
    return [*__all__, *built_in_rules()]
