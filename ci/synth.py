#!/usr/bin/env python3
"""Synthesizes Verilog for UltraScale+ with Yosys, and reports its area and logic depth.

Fails if a path is too deep or a memory is not in RAM. docs/synthesis.md gives the method.
"""

from __future__ import annotations

import argparse
import json
import pathlib
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict

from netlist import BLOCK_MEMORY, FLIP_FLOP, LUT_MEMORY, Netlist, NetlistError, Path

DEPTH_LIMIT = 10
PATHS_SHOWN = 10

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
    parser.add_argument("top", help="the module to synthesize; dots count as underscores")
    parser.add_argument("--limit", type=int, default=DEPTH_LIMIT, help="the most LUTs on a path")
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
    (directory / "script.ys").write_text("\n".join(script) + "\n")
    # The front end turns some memories into registers with no more than this warning.
    command = ["yosys", "-qq", "-e", "Replacing memory", "-l", "yosys.log", "script.ys"]
    if subprocess.run(command, cwd=directory, check=False).returncode != 0:
        sys.exit("synth: Yosys failed; --keep DIR keeps its log")
    return Netlist(json.loads((directory / "netlist.json").read_text())["modules"][top])


def memories_outside_ram(dump: str) -> list[str]:
    """Reads the memories that Yosys has left over. One with no write port is only logic."""
    found = []
    for name, body in re.findall(r"cell \$mem_v2 \\?(\S+)(.*?)^\s*end$", dump, re.S | re.M):
        value = {key: int(it) for key, it in re.findall(r"parameter \\(\w+) (\d+)$", body, re.M)}
        if value["WR_PORTS"] and value["SIZE"] * value["WIDTH"] > SMALL_MEMORY_BITS:
            found.append(f"{name} ({value['SIZE']} x {value['WIDTH']})")
    return found


def print_area(netlist: Netlist) -> None:
    kinds = Counter(cell.kind for cell in netlist.cells)

    def count(pattern: str | re.Pattern[str]) -> int:
        return sum(number for kind, number in kinds.items() if re.fullmatch(pattern, kind))

    in_ram = sum(LUTS_IN_RAM.get(it, 8) * kinds[it] for it in kinds if LUT_MEMORY.fullmatch(it))
    for label, number in [
        ("LUTs as logic", count(r"LUT\d|INV")),
        ("LUTs as RAM", in_ram),
        ("Flip-flops", count(FLIP_FLOP)),
        ("Carry cells (4 bits)", count("CARRY4") + 2 * count("CARRY8")),
        ("Block RAMs (36 Kb)", count("RAMB36E2") + count("RAMB18E2") / 2),
        ("UltraRAMs (288 Kb)", count("URAM288")),
    ]:
        print(f"  {label:<22}{number:>10,}")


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
    top = arguments.top.replace(".", "_")
    modules = re.findall(r"^\s*module\s+(\w+)", verilog, re.M)
    if top not in modules:
        shortest = ", ".join(sorted(modules, key=lambda name: name.count("_"))[:20])
        return [f"{arguments.verilog} has no module {top!r}; name one such as: {shortest}"]

    netlist = synthesize(verilog, top, arguments.stock, directory)
    paths = netlist.deepest_paths()
    too_deep = [path for path in paths if path.depth.luts > arguments.limit]
    print(f"{top}, synthesized by Yosys for UltraScale+ (not placed or routed):")
    print_area(netlist)
    print(f"  {'Depth in LUTs':<22}{paths[0].depth.luts if paths else 0:>10}")
    print_memories(netlist)
    print_paths(paths[: max(len(too_deep), PATHS_SHOWN)])

    outside = memories_outside_ram((directory / "memories.txt").read_text())
    failures = [f"{it} is not in RAM; give it one write port and no reset" for it in outside]
    if too_deep:
        limit = f"more than {arguments.limit} LUTs deep"
        failures.append(f"{len(too_deep)} of the paths above are {limit}; add a register to each")
    return failures


def main() -> int:
    arguments = parse_arguments()
    if not shutil.which("yosys"):
        sys.exit("synth: yosys is not installed; run `make setup`")
    try:
        with tempfile.TemporaryDirectory() as scratch:
            directory = arguments.keep or pathlib.Path(scratch)
            directory.mkdir(parents=True, exist_ok=True)
            failures = run(arguments, directory)
    except (OSError, UnicodeError, NetlistError) as error:
        failures = [str(error)]
    sys.stdout.flush()
    for failure in failures:
        print(f"synth: {failure}", file=sys.stderr)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
