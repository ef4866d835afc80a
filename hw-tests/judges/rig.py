"""A card top between its host and its Ethernet port, from power-on to a connected VI."""

from dataclasses import dataclass
from typing import Any

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, FallingEdge, Timer

from driver import Driver, Vi
from ethernet import Cmac, Pcs, Port
from formats import DESIGN, level, register, reserved
from host import Habits, Host
from peer import MTU, PSNS, Address, Peer
from rules import Complaints, outputs_are_known


@dataclass(frozen=True)
class Board:
    lanes: int
    gbps: int
    has_fec: bool
    port: type[Cmac] | type[Pcs]


BOARD = {"u50": Board(16, 100, True, Cmac), "as02mc04": Board(8, 10, False, Pcs)}[DESIGN]

CARD = Address("02:12:34:56:78:9a", "10.1.2.3", reserved.FIRST_USER_VI)
PEER = Address("02:fe:dc:ba:98:76", "10.1.2.4", 0xABCDEF)
# PSNs wrap within the first messages.
FIRST_PSN = PSNS - 3

# Only a test that hangs comes near this.
bench_test = cocotb.test(timeout_time=200, timeout_unit="us")


@dataclass
class Rig:
    host: Host
    port: Port
    driver: Driver
    complaints: Complaints

    async def register_becomes(self, offset: int, value: int) -> None:
        for _ in range(100):
            if await self.driver.read(offset) == value:
                return
            await Timer(40, "ns")
        raise AssertionError(f"the register at {offset:#x} did not become {value}")

    async def connect(
        self, reliability: int = level.DELIVERY, mtu: int = MTU, **more: int
    ) -> tuple[Vi, Peer]:
        """Fills the card's tables, as after a reset."""
        await self.driver.start(CARD)
        return await self.start_vi(reliability, mtu, **more)

    async def start_vi(self, reliability: int, mtu: int, **more: int) -> tuple[Vi, Peer]:
        vi = await self.driver.connect(CARD.qpn, reliability, PEER, FIRST_PSN, mtu, **more)
        await self.register_becomes(register.LINK, 1)
        return vi, Peer(self.port, PEER, CARD, FIRST_PSN, mtu)


async def power_on(dut: Any, habits: Habits | None = None) -> Rig:
    complaints = Complaints(dut)
    for reset in (dut.reset, dut.tx_reset, dut.rx_reset):
        reset.value = 1
    dut.skipped.value = dut.cfg_flr_in_process.value = 0
    dut.cfg_vf_status.value = dut.cfg_vf_flr_in_process.value = 0
    dut.cfg_interrupt_msix_vf_enable.value = dut.cfg_interrupt_msix_vf_mask.value = 0
    port = BOARD.port(dut)
    # The PCIe model reads its inputs from its first edge on, so they must have been reset.
    clock = Clock(dut.clock, 4, "ns")
    clock.start()
    await ClockCycles(dut.clock, 8)
    await FallingEdge(dut.clock)
    clock.stop()
    await Timer(2, "ns")

    host = Host(dut, BOARD.lanes, habits or Habits())
    await FallingEdge(dut.reset)
    port.listen()
    dut.tx_reset.value = dut.rx_reset.value = 0
    cocotb.start_soon(outputs_are_known(dut))
    await host.enumerate()
    return Rig(host, port, Driver(host.functions[0]), complaints)
