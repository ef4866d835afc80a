#!/usr/bin/env python3
"""Synthesizes Verilog for UltraScale+ with Yosys, and reports its area and logic depth.

Fails if a path is too deep, a carry chain too long, a memory not in RAM, or the design too large.
docs/synthesis.md gives the method.
"""

from __future__ import annotations

import argparse
import json
import pathlib
import re
import sys
from collections import Counter, defaultdict

import yosys
from netlist import BLOCK_MEMORY, FLIP_FLOP, LUT_MEMORY, Netlist, Path

DEPTH_LIMIT = 8
CARRY_BITS_LIMIT = 64
LUT_BUDGET = 80_000
PATHS_SHOWN = 10

# What a part limits, and how much of each a design may take. The rest is for the vendor's IP, and
# lets the router work.
LUTS, BLOCK_RAMS, ULTRA_RAMS = "LUTs", "Block RAMs (36 Kb)", "UltraRAMs (288 Kb)"
PERCENT_LIMIT = 70

# A memory of at most this many bits is smaller than one LUT, and may be made of flip-flops.
SMALL_MEMORY_BITS = 64

SYNTH = "synth_xilinx -family xcup -flatten -nowidelut -nodsp -uram -noiopad -noclkbuf"

# Yosys's ABC script lets every path grow as deep as the deepest, which hides the paths at fault.
# So a second mapping follows it, in which `if -t` makes each path as shallow as it can.
FIRST_MAPPING = "strash;&get,-n;&fraig,-x;&put;dc2;strash;dch,-f;if;mfs2"
MAP_LUTS = f"abc -luts 2:2,3,6:5 -script +{FIRST_MAPPING};strash;dch,-f;if,-t"

