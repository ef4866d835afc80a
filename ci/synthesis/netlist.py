"""A mapped UltraScale+ netlist, as Yosys writes it in JSON, and the depth of its paths."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from yosys import CheckError

# A net is one bit, known by its number. Yosys writes a constant as a string.
Net = int

LOGIC = re.compile(r"LUT\d|INV|MUXF\d")
CARRY = re.compile(r"CARRY\d")
LUT_MEMORY = re.compile(r"RAM\d+[MX].*|SRLC?\d+E")
FLIP_FLOP = re.compile(r"FD[RSCP]E")
BLOCK_MEMORY = re.compile(r"RAMB\d+E2|URAM288")


class Depth(NamedTuple):
    luts: int = 0
    carries: int = 0


@dataclass
class Cell:
    name: str
    kind: str
    inputs: dict[str, list[Net | str]]
    outputs: dict[str, list[Net]]

    def cost(self) -> Depth:
        return Depth(carries=1) if CARRY.fullmatch(self.kind) else Depth(luts=1)

    def is_storage(self) -> bool:
        return not (LOGIC.fullmatch(self.kind) or CARRY.fullmatch(self.kind))

    def sources(self, port: str, index: int) -> list[Net | str]:
        """The inputs that reach one output bit within a cycle."""
        if FLIP_FLOP.fullmatch(self.kind) or BLOCK_MEMORY.fullmatch(self.kind):
            return []
        if LOGIC.fullmatch(self.kind):
            return self._pins(".*")
        if CARRY.fullmatch(self.kind):
            generate = self.inputs["DI"][: index + (port == "CO")]
            return self._pins("CI|CYINIT") + self.inputs["S"][: index + 1] + generate
        if LUT_MEMORY.fullmatch(self.kind):
            if port.startswith("DO"):
                return self._pins(f"ADDR{port[2:]}")
            return self._pins(r"DPRA\d*" if port == "DPO" else r"A\d*")
        raise CheckError(f"{self.name} is a {self.kind}, which the card must not contain")

    def clock(self, pin: str) -> Net | str:
        """The clock that samples one input of a register or memory."""
        if not self.kind.startswith("RAMB"):
            return self._pins("C|W?CLK")[0]
        # In the widest shapes, the side that writes has both sides' data pins.
        writes_on_a = any(isinstance(net, Net) for net in self._pins("WEA"))
        on_a = writes_on_a if pin.startswith("DIN") else re.search("ARD|ARST|AREG|WEA", pin)
        return self.inputs["CLKARDCLK" if on_a else "CLKBWRCLK"][0]

    def _pins(self, pattern: str) -> list[Net | str]:
        ports = (nets for port, nets in self.inputs.items() if re.fullmatch(pattern, port))
        return [net for nets in ports for net in nets]


@dataclass
class Path:
    depth: Depth
    # The clock of its end.
    clock: str
    start: str
    end: str
    # Those nets on the way that have kept a name.
    through: list[str]


class Netlist:
    def __init__(self, module: dict[str, Any]) -> None:
        self.cells = [_cell(name, cell) for name, cell in module["cells"].items()]
        self._ports = module["ports"]
        self._names = net_names(module)
        self._clocks = clock_nets(self._ports)
        self._drivers: dict[Net, Cell] = {}
        self._sources: dict[Net, list[Net]] = {}
        for cell in self.cells:
            for port, nets in cell.outputs.items():
                for index, net in enumerate(nets):
                    self._drivers[net] = cell
                    sources = cell.sources(port, index)
                    self._sources[net] = [it for it in sources if isinstance(it, Net)]
        self._depths = self._measure()

    def name(self, cell: Cell) -> str:
        """The register bit or the memory that a cell is part of."""
        if FLIP_FLOP.fullmatch(cell.kind) or cell.kind.startswith("SRL"):
            return self._names.get(cell.outputs["Q"][0], cell.name)
        return re.sub(r"\[\d+\]|(\.\d+)+$", "", cell.name)

    def deepest_paths(self) -> list[Path]:
        """The deepest path into each register, memory and output, the deepest of all first."""
        ends: dict[tuple[str, str], list[tuple[Depth, str, Net, str]]] = defaultdict(list)
        for name, net, clock in self._ends():
            if isinstance(net, Net):
                ends[without_bit(name), clock].append((self._depth(net), name, net, clock))
        deepest = sorted((max(bits) for bits in ends.values()), reverse=True)
        return [self._trace(name, net, clock) for _, name, net, clock in deepest]

    def carry_chains(self) -> list[tuple[int, str]]:
        """The bits of each carry chain, the longest first, and a register that feeds it."""
        cells = [cell for cell in self.cells if CARRY.fullmatch(cell.kind)]
        by_carry_out: dict[Net | str, Cell] = {cell.outputs["CO"][-1]: cell for cell in cells}
        continued = {cell.inputs["CI"][0] for cell in cells}
        chains = []
        for carry_out in by_carry_out.keys() - continued:
            bits, net = 0, carry_out
            while net in by_carry_out:
                bits += len(by_carry_out[net].outputs["CO"])
                net = by_carry_out[net].inputs["CI"][0]
            start = self._trace("", by_carry_out[carry_out].outputs["CO"][-1], "").start
            chains.append((bits, start))
        return sorted(chains, reverse=True)

    def _ends(self) -> Iterator[tuple[str, Net | str, str]]:
        for cell in filter(Cell.is_storage, self.cells):
            name = self.name(cell)
            for pin, nets in cell.inputs.items():
                clock = self._clocks.get(cell.clock(pin), "clock")
                yield from ((name, net, clock) for net in nets)
        for name, port in self._ports.items():
            if port["direction"] == "output":
                clock = port_clock(name, self._clocks.values())
                yield from ((f"port {name}", net, clock) for net in port["bits"])

    def _depth(self, net: Net) -> Depth:
        return self._depths.get(net, Depth())

    def _measure(self) -> dict[Net, Depth]:
        depths: dict[Net, Depth] = {}
        entered = set()
        stack = [(net, False) for net in self._sources]
        while stack:
            net, leaving = stack.pop()
            sources = self._sources.get(net)
            if not sources or net in depths:
                continue
            if leaving:
                before = max(depths.get(source, Depth()) for source in sources)
                cost = self._drivers[net].cost()
                depths[net] = Depth(before.luts + cost.luts, before.carries + cost.carries)
            elif net in entered:
                raise CheckError(f"a loop passes through {self._names.get(net, net)}")
            else:
                entered.add(net)
                stack.append((net, True))
                stack.extend((source, False) for source in sources)
        return depths

    def _trace(self, end: str, net: Net, clock: str) -> Path:
        depth = self._depth(net)
        through: list[str] = []
        while self._sources.get(net):
            if net in self._names:
                through.append(without_bit(self._names[net]))
            net = max(self._sources[net], key=self._depth)
        driver = self._drivers.get(net)
        start = self.name(driver) if driver else f"port {self._names.get(net, net)}"
        return Path(depth, clock, start, end, list(dict.fromkeys(reversed(through))))


def clock_nets(ports: dict[str, Any]) -> dict[Net | str, str]:
    """The names of a design's clocks, by their nets."""
    inputs = {name: port for name, port in ports.items() if port["direction"] == "input"}
    return {port["bits"][0]: name for name, port in inputs.items() if name.endswith("clock")}


