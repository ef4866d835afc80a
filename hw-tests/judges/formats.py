"""The `abi` crate's constants and layouts, and the design's ports, from `facts.json`.

The Rust test writes that file into the folder in which the simulator runs.
"""

import json
from pathlib import Path
from types import SimpleNamespace

_FACTS = json.loads(Path("facts.json").read_text())

DESIGN: str = _FACTS["design"]
OUTPUTS: list[str] = _FACTS["outputs"]


def _group(name: str) -> SimpleNamespace:
    return SimpleNamespace(**_FACTS["constants"][name])


adapter = _group("adapter")
atomic = _group("atomic")
bar = _group("bar")
command = _group("command")
control = _group("control")
counter = _group("counter")
descriptor = _group("descriptor")
doorbell = _group("doorbell")
functions = _group("functions")
identity = _group("identity")
kind = _group("kind")
level = _group("level")
register = _group("register")
reserved = _group("reserved")
status = _group("status")


def pack(record: str, **values: int) -> bytes:
    """A little-endian record. Fields that are not named are zero."""
    number = position = 0
    for field, bits in _FACTS["records"][record]:
        value = values.pop(field, 0)
        assert 0 <= value < 1 << bits, f"{value} does not fit {record}.{field}"
        number |= value << position
        position += bits
    assert not values, f"{record} has no {list(values)}"
    return number.to_bytes(position // 8, "little")


def unpack(record: str, data: bytes) -> SimpleNamespace:
    number = int.from_bytes(data, "little")
    values = {}
    for field, bits in _FACTS["records"][record]:
        number, values[field] = divmod(number, 1 << bits)
    return SimpleNamespace(**values)


def size(record: str) -> int:
    return len(pack(record))
