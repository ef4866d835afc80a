"""Runs cocotb benches under Icarus, on the `design.v` in a folder."""

import argparse
import sys
from pathlib import Path
from xml.etree import ElementTree

from cocotb_tools.runner import get_runner


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("top", help="the Verilog's top module")
    parser.add_argument("folder", type=Path)
    parser.add_argument("benches", nargs="+", help="modules beside this one")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()

    runner = get_runner("icarus")
    runner.build(
        sources=[arguments.folder / "design.v"],
        hdl_toplevel=arguments.top,
        build_dir=arguments.folder,
        always=True,
        timescale=("1ns", "1fs"),
    )
    cases: list[ElementTree.Element] = []
    # Each has a simulation of its own, and so starts with unknown registers and memories.
    for bench in arguments.benches:
        results = runner.test(
            test_module=bench,
            hdl_toplevel=arguments.top,
            seed=arguments.seed,
            results_xml=f"{bench}.xml",
            plusargs=[f"+dumpfile_path={bench}.fst"],
            # The models call parts of cocotb that it has deprecated.
            extra_env={"PYTHONWARNINGS": "ignore::DeprecationWarning"},
        )
        if not results.exists():
            sys.exit(f"{bench} did not finish")
        cases += ElementTree.parse(results).iter("testcase")

    if not cases:
        sys.exit("the benches ran no test")
    failed = [
        case.attrib["name"]
        for case in cases
        if any(part.tag in ("failure", "error", "skipped") for part in case)
    ]
    if failed:
        sys.exit(f"these did not pass: {', '.join(failed)}")


if __name__ == "__main__":
    main()
