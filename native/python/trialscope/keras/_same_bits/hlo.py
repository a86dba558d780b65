"""Compares two programs as XLA has compiled them, by their text."""

import re

from trialscope.keras._same_bits import is_computed_alike

_HEAD = re.compile(r"(ENTRY )?%([\w.\-]+) .*\{")
_INSTRUCTION = re.compile(r"\s+(ROOT )?%([\w.\-]+) = (.*)")
_REFERENCE = re.compile(r"%([\w.\-]+)")
_COPY = re.compile(r"(\S+) copy\(%([\w.\-]+)\)")
_REMARK = re.compile(r', (?:metadata|control-predecessors)=\{(?:[^"{}]|"(?:\\.|[^"\\])*")*\}|/\*index=\d+\*/')

_Node = tuple[str, str]  # a computation, and one of its instructions or else ""


def _is_plain_copy(text: str, instructions: dict[str, str]) -> bool:
    """One that keeps the layout too."""
    copy = _COPY.fullmatch(text)
    return copy is not None and instructions[copy[2]].partition(" ")[0] == copy[1]


class _Module:
    def __init__(self, text: str) -> None:
        self._instructions: dict[str, dict[str, str]] = {}
        self._roots: dict[str, _Node] = {}
        for line in text.splitlines():
            if head := _HEAD.fullmatch(line):
                computation = head[2]
                self._instructions[computation] = {}
                if head[1]:
                    self._entry = computation
            elif instruction := _INSTRUCTION.fullmatch(line):
                self._instructions[computation][instruction[2]] = _REMARK.sub("", instruction[3])
                if instruction[1]:
                    self._roots[computation] = computation, instruction[2]

    def results(self) -> list[_Node]:
        root = self._roots[self._entry]
        operation, inputs = self.describe(root)
        return inputs if ") tuple(" in operation else [root]

    def describe(self, node: _Node) -> tuple[str, list[_Node]]:
        computation, name = node
        own = self._instructions[computation]
        if not name:  # within a fusion, it also matters which values are shared
            count = sum(not _is_plain_copy(text, own) for text in own.values())
            return f"{count} instructions", [self._roots[computation]]
        references = _REFERENCE.findall(text := own[name])
        if _is_plain_copy(text, own):
            return self.describe((computation, references[0]))
        inputs = [(computation, each) if each in own else (each, "") for each in references]
        return _REFERENCE.sub("%", text), inputs


def begins_with(longer: str, program: str) -> bool:
    """Whether the first results of `longer` come from the very kernels that make those of `program`."""
    first, second = _Module(program), _Module(longer)
    results, others = first.results(), second.results()
    pairs = zip(results, others, strict=False)
    return len(others) >= len(results) and is_computed_alike(pairs, first.describe, second.describe)
