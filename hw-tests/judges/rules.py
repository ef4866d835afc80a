"""Rules of the vendor's ports that the outside models do not enforce, and ways to wait."""

import logging
from collections.abc import Callable
from typing import Any

import cocotb
from cocotb.queue import Queue
from cocotb.simtime import get_sim_time
from cocotb.triggers import RisingEdge, Timer

from formats import OUTPUTS

PAYLOAD = ("tdata", "tkeep", "tlast", "tuser")
PATIENCE_NS = 20_000


async def until(condition: Callable[[], object], what: str) -> None:
    deadline = get_sim_time("ns") + PATIENCE_NS
    while not condition():
        assert get_sim_time("ns") < deadline, f"waited in vain for {what}"
        await Timer(8, "ns")


def known(bits: str) -> bool:
    return not bits.strip("01")


async def outputs_are_known(dut: Any) -> None:
    """No output is X or Z, but for a stream's payload, which `stream_is_sound` watches."""
    ports = {name: getattr(dut, name) for name in OUTPUTS if not name.endswith(PAYLOAD)}
    while True:
        await RisingEdge(dut.clock)
        for name, port in ports.items():
            assert known(str(port.value)), f"{name} is {port.value}"


async def stream_is_sound(
    dut: Any,
    prefix: str,
    clock: Any,
    reset: Any,
    on_packet: Callable[[list[dict[str, int]]], None] | None = None,
) -> None:
    """A beat is known, and stays until taken. A packet has no gap, and no hole in `tkeep`."""
    ports = {name: getattr(dut, f"{prefix}_{name}") for name in PAYLOAD}
    valid, ready = getattr(dut, f"{prefix}_tvalid"), getattr(dut, f"{prefix}_tready")
    full = (1 << len(ports["tkeep"])) - 1
    packet: list[dict[str, int]] = []
    waiting = None
    while True:
        await RisingEdge(clock)
        if reset.value:
            packet, waiting = [], None
            continue
        assert known(str(valid.value)), f"{prefix}_tvalid is {valid.value}"
        if not valid.value:
            assert not waiting, f"{prefix} took back a beat"
            assert not packet, f"{prefix} has a gap within a packet"
            continue
        bits = {name: str(port.value) for name, port in ports.items()}
        for name, text in bits.items():
            assert known(text), f"{prefix}_{name} is {text}"
        beat = {name: int(text, 2) for name, text in bits.items()}
        assert waiting in (None, beat), f"{prefix} changed a beat that was on offer"
        waiting = None if ready.value else beat
        if waiting:
            continue
        keep = beat["tkeep"]
        assert keep and not keep & (keep + 1), f"{prefix}_tkeep is {keep:#x}"
        assert beat["tlast"] or keep == full, f"{prefix} has a short beat within a packet"
        packet.append(beat)
        if beat["tlast"]:
            if on_packet:
                on_packet(packet)
            packet = []


class Complaints(logging.Handler):
    """The models only log much of what they object to. This fails the test for it.

    They also log each packet, which shows only with `COCOTB_LOG_LEVEL=DEBUG`.
    """

    def __init__(self, dut: Any) -> None:
        super().__init__(logging.WARNING)
        # How the harmless messages begin. Enumeration tries slots and functions that are empty.
        self.expected = [
            "Failed to route config type 0",
            "Function not found: failed to route config type 0",
        ]
        self._messages: Queue[str] = Queue()
        for name in ("cocotb.pcie", f"cocotb.{dut._name}"):
            logger = logging.getLogger(name)
            logger.handlers = [self]
            logger.propagate = logging.getLogger("cocotb").isEnabledFor(logging.DEBUG)
            logger.setLevel(logging.INFO if logger.propagate else logging.WARNING)
        cocotb.start_soon(self._fail())

    def emit(self, record: logging.LogRecord) -> None:
        if not record.getMessage().startswith(tuple(self.expected)):
            self._messages.put_nowait(record.getMessage())

    async def _fail(self) -> None:
        raise AssertionError(f"a model complains: {await self._messages.get()}")
