#!/usr/bin/env python3
"""Merges the records of instrumented models, and reports which points of the cards' Verilog no
test has reached. docs/coverage.md gives the method."""

from __future__ import annotations

import argparse
import pathlib
import re
import sys
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import coverage_blocks
import coverage_records
from coverage_blocks import Block
from coverage_records import CoverageError, Module, Point

REQUIRED_PERCENT = 95
SOURCES = pathlib.Path(__file__).parents[1] / "hw" / "src"

# A line on which Verilator must have put a point.
DECISION = re.compile(r" *(always|initial|if|else if)\b| *[\w']+:$")
RESET = re.compile(r"\bif \(\w*reset\)")
OUTCOMES = {"block": "run", "case": "chosen", "if": "true", "elsif": "true", "else": "false"}
WIDEST = 160


@dataclass
class Finding:
    """A point of one module, which stands for all that have the same text."""

    block: Block
    card: pathlib.Path
    module: Module
    rows: list[str]
    point: Point
    reached: bool
    reached_in_card: bool

    @property
    def folder(self) -> str:
        return self.block.path.parts[0].removesuffix(".rs")

    @property
    def is_branch(self) -> bool:
        """Any run enters every process, and takes both sides of every test of a reset."""
        return self.point.kind != "block" and not RESET.search(self.rows[self.point.row])

    def context(self) -> tuple[str, ...]:
        """Its line, below the conditions that surround it."""
        found: list[str] = []
        depth = sys.maxsize
        for row in reversed(self.rows[: self.point.row + 1]):
            text = row.strip()
            if text and text != "begin" and row.index(text) < depth:
                depth = row.index(text)
                found.insert(0, text.removesuffix(" begin"))
        *outer, own = found
        return *(it for it in outer if not it.startswith(("module", "always"))), own

    def assigned(self) -> list[str]:
        """The signals that the statement on its line assigns."""
        first, *rest = self.rows[self.point.row :]
        indent = first[: len(first) - len(first.lstrip())]
        body = [first]
        for row in rest:
            if not row.startswith((indent + " ", indent + "end", indent + "else")):
                break
            body.append(row)
        return re.findall(r"^ *(\w+)(?:\[.*?\])? <?= ", "\n".join(body), re.M)


def merge(
    cards: dict[pathlib.Path, list[Module]], designs: list[list[Module]], blocks: list[Block]
) -> list[Finding]:
    """The points of `cards`, with what `designs` have reached in modules of the same text."""
    anywhere, in_cards = reached(designs), reached(list(cards.values()))
    findings, seen = [], set()
    for card, design in cards.items():
        owners = coverage_blocks.identify(design, blocks)
        for module in design:
            if module.text in seen:
                continue
            seen.add(module.text)
            rows = module.text.split("\n")
            check_instrumented(card, module, rows)
            for it in sorted(module.points):
                hits = it in anywhere[module.text], it in in_cards[module.text]
                findings.append(Finding(owners[module.name], card, module, rows, it, *hits))
    return findings


def reached(designs: list[list[Module]]) -> dict[str, set[Point]]:
    found: dict[str, set[Point]] = defaultdict(set)
    for design in designs:
        for module in design:
            found[module.text] |= module.reached
    return found


def check_instrumented(card: pathlib.Path, module: Module, rows: list[str]) -> None:
    """Nothing may be left out of the total, be it by a comment or by Verilator."""
    measured = {it.row for it in module.points}
    for place, row in enumerate(rows):
        if DECISION.match(row) and place not in measured:
            raise CoverageError(f"{card}:{module.line + place} has no coverage point")


def print_missed(findings: list[Finding]) -> None:
    """The emitter copies a condition into the process of each signal that it guards, so the copies
    are listed together."""
    groups = defaultdict(list)
    for it in findings:
        if not it.reached:
            groups[it.block.path, it.block.name, it.context(), OUTCOMES[it.point.kind]].append(it)
    for (path, name, context, outcome), copies in sorted(groups.items(), key=lambda it: it[0][:2]):
        print(f"{path}: {name}: never {outcome}")
        for depth, text in enumerate(context):
            print("    " + "  " * depth + shortened(text))
        if signals := sorted({signal for it in copies for signal in it.assigned()}):
            print("  assigns " + shortened(", ".join(signals)))
        places = defaultdict(list)
        for it in copies:
            places[it.module.name, it.card.name].append(str(it.module.line + it.point.row))
        for (module, card), lines in places.items():
            print(f"  in {module}, {card}:{','.join(lines)}")
        print()


def shortened(text: str) -> str:
    return text if len(text) <= WIDEST else text[: WIDEST - 3] + "..."


def share(hits: list[bool]) -> str:
    """Rounded down, so that 100% means all."""
    percent = f"{1000 * sum(hits) // len(hits) / 10}%" if hits else "-"
    return f"{sum(hits)}/{len(hits)} {percent:>6}"


COLUMNS: dict[str, Callable[[list[Finding]], list[bool]]] = {
    "All points": lambda findings: [it.reached for it in findings],
    "Branches": lambda findings: [it.reached for it in findings if it.is_branch],
    "Branches, in cards": lambda findings: [it.reached_in_card for it in findings if it.is_branch],
}


def print_table(findings: list[Finding]) -> None:
    print(f"{'Folder':12}" + "".join(f"{title:>22}" for title in COLUMNS))
    folders = sorted({it.folder for it in findings})
    rows = [(name, [it for it in findings if it.folder == name]) for name in folders]
    for name, part in [*rows, ("Total", findings)]:
        print(f"{name:12}" + "".join(f"{share(hits(part)):>22}" for hits in COLUMNS.values()))


def report(records: pathlib.Path, paths: list[pathlib.Path], sources: pathlib.Path) -> list[str]:
    """Prints the report, and returns the reasons to fail."""
    designs = coverage_records.read(records)
    cards = {}
    for path in paths:
        if (design := designs.get(path.read_text())) is None:
            raise CoverageError(f"{records} has no record of {path}; run a test of that whole card")
        cards[path] = design
    findings = merge(cards, list(designs.values()), coverage_blocks.read(sources))
    print_missed(findings)
    print_table(findings)
    print("\nWith no instances merged, and no block tests:")
    for path, design in cards.items():
        hits = [point in it.reached for it in design for point in it.points]
        print(f"{path.stem:12}{share(hits):>22}")
    gated = {title: COLUMNS[title](findings) for title in ["All points", "Branches"]}
    return [
        f"{title.lower()} are below {REQUIRED_PERCENT}%; add tests for those listed above"
        for title, hits in gated.items()
        if 100 * sum(hits) < REQUIRED_PERCENT * len(hits)
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("records", type=pathlib.Path, help="the folder that the tests wrote in")
    parser.add_argument("cards", type=pathlib.Path, nargs="+", help="each card's Verilog")
    parser.add_argument("--sources", type=pathlib.Path, default=SOURCES, help="the RTL's Rust")
    arguments = parser.parse_args()
    try:
        failures = report(arguments.records, arguments.cards, arguments.sources)
    except (OSError, UnicodeError, CoverageError) as error:
        failures = [str(error)]
    sys.stdout.flush()
    for failure in failures:
        print(f"coverage: {failure}", file=sys.stderr)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
