"""Finds the Rust struct from which each module of the Verilog was generated.

rust-hdl tells the emitter the names of fields but not of types. So a module belongs to the struct
that has its ports and children as fields, and which its parent's field names if several do.
"""

from __future__ import annotations

import pathlib
import re
from dataclasses import dataclass

from coverage_records import CoverageError, Module

STRUCT = re.compile(r"derive\([^)]*\bLogicBlock\b.*?\bstruct (\w+)[^{]*\{(.*?)^\}", re.M | re.S)
FIELD = re.compile(r"^    (?:pub(?:\(.*?\))? )?([a-z]\w*):(.*?),$", re.M | re.S)


@dataclass
class Block:
    name: str
    # From the root of the sources.
    path: pathlib.PurePath
    # The type of each, but for those that start with `_`, which are no hardware.
    fields: dict[str, str]

    def field_of(self, signal: str) -> str | None:
        """The field that a port or child is, or is a part of."""
        return max((it for it in beginnings(signal) if it in self.fields), key=len, default=None)


def beginnings(name: str) -> list[str]:
    words = name.split("_")
    return ["_".join(words[: count + 1]) for count in range(len(words))]


def read(sources: pathlib.Path) -> list[Block]:
    return [
        Block(name, path.relative_to(sources), dict(FIELD.findall(body)))
        for path in sorted(sources.rglob("*.rs"))
        for name, body in STRUCT.findall(re.sub(r" *//.*", "", path.read_text()))
    ]


def identify(design: list[Module], blocks: list[Block]) -> dict[str, Block]:
    """The block of each module, by the module's name. A parent comes before its children."""
    found: dict[str, Block] = {}
    types: dict[str, str] = {}
    for module in design:
        block = found[module.name] = match(module, types.get(module.name, ""), blocks)
        for child in module.children():
            types[f"{module.name}_{child}"] = block.fields[block.field_of(child) or child]
    return found


def match(module: Module, declared: str, blocks: list[Block]) -> Block:
    # The emitter adds a reset to each clock.
    ports = [it for it in module.ports() if not it.endswith("reset")]
    parts = ports + module.children()
    words = set(re.findall(r"\w+", module.text))
    mentioned = {it for word in words for it in beginnings(word)}
    fitting = [
        it for it in blocks if it.fields.keys() <= mentioned and all(map(it.field_of, parts))
    ]
    fitting = [it for it in fitting if it.name in re.findall(r"\w+", declared)] or fitting
    if len(fitting) != 1:
        names = " and ".join(f"{it.name} of {it.path}" for it in fitting) or "no struct"
        raise CoverageError(f"the module {module.name} fits {names}")
    return fitting[0]
