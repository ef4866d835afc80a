#!/usr/bin/env python3
"""Checks that every path from one clock to another goes through a constrained synchroniser.

docs/synthesis.md gives the rules.
"""

from __future__ import annotations

import argparse
import json
import pathlib
import sys
from collections.abc import Iterator
from dataclasses import dataclass

import xdc
import yosys
from domains import Crossing, Domains, Node

# Nothing is mapped, and only unused logic is removed. A register takes the name and the mark of its
# `reg`, and a dual-clock RAM takes in the register of its read port.
NETLIST = """
read_verilog design.v
hierarchy -check -top {top}
proc
setattr -set async_reg 1 a:ASYNC_REG=TRUE %ci1:+[Q] c:* %i
rename -wire t:$dff t:$adff
select m:cdc_rows %m
opt_clean; opt_dff; opt_clean; memory_dff
select -clear
memory_collect
flatten
opt_clean -purge
write_json netlist.json
"""

# From any state of the block round a synchroniser, one step brings its registers into agreement.
# Then the next must change one bit at most.
PROOF = """
design -load source
hierarchy -top {module}
proc; flatten; rename -top counter
setattr -unset init
cd counter; add -input clear 1; rename -output {register} cdc_proved; cd
read_verilog -formal proof.v
hierarchy -top proof -chparam WIDTH {width}
proc; flatten
tee -q -o proof{number}.txt sat -seq 3 -prove-skip 2 -prove-asserts
"""
PROOF_BENCH = """
module proof #(parameter WIDTH = 1) (input clock);
    wire [WIDTH-1:0] value;
    reg [WIDTH-1:0] last;
    wire [WIDTH-1:0] changed = value ^ last;
    counter counter(.clear(1'b0), .cdc_proved(value));
    always @(posedge clock) last <= value;
    always @(*) assert((changed & (changed - 1'b1)) == 0);
endmodule
"""


@dataclass
class Need:
    """A constraint that a crossing calls for, with Vivado's names for the bits at each end."""

    command: str
    crossing: Crossing
    starts: list[str]
    ends: list[str]

    def is_met_by(self, constraint: xdc.Constraint) -> bool:
        return (
            constraint.command == self.command
            and (not constraint.start or all(map(constraint.start.fullmatch, self.starts)))
            and all(map(constraint.end.fullmatch, self.ends))
        )


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("verilog", type=pathlib.Path, help="the file to read")
    parser.add_argument("top", help="the module to check")
    parser.add_argument("constraints", type=pathlib.Path, help="its XDC file")
    parser.add_argument("--keep", type=pathlib.Path, metavar="DIR", help="keep the log and netlist")
    return parser.parse_args()


def own_name(node: Node) -> str:
    return node.name.rpartition(".")[2]


def cells(register: Node) -> list[str]:
    name = register.name.replace(".", "/") + "_reg"
    width = len(register.outputs)
    return [f"{name}[{bit}]" for bit in range(width)] if width > 1 else [name]


def is_marked(node: Node) -> bool:
    return "async_reg" in node.attributes


def flaw(crossing: Crossing, domains: Domains) -> str | None:
    """Why a crossing is not safe, whatever the constraints."""
    start, end = crossing.start, crossing.end
    if own_name(end) == "cdc_rows" and start.kind == "write" and start.name == end.name:
        if end.attributes.get("ram_style") != "block":
            return "is through a memory that is not marked as block RAM"
        pins = (net for nets in end.inputs.values() for net in nets)
        if any(start.clock in domains.clocks_of(net) for net in pins):
            return "steers the read port from the clock that writes"
        return None

    if (own_name(end), end.kind) == ("cdc_first", "$dff"):
        if end.inputs["D"] != start.outputs or len(end.drivers) > 1:
            return "has logic before its synchroniser"
        if not start.is_register():
            return "does not leave from a register"
    elif (own_name(end), end.kind) == ("cdc_caught", "$adff"):
        shifted = all(net in end.outputs or isinstance(net, str) for net in end.inputs["D"])
        if end.inputs["ARST"] != start.outputs or not shifted:
            return "has logic before its synchroniser"
    else:
        return "has no synchroniser; use a Synchroniser, a ResetSynchroniser or a DualClockRam"

    if not is_marked(end):
        return "ends in a register that is not marked ASYNC_REG"
    readers = [it for it in end.readers if it is not end]
    if len(readers) != 1 or not is_marked(readers[0]) or readers[0].clock != end.clock:
        return "is used before it has passed a second register marked ASYNC_REG"
    return None