# The LUTs that each kind of distributed RAM takes. Others take 8.
LUTS_IN_RAM = {
    "SRL16E": 1,
    "SRLC32E": 1,
    "RAM32X1S": 1,
    "RAM64X1S": 1,
    "RAM32X1D": 2,
    "RAM64X1D": 2,
    "RAM128X1S": 2,
    "RAM32M": 4,
    "RAM64M": 4,
    "RAM128X1D": 4,
    "RAM256X1S": 4,
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("verilog", type=pathlib.Path, help="the file to read")
    parser.add_argument("top", help="the module to synthesize, or `module.field.field`")
    parser.add_argument("--limit", type=int, default=DEPTH_LIMIT, help="the most LUTs on a path")
    parser.add_argument("--budget", type=int, default=LUT_BUDGET, help="the most LUTs in all")
    parser.add_argument(
        "--capacity",
        type=int,
        nargs=3,
        default=[],
        metavar=("LUTS", "BLOCK_RAMS", "ULTRA_RAMS"),
        help=f"what the part has, of which {PERCENT_LIMIT}%% may be used",
    )
    parser.add_argument("--stock", action="store_true", help="map LUTs by Yosys's own script")
    parser.add_argument("--keep", type=pathlib.Path, metavar="DIR", help="keep the log and netlist")
    return parser.parse_args()


def synthesize(verilog: str, top: str, stock: bool, directory: pathlib.Path) -> Netlist:
    (directory / "design.v").write_text(verilog)
    script = [
        "read_verilog -defer design.v",
        f"{SYNTH} -top {top} -run :map_ffram",
        "tee -q -o memories.txt dump t:$mem_v2",
        f"{SYNTH} -run map_ffram:map_luts",
        *([] if stock else ["opt_expr -mux_undef -noclkinv", MAP_LUTS]),
        f"{SYNTH} -run map_luts:",
        "write_json netlist.json",
    ]
    # The front end turns some memories into registers with no more than this warning.
    yosys.run("synth", "\n".join(script) + "\n", directory, "-e", "Replacing memory")
    return Netlist(json.loads((directory / "netlist.json").read_text())["modules"][top])


def memories_outside_ram(dump: str) -> list[str]:
    """Reads the memories that Yosys has left over. One with no write port is only logic."""
    found = []
    for name, body in re.findall(r"cell \$mem_v2 \\?(\S+)(.*?)^\s*end$", dump, re.S | re.M):
        value = {key: int(it) for key, it in re.findall(r"parameter \\(\w+) (\d+)$", body, re.M)}
        if value["WR_PORTS"] and value["SIZE"] * value["WIDTH"] > SMALL_MEMORY_BITS:
            found.append(f"{name} ({value['SIZE']} x {value['WIDTH']})")
    return found


def area(netlist: Netlist) -> dict[str, float]:
    kinds = Counter(cell.kind for cell in netlist.cells)

    def count(pattern: str | re.Pattern[str]) -> int:
        return sum(number for kind, number in kinds.items() if re.fullmatch(pattern, kind))

    as_logic = count(r"LUT\d|INV")
    in_ram = sum(LUTS_IN_RAM.get(it, 8) * kinds[it] for it in kinds if LUT_MEMORY.fullmatch(it))
    return {
        LUTS: as_logic + in_ram,
        "  as logic": as_logic,
        "  as RAM": in_ram,
        "Flip-flops": count(FLIP_FLOP),
        "Carry cells (4 bits)": count("CARRY4") + 2 * count("CARRY8"),
        BLOCK_RAMS: count("RAMB36E2") + count("RAMB18E2") / 2,
        ULTRA_RAMS: count("URAM288"),
    }


def print_area(used: dict[str, float], capacity: dict[str, int]) -> None:
    for label, number in used.items():
        available = capacity.get(label)
        share = f"  {number / available:>6.1%} of {available:,}" if available else ""
        print(f"  {label:<26}{number:>10,}{share}")


def print_depths(paths: list[Path]) -> None:
    for clock in sorted({path.clock for path in paths}):
        depth = max(path.depth.luts for path in paths if path.clock == clock)
        print(f"  {'Depth in LUTs, ' + clock:<26}{depth:>10}")


def print_memories(netlist: Netlist) -> None:
    memories: dict[str, Counter[str]] = defaultdict(Counter)
    for cell in netlist.cells:
        if cell.kind.startswith("RAM") or BLOCK_MEMORY.fullmatch(cell.kind):
            memories[netlist.name(cell)][cell.kind] += 1
    print("\nMemories:" if memories else "\nNo memories.")
    for name, kinds in sorted(memories.items()):
        print(f"  {name}: " + ", ".join(f"{number} {kind}" for kind, number in kinds.items()))


def print_paths(paths: list[Path]) -> None:
    print("\nThe deepest path into each register:\n  LUTs  Carry")
    for path in paths:
        print(f"  {path.depth.luts:>4}  {path.depth.carries:>5}  {path.start} -> {path.end}")
        if path.through:
            print(f"{'':17}through {', '.join(path.through)}")


def run(arguments: argparse.Namespace, directory: pathlib.Path) -> list[str]:
    """Prints the report, and returns the reasons to fail."""
    verilog = arguments.verilog.read_text()
    top = yosys.find_module(verilog, arguments.top)
    netlist = synthesize(verilog, top, arguments.stock, directory)
    paths = netlist.deepest_paths()
    too_deep = [path for path in paths if path.depth.luts > arguments.limit]
    print(f"{top}, synthesized by Yosys for UltraScale+ (not placed or routed):")
    used = area(netlist)
    capacity = dict(zip([LUTS, BLOCK_RAMS, ULTRA_RAMS], arguments.capacity, strict=False))
    print_area(used, capacity)
    print_depths(paths)
    chains = netlist.carry_chains()
    print(f"  {'Longest carry chain, bits':<26}{chains[0][0] if chains else 0:>10}")
    print_memories(netlist)
    print_paths(paths[: max(len(too_deep), PATHS_SHOWN)])

    outside = memories_outside_ram((directory / "memories.txt").read_text())
    failures = [f"{it} is not in RAM; give it one write port and no reset" for it in outside]
    if too_deep:
        limit = f"more than {arguments.limit} LUTs deep"
        failures.append(f"{len(too_deep)} of the paths above are {limit}; add a register to each")
    for bits, start in chains:
        if bits > CARRY_BITS_LIMIT:
            excess = f"has {bits} bits, more than {CARRY_BITS_LIMIT}"
            failures.append(f"the carry chain from {start} {excess}; split the sum")
    if used[LUTS] > arguments.budget:
        excess = f"{used[LUTS]:,} is more than the budget of {arguments.budget:,}"
        failures.append(f"{LUTS}: {excess}; make the design smaller")
    for label, available in capacity.items():
        if 100 * used[label] > PERCENT_LIMIT * available:
            excess = f"{used[label]:,} is more than {PERCENT_LIMIT}% of the part's {available:,}"
            failures.append(f"{label}: {excess}; make the design or its tables smaller")
    return failures


def main() -> int:
    arguments = parse_arguments()
    return yosys.main("synth", ["yosys"], arguments.keep, lambda it: run(arguments, it))


if __name__ == "__main__":
    sys.exit(main())
