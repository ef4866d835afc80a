"""Prints the notices of the code of others that is linked into the command and the libraries."""

import json
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

SHIPPED = ["viaduct-cli", "vipl", "viaduct-fabric"]

NOTICE_FILE = re.compile(r"licen[cs]e|copying|copyright|notice", re.IGNORECASE)

# The comment with which a C or C++ file opens.
OPENING = re.compile(r"\s*(/\*.*?\*/|(?://[^\n]*\n)+)", re.DOTALL)


def output(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


def crates() -> Iterator[tuple[str, str]]:
    """Each crate with each of its notices. Macros and build scripts leave no code of their own."""
    selection = [f"--package={name}" for name in SHIPPED]
    options = ["--locked", "--edges=normal,no-proc-macro", "--prefix=none"]
    tree = output("cargo", "tree", *options, *selection)
    linked = {" ".join(line.split()[:2]) for line in tree.splitlines()}
    host = output("rustc", "--print", "host-tuple").strip()
    options = ["--locked", "--format-version=1", f"--filter-platform={host}"]
    for package in json.loads(output("cargo", "metadata", *options))["packages"]:
        name = f"{package['name']} v{package['version']}"
        if package["source"] is None or name not in linked:
            continue
        name += f" ({package['license']})"
        folder = Path(package["manifest_path"]).parent
        files = [
            it for it in sorted(folder.iterdir()) if NOTICE_FILE.match(it.name) and it.is_file()
        ]
        for file in files:
            yield name, file.read_text(encoding="utf-8", errors="replace")
        if not files:
            authors = ", ".join(package["authors"]) or "not named"
            yield name, f"The crate has no file of notices. Its authors: {authors}."


def verilator() -> Iterator[tuple[str, str]]:
    """Its run-time library, and the writer of waves within that."""
    include = Path(output("verilator", "--getenv", "VERILATOR_ROOT").strip()) / "include"
    for pattern in ["verilated.cpp", "gtkwave/*.c", "fstcpp/*.cpp"]:
        for file in sorted(include.glob(pattern)):
            if opening := OPENING.match(file.read_text(encoding="utf-8", errors="replace")):
                yield f"Verilator's {file.relative_to(include)}", opening[1]


def main() -> None:
    standard = (
        "Rust's standard library (MIT OR Apache-2.0)",
        "Copyright The Rust Project Developers",
    )
    users = defaultdict(list)
    for name, notice in [standard, *verilator(), *crates()]:
        users[notice.strip()].append(name)
    for notice, names in users.items():
        lines = ["=" * 80, *names, "-" * 80, notice, "", ""]
        sys.stdout.buffer.write("\n".join(lines).encode())


if __name__ == "__main__":
    main()
