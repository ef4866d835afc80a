"""Runs Yosys on one Verilog file, for the scripts that check it."""

from __future__ import annotations

import pathlib
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable

SUGGESTED = 12


class CheckError(Exception):
    """A check cannot be made at all."""


def find_module(verilog: str, name: str) -> str:
    """A generated module is named after the fields that lead to it. In `name`, dots part them, and
    those just below the top may be left out."""
    modules: list[str] = re.findall(r"^\s*module\s+(\w+)", verilog, re.M)
    modules.sort(key=lambda it: it.count("_"))
    top, dot, rest = name.partition(".")
    pattern = re.escape(top) + (r"_(\w+_)?" + re.escape(rest.replace(".", "_")) if dot else "")
    found = [it for it in modules if re.fullmatch(pattern, it)]
    if not found:
        raise CheckError(f"there is no module {name!r}; name one such as: {largest(top, modules)}")
    # A block hides a mere register of its name, and whatever lies deeper in its own parent.
    found = [it for it in found if any(child.startswith(f"{it}_") for child in modules)] or found
    parent = found[0][: len(found[0]) - len(rest)]
    rivals = [it for it in found if it == found[0] or not it.startswith(parent)]
    if len(rivals) > 1:
        choices = ", ".join(dotted(it, top, modules) for it in rivals)
        raise CheckError(f"{name!r} could be several modules; name one of: {choices}")
    return found[0]


def dotted(module: str, top: str, modules: list[str]) -> str:
    """The fields that lead from `top` to a module, as `find_module` takes them."""
    fields, outer = [], top
    for inner in (it for it in modules if f"{module}_".startswith(f"{it}_")):
        if inner.startswith(f"{outer}_"):
            fields.append(inner.removeprefix(f"{outer}_"))
            outer = inner
    return ".".join(fields)


def largest(top: str, modules: list[str]) -> str:
    """The blocks in `top` that hold the most modules, or any modules if there is no such top."""
    inner = [it for it in modules if it.startswith(f"{top}_")]
    inner.sort(key=lambda it: -sum(child.startswith(f"{it}_") for child in modules))
    return ", ".join([dotted(it, top, modules) for it in inner[:SUGGESTED]] or modules[:SUGGESTED])


def run(name: str, script: str, directory: pathlib.Path, *options: str) -> None:
    """Runs `script` in `directory`, where it stays as `name.ys` beside `name.log`."""
    (directory / f"{name}.ys").write_text(script)
    command = ["yosys", "-qq", *options, "-l", f"{name}.log", f"{name}.ys"]
    if subprocess.run(command, cwd=directory, check=False).returncode != 0:
        raise CheckError("Yosys failed; --keep DIR keeps its log")


def main(
    name: str,
    tools: list[str],
    keep: pathlib.Path | None,
    check: Callable[[pathlib.Path], list[str]],
) -> int:
    """Calls `check` with a directory to work in, prints the reasons to fail that it returns, and
    gives the exit status."""
    try:
        for tool in tools:
            if not shutil.which(tool):
                raise CheckError(f"{tool} is not installed; run `make setup`")
        with tempfile.TemporaryDirectory() as scratch:
            directory = keep or pathlib.Path(scratch)
            directory.mkdir(parents=True, exist_ok=True)
            failures = check(directory)
    except (OSError, UnicodeError, CheckError) as error:
        failures = [str(error)]
    sys.stdout.flush()
    for failure in failures:
        print(f"{name}: {failure}", file=sys.stderr)
    return 1 if failures else 0
