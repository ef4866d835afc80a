"""cocotbext-eth's XGMII models on a design's pins, and the rules of IEEE 802.3 that they skip."""

from typing import Any

import cocotb
from cocotb.triggers import RisingEdge
from cocotbext.eth import XgmiiFrame, XgmiiSink, XgmiiSource
from cocotbext.eth.constants import ETH_PREAMBLE, XgmiiCtrl

from rules import until

# Sequence ordered sets.
LOCAL_FAULT = 1
REMOTE_FAULT = 2

# The shortest frame with its FCS, its preamble and the gap that follows.
SHORTEST_SLOT = 84
MEAN_GAP = 12
# What the deficit idle count may owe.
DEFICIT = 3


def pause_frame(quanta: int) -> bytes:
    header = bytes.fromhex("0180c2000001 020000000009 8808 0001")
    return header + quanta.to_bytes(2, "big")


class Tap:
    """Notes where frames start and end on an XGMII, in bytes from when it was made."""

    def __init__(self, data: Any, control: Any, clock: Any, strict: bool) -> None:
        self.now = 0
        self.starts: list[int] = []
        self.ends: list[int] = []
        self.strict = strict
        self._owed = 0
        cocotb.start_soon(self._run(data, control, clock))

    async def _run(self, data: Any, control: Any, clock: Any) -> None:
        while True:
            await RisingEdge(clock)
            characters, flags = int(data.value).to_bytes(8, "little"), int(control.value)
            for lane in (0, 4):
                self._column(characters[lane : lane + 4], flags >> lane & 0xF)
                self.now += 4

    def _column(self, characters: bytes, flags: int) -> None:
        in_frame = len(self.starts) > len(self.ends)
        if not in_frame and (characters[0], flags) == (XgmiiCtrl.SEQ_OS, 1):
            return
        for lane, character in enumerate(characters):
            is_control = flags >> lane & 1
            if in_frame:
                if is_control and character not in (XgmiiCtrl.ERROR, XgmiiCtrl.START):
                    self.ends.append(self.now + lane)
                    in_frame = False
                    assert character == XgmiiCtrl.TERM or not self.strict, "no terminate"
            elif is_control and character == XgmiiCtrl.START and lane == 0:
                self._check_gap()
                self.starts.append(self.now)
                in_frame = True
            elif self.strict:
                assert is_control and character == XgmiiCtrl.IDLE, f"{character:#x} between frames"

    def _check_gap(self) -> None:
        if self.strict and self.ends:
            self._owed = max(0, self._owed + MEAN_GAP - (self.now - self.ends[-1]))
            assert self._owed <= DEFICIT, f"the gaps are {self._owed} bytes short"

    def span(self, frames: int) -> int:
        """Bytes from the start of the first of the latest frames to the start of the last."""
        return self.starts[-1] - self.starts[-frames]


class Xgmii:
    """Make it while the design is in reset, and call `listen` once that is over."""

    def __init__(self, dut: Any, tx_clock: Any, rx_clock: Any) -> None:
        self._out = (dut.xgmii_txd, dut.xgmii_txc, tx_clock)
        self._in = (dut.xgmii_rxd, dut.xgmii_rxc, rx_clock)
        self.source = XgmiiSource(*self._in)

    def listen(self) -> None:
        self.sink = XgmiiSink(*self._out)
        self.outgoing = Tap(*self._out, strict=True)
        self.incoming = Tap(*self._in, strict=False)

    def send(self, frame: bytes, damaged: bool = False) -> None:
        encoded = XgmiiFrame.from_payload(frame)
        encoded.data[-1] ^= damaged
        self.source.send_nowait(encoded)

    async def receive(self) -> bytes:
        await until(self.sink.count, "a frame on XGMII")
        frame = self.sink.recv_nowait()
        assert frame.ctrl is None, f"a control character within {frame}"
        assert frame.get_preamble() == ETH_PREAMBLE, f"a wrong preamble: {frame}"
        assert frame.check_fcs(), f"a wrong FCS: {frame}"
        assert len(frame.get_payload()) >= 60, f"a short frame: {frame}"
        return bytes(frame.get_payload())

    def pending(self) -> int:
        return int(self.sink.count())
