"""Prints the Python package's public names, from its source, so that no framework is needed."""

import sys

import griffe

MADE_BY_US = ("Run", "Observation")  # whose constructors are not for users
STARS = {griffe.ParameterKind.var_positional: "*", griffe.ParameterKind.var_keyword: "**"}


def signature(function):
    parts = []
    for each in function.parameters:
        if each.kind is griffe.ParameterKind.keyword_only and not any(part.startswith("*") for part in parts):
            parts.append("*")
        is_optional = each.default is not None and each.kind not in STARS
        parts.append(STARS.get(each.kind, "") + each.name + "=" * is_optional)
    return f"({', '.join(part for part in parts if part not in ('self', 'cls'))})"


def is_private(path):
    return any(part.startswith("_") for part in path.split("."))


def describe(path, thing):
    """What has a public home of its own is listed there."""
    thing = thing.final_target if thing.is_alias else thing
    if thing.path != path and not is_private(thing.path):
        yield f"{path} = {thing.path}"
    elif thing.is_class:
        made_by = thing.all_members.get("__init__")
        is_ours = (
            made_by is not None
            and thing.name not in MADE_BY_US
            and (not made_by.is_alias or is_private(made_by.target_path.rpartition(".")[0]))
        )
        bases = [base.path for base in thing.resolved_bases if not is_private(base.path)]
        yield path + (signature(made_by) if is_ours else "") + "".join(f" < {base}" for base in bases)
        for name, member in thing.all_members.items():
            owner = (member.final_target if member.is_alias else member).parent
            if not name.startswith("_") and name != "args" and (owner is thing or is_private(owner.path)):
                yield f"{path}.{name}" + (signature(member) if member.is_function else "")
    else:
        yield path + (signature(thing) if thing.is_function else "")


def names_in(module):
    for name, member in module.members.items():
        if not member.is_alias and member.is_module:
            yield from () if name.startswith("_") else names_in(member)
        elif (
            name in module.exports
            if module.exports is not None
            else not (member.is_alias or name.startswith("_"))
        ):
            yield from describe(f"{module.path}.{name}", member)


print(*names_in(griffe.load("trialscope", search_paths=sys.argv[1:], allow_inspection=False)), sep="\n")
