"""The timing exceptions in an XDC file, as tclsh reads them."""

from __future__ import annotations

import pathlib
import re
import subprocess
from dataclasses import dataclass

from yosys import CheckError

# Each command prints its words on a line, between tabs. The file may do nothing else but compute.
STAND_INS = r"""
proc find {kind pattern} {return "$kind $pattern"}
proc record args {puts [join $args \t]}
interp create -safe xdc
foreach name {get_cells get_pins} {interp alias xdc $name {} find $name}
foreach name {set_max_delay set_bus_skew set_false_path} {interp alias xdc $name {} record $name}
if {[catch {xdc eval [read [open constraints.xdc]]} message]} {puts stderr $message; exit 1}
"""

# The period of the fastest clock, the CMAC's. Within it, no change can overtake the one before.
LONGEST_DELAY_NS = 3.103

FORMS = re.compile(
    r"(?:set_max_delay\t-datapath_only|set_bus_skew)"
    r"\t-from\tget_cells (?P<start>\S+)\t-to\tget_cells (?P<end>\S+)\t(?P<delay>\d+(?:\.\d+)?)"
    r"|set_false_path\t-to\tget_pins (?P<pin>\S+)"
)


@dataclass
class Constraint:
    text: str
    command: str
    # Both match Vivado's names. Without `start`, a path may come from anywhere.
    start: re.Pattern[str] | None
    end: re.Pattern[str]


def read(text: str, directory: pathlib.Path) -> list[Constraint]:
    (directory / "constraints.xdc").write_text(text)
    (directory / "stand_ins.tcl").write_text(STAND_INS)
    result = subprocess.run(
        ["tclsh", "stand_ins.tcl"], cwd=directory, capture_output=True, text=True, check=False
    )
    if result.returncode != 0:
        raise CheckError(f"the constraints cannot be read: {result.stderr.strip()}")
    return [_constraint(line) for line in result.stdout.splitlines()]


def _constraint(line: str) -> Constraint:
    text = line.replace("\t", " ")
    form = FORMS.fullmatch(line)
    if not form:
        raise CheckError(f"`{text}` has none of the forms in docs/synthesis.md")
    if form["delay"] and float(form["delay"]) > LONGEST_DELAY_NS:
        raise CheckError(
            f"`{text}` allows more than a cycle; make it {LONGEST_DELAY_NS} ns or less"
        )
    start = _glob(form["start"]) if form["start"] else None
    return Constraint(text, text.split()[0], start, _glob(form["end"] or form["pin"]))


def _glob(pattern: str) -> re.Pattern[str]:
    """A wildcard stays within one level of the hierarchy, and brackets stand for themselves."""
    return re.compile(re.escape(pattern).replace(r"\*", "[^/]*").replace(r"\?", "[^/]"))