def port_clock(port: str, clocks: Collection[str]) -> str:
    """Of a design's `clocks`, the one that a port is on: `m_axis_tx_tdata` and `xgmii_txd` are on
    `tx_clock`, and so on."""
    side = re.search(r"(?:^|_)([tr]x)[cd]?(?:_|$)", port)
    return f"{side[1]}_clock" if side and f"{side[1]}_clock" in clocks else "clock"


def without_bit(name: str) -> str:
    return re.sub(r"\[\d+\]$", "", name)


def _cell(name: str, cell: dict[str, Any]) -> Cell:
    def ports(direction: str) -> dict[str, Any]:
        directions = cell["port_directions"]
        return {it: nets for it, nets in cell["connections"].items() if directions[it] == direction}

    return Cell(name, cell["type"], ports("input"), ports("output"))


def net_names(module: dict[str, Any]) -> dict[Net, str]:
    """Picks, of each net's many names, the one nearest to its source."""

    def rank(name: str) -> tuple[bool, bool, int]:
        is_input = module["ports"].get(name, {}).get("direction") == "input"
        is_register = name.endswith((".q", "_q", ".read_data"))
        return is_input, is_register, name.count(".") * (1 if is_register else -1)

    names = {}
    public = (name for name, wire in module["netnames"].items() if not wire["hide_name"])
    for name in sorted(public, key=rank):
        nets = module["netnames"][name]["bits"]
        for index, net in enumerate(nets):
            names[net] = re.sub(r"[._]q$", "", name) + (f"[{index}]" if len(nets) > 1 else "")
    return names
