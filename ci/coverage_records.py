"""Reads generated Verilog, and the records that instrumented models write of it.

sim/src/model/coverage.h gives the format of a record.
"""

from __future__ import annotations

import pathlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

MODULE = re.compile(r"^module (\w+)\(.*?^endmodule\b", re.M | re.S)


class CoverageError(Exception):
    """No true figure can be given."""


class Point(NamedTuple):
    """One of Verilator's coverage points."""

    row: int  # Lines below the start of its module.
    column: int
    kind: str  # block, if, elsif, else or case.


@dataclass
class Module:
    """One instance of a block, as each has a module of its own."""

    name: str
    line: int
    # Its source without its name, which also starts the names of its children's modules.
    text: str
    points: set[Point] = field(default_factory=set)
    reached: set[Point] = field(default_factory=set)

    def children(self) -> list[str]:
        return re.findall(r"^ +@_\w+ (\w+)\($", self.text, re.M)

    def ports(self) -> list[str]:
        return re.findall(r"\w+", self.text[self.text.index("(") : self.text.index(")")])


def modules(verilog: str) -> list[Module]:
    """Each module of a design, in order."""
    found, line, position = [], 1, 0
    for match in MODULE.finditer(verilog):
        line += verilog.count("\n", position, match.start())
        position, name = match.start(), match[1]
        text = "module @" + match[0].removeprefix(f"module {name}")
        text = re.sub(rf"^( +){name}(_\w+ \w+\()$", r"\1@\2", text, flags=re.M)
        found.append(Module(name, line, text))
    return found


def read(folder: pathlib.Path) -> dict[str, list[Module]]:
    """The modules of each design that has a record in `folder`, by the design's Verilog."""
    designs: dict[str, list[Module]] = {}
    for path in sorted(folder.glob("*.record")):
        verilog, mark, notes = path.read_text().partition("\n//point ")
        if not mark:  # A design of nothing but `assign` has no points.
            continue
        if verilog not in designs:
            designs[verilog] = modules(verilog)
        try:
            note(designs[verilog], mark + notes)
        except (LookupError, ValueError) as error:
            raise CoverageError(f"{path} is damaged ({error}); delete it") from error
    return designs


def note(design: list[Module], notes: str) -> None:
    """Adds the points of one record to `design`."""
    owners = dict(lines(design))
    points: list[tuple[Module, Point]] = []
    if not notes.endswith("\n"):
        raise ValueError("its last line is cut short")
    for entry in notes.strip().split("\n"):
        match entry.split():
            case ["//point", line, column, kind]:
                module = owners[int(line)]
                point = Point(int(line) - module.line, int(column), kind)
                module.points.add(point)
                points.append((module, point))
            case ["//reached", *indices]:
                for module, point in (points[int(index)] for index in indices):
                    module.reached.add(point)
            case _:
                raise ValueError(f"it has the line {entry!r}")


def lines(design: list[Module]) -> Iterator[tuple[int, Module]]:
    for module in design:
        for row in range(module.text.count("\n") + 1):
            yield module.line + row, module
