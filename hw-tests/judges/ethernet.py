"""Stand-ins for each board's Ethernet IP: its clocks, its status, and cocotbext-eth's models."""

from typing import Any, Protocol

import cocotb
from cocotb.clock import Clock
from cocotbext.eth import EthMac
from cocotbext.eth.eth_mac import AxiStreamBus

from rules import stream_is_sound, until
from xgmii import LOCAL_FAULT, REMOTE_FAULT, Xgmii


class Port(Protocol):
    """Frames are without their FCS."""

    def listen(self) -> None: ...
    def send(self, frame: bytes, damaged: bool = False) -> None: ...
    async def receive(self) -> bytes: ...
    def pending(self) -> int: ...
    def set_link(self, signal: bool, remote_fault: bool = False) -> None: ...
    def signals_fault(self) -> bool:
        """Whether the card tells its peer that it hears nothing."""


class Cmac:
    """The U50's 100G MAC, whose one clock of 322.265625 MHz serves both directions."""

    def __init__(self, dut: Any) -> None:
        self.dut = dut
        for clock in (dut.tx_clock, dut.rx_clock):
            Clock(clock, 3_103_030, "fs").start()
        dut.s_axis_rx_tvalid.value = 0
        dut.m_axis_tx_tready.value = 0
        self.set_link(True)

    def listen(self) -> None:
        dut = self.dut
        self.mac = EthMac(
            tx_bus=AxiStreamBus.from_prefix(dut, "m_axis_tx"),
            tx_clk=dut.tx_clock,
            tx_rst=dut.tx_reset,
            rx_bus=AxiStreamBus.from_prefix(dut, "s_axis_rx"),
            rx_clk=dut.rx_clock,
            rx_rst=dut.rx_reset,
            speed=100 * 10**9,
        )
        # The model cannot mark a frame as bad, so the mark is added as its beats go by.
        self._send_beat, self.mac.rx.stream.send = self.mac.rx.stream.send, self._mark
        self._verdicts: list[bool] = []
        cocotb.start_soon(
            stream_is_sound(dut, "m_axis_tx", dut.tx_clock, dut.tx_reset, self._check)
        )

    async def _mark(self, beat: Any) -> None:
        if beat.tlast:
            beat.tuser = int(self._verdicts.pop(0))
        await self._send_beat(beat)

    def _check(self, beats: list[dict[str, int]]) -> None:
        assert beats[0]["tkeep"].bit_count() >= 60, "a short frame, which can lock the CMAC up"
        assert not beats[-1]["tuser"], "a frame that is marked as bad"

    def send(self, frame: bytes, damaged: bool = False) -> None:
        assert self.dut.ctl_rx_enable.value, "the CMAC's receiver is off"
        self._verdicts.append(damaged)
        self.mac.rx.send_nowait(frame.ljust(60, b"\0"))

    async def receive(self) -> bytes:
        await until(self.pending, "a frame from the card")
        assert self.dut.ctl_tx_enable.value, "the CMAC's transmitter is off"
        return bytes(self.mac.tx.recv_nowait())

    def pending(self) -> int:
        return int(self.mac.tx.count())

    def set_link(self, signal: bool, remote_fault: bool = False) -> None:
        self.dut.stat_rx_aligned.value = signal
        self.dut.stat_rx_remote_fault.value = remote_fault

    def signals_fault(self) -> bool:
        return bool(self.dut.ctl_tx_send_rfi.value) and not self.dut.ctl_tx_enable.value


class Pcs(Xgmii):
    """The AS02MC04's 10G PCS. Its clocks lie 100 ppm to either side of 156.25 MHz."""

    def __init__(self, dut: Any) -> None:
        self.dut = dut
        Clock(dut.tx_clock, 6_400_640, "fs").start()
        Clock(dut.rx_clock, 6_399_360, "fs").start()
        super().__init__(dut, dut.tx_clock, dut.rx_clock)
        dut.stat_rx_hi_ber.value = 0
        self.set_link(True)

    def set_link(self, signal: bool, remote_fault: bool = False) -> None:
        self.dut.stat_rx_block_lock.value = signal
        self.source.set_seq_os(
            LOCAL_FAULT if not signal else REMOTE_FAULT if remote_fault else None
        )

    def signals_fault(self) -> bool:
        """Since the last call."""
        return bool(self.sink.get_os() == (REMOTE_FAULT, False))