def needs(crossing: Crossing) -> Iterator[Need]:
    start, end = crossing.start, crossing.end
    if own_name(end) == "cdc_caught":
        yield Need("set_false_path", crossing, [], [f"{cell}/PRE" for cell in cells(end)])
    elif own_name(end) == "cdc_first":
        yield Need("set_max_delay", crossing, cells(start), cells(end))
        if len(end.outputs) > 1:
            yield Need("set_bus_skew", crossing, cells(start), cells(end))


def check_constraints(
    constraints: list[xdc.Constraint], crossings: list[Crossing], domains: Domains
) -> Iterator[str]:
    wanted = [need for crossing in crossings for need in needs(crossing)]
    for need in wanted:
        if not any(map(need.is_met_by, constraints)):
            yield f"{need.crossing} has no {need.command}"

    names = [cell for node in domains.nodes if node.is_register() for cell in cells(node)]
    names += [f"{cell}/{pin}" for cell in names for pin in ("D", "PRE")]
    for constraint in constraints:
        covered = {end for need in wanted if need.is_met_by(constraint) for end in need.ends}
        matched = filter(constraint.end.fullmatch, names)
        if not covered:
            yield f"`{constraint.text}` covers no crossing"
        elif stray := next((it for it in matched if it not in covered), None):
            yield f"`{constraint.text}` also matches {stray}, which it must not"


def check_gray_codes(top: str, buses: list[Crossing], directory: pathlib.Path) -> Iterator[str]:
    script = "read_verilog -defer design.v\ndesign -save source\n"
    for number, bus in enumerate(buses):
        path = bus.start.name.split(".")
        module, register = "_".join([top, *path[:-2]]), ".".join(path[-2:])
        width = len(bus.start.outputs)
        script += PROOF.format(module=module, register=register, width=width, number=number)
    (directory / "proof.v").write_text(PROOF_BENCH)
    yosys.run("proofs", script, directory)
    for number, bus in enumerate(buses):
        if "SUCCESS" not in (directory / f"proof{number}.txt").read_text():
            yield f"{bus} can change in several bits at once; use a GrayCount"


def run(arguments: argparse.Namespace, directory: pathlib.Path) -> list[str]:
    """Prints the crossings, and returns the reasons to fail."""
    verilog = arguments.verilog.read_text()
    top = yosys.find_module(verilog, arguments.top)
    constraints = xdc.read(arguments.constraints.read_text(), directory)
    (directory / "design.v").write_text(verilog)
    yosys.run("netlist", NETLIST.format(top=top), directory)
    domains = Domains(json.loads((directory / "netlist.json").read_text())["modules"][top])

    crossings = sorted(domains.crossings, key=str)
    flaws = {crossing: flaw(crossing, domains) for crossing in crossings}
    sound = [crossing for crossing in crossings if not flaws[crossing]]
    print(f"{top} has {len(crossings)} clock crossings:")
    for crossing in crossings:
        print(f"  {crossing}")

    failures = [f"{crossing} {reason}" for crossing, reason in flaws.items() if reason]
    failures += check_constraints(constraints, sound, domains)
    buses = [it for it in sound if own_name(it.end) == "cdc_first" and len(it.end.outputs) > 1]
    if buses:
        failures += check_gray_codes(top, buses, directory)
    return failures


def main() -> int:
    arguments = parse_arguments()
    tools = ["yosys", "tclsh"]
    return yosys.main("crossings", tools, arguments.keep, lambda it: run(arguments, it))


if __name__ == "__main__":
    sys.exit(main())
