"""A flat netlist of Yosys's own cells, and the paths in it that lead from one clock to another."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from netlist import Net, clock_nets, port_clock
from yosys import CheckError

# The Ethernet block's resets may come at any time.
UNCLOCKED_PORT = re.compile(r"[tr]x_reset")
NO_CLOCK = "no clock"

REGISTER = re.compile(r"\$[as]?dffc?e?")
OTHER_STORAGE = re.compile(r"\$(.*latch.*|.*ff.*|sr|mem.*)|[^$].*")


@dataclass(eq=False)
class Node:
    """A port, a register, one port of a memory, or a piece of logic."""

    name: str
    # `input`, `output`, `write`, `read`, or the type of the cell.
    kind: str
    # None for logic, whose result belongs to the clocks of its inputs.
    clock: str | None
    inputs: dict[str, list[Net | str]] = field(default_factory=dict)
    outputs: list[Net] = field(default_factory=list)
    attributes: dict[str, str] = field(default_factory=dict)
    drivers: list[Node] = field(default_factory=list)
    readers: list[Node] = field(default_factory=list)

    def is_register(self) -> bool:
        return bool(REGISTER.fullmatch(self.kind))

    def __str__(self) -> str:
        return f"{self.name} ({self.clock})"


@dataclass(frozen=True)
class Crossing:
    # One of the registers, memories or inputs of its clock that reach the end.
    start: Node
    end: Node

    def __str__(self) -> str:
        return f"{self.start} -> {self.end}"


class Domains:
    def __init__(self, module: dict[str, Any]) -> None:
        ports = module["ports"]
        self._clocks = clock_nets(ports)
        self.nodes = [self._port(name, port) for name, port in ports.items()]
        for name, cell in module["cells"].items():
            self.nodes.extend(self._cell(name, cell))

        self._driver: dict[Net | str, Node] = {net: it for it in self.nodes for net in it.outputs}
        for node in self.nodes:
            nets = (net for nets in node.inputs.values() for net in nets)
            node.drivers += dict.fromkeys(self._driver[it] for it in nets if it in self._driver)
            for driver in node.drivers:
                driver.readers.append(node)

        self.crossings: list[Crossing] = []
        clocks = dict.fromkeys(node.clock for node in self.nodes)
        self._reached = {clock: self._follow(clock) for clock in clocks if clock}

    def clocks_of(self, net: Net | str) -> set[str]:
        """The clocks with which a net can change."""
        node = self._driver.get(net)
        if node and node.clock:
            return {node.clock}
        return {clock for clock, reached in self._reached.items() if node in reached}

    def _follow(self, clock: str) -> set[Node]:
        """Notes a crossing for each end that `clock` reaches, and returns all that it reaches. Any
        input of a piece of logic is taken to reach all of its outputs."""
        queue = [(node, node) for node in self.nodes if node.clock == clock]
        reached = {node for node, _ in queue}
        for start, node in queue:
            for reader in node.readers:
                if reader in reached:
                    continue
                reached.add(reader)
                if reader.clock is None:
                    queue.append((start, reader))
                else:
                    self.crossings.append(Crossing(start, reader))
        return reached

    def _port(self, name: str, port: dict[str, Any]) -> Node:
        clock = port_clock(name, self._clocks.values())
        if port["direction"] == "output":
            return Node(f"port {name}", "output", clock, inputs={"": port["bits"]})
        clock = NO_CLOCK if UNCLOCKED_PORT.fullmatch(name) else clock
        return Node(f"port {name}", "input", clock, outputs=port["bits"])

    def _clock(self, user: str, net: Net | str) -> str:
        if net not in self._clocks:
            raise CheckError(f"the clock of {user} does not come straight from a clock port")
        return self._clocks[net]

    def _cell(self, name: str, cell: dict[str, Any]) -> Iterator[Node]:
        kind, nets, attributes = cell["type"], cell["connections"], cell["attributes"]
        # A register is named after its Verilog `reg`, and then its type.
        name = re.sub(r"\$\w*dff\w*$", "", name)
        if kind == "$mem_v2":
            yield from self._memory(name, cell)
        elif REGISTER.fullmatch(kind):
            inputs = {pin: it for pin, it in nets.items() if pin not in ("CLK", "Q")}
            clock = self._clock(name, nets["CLK"][0])
            yield Node(name, kind, clock, inputs, nets["Q"], attributes)
        elif OTHER_STORAGE.fullmatch(kind):
            raise CheckError(f"{name} is a {kind}, which the card must not contain")
        else:
            inputs = {pin: it for pin, it in nets.items() if pin != "Y"}
            yield Node(name, kind, None, inputs, nets["Y"])

    def _memory(self, name: str, cell: dict[str, Any]) -> Iterator[Node]:
        def ports(side: str) -> Iterator[tuple[str | None, dict[str, Any]]]:
            count = int(cell["parameters"][f"{side}_PORTS"], 2)
            for index in range(count):
                pins = {
                    pin[3:]: nets[index * len(nets) // count : (index + 1) * len(nets) // count]
                    for pin, nets in cell["connections"].items()
                    if pin.startswith(side)
                }
                clocked = cell["parameters"][f"{side}_CLK_ENABLE"][-1 - index] == "1"
                net = pins.pop("CLK")[0]
                yield self._clock(name, net) if clocked else None, pins

        writes = [Node(name, "write", clock, pins) for clock, pins in ports("WR")]
        if len({write.clock for write in writes}) > 1:
            raise CheckError(f"{name} is written on more than one clock")
        yield from writes
        for clock, pins in ports("RD"):
            data = pins.pop("DATA")
            yield Node(name, "read", clock, pins, data, cell["attributes"], drivers=writes.copy())
