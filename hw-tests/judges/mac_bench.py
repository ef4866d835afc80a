"""The 10G MAC alone, between cocotbext-eth's XGMII models and cocotbext-axi's streams."""

import random
from typing import Any

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, FallingEdge
from cocotbext.axi import AxiStreamBus, AxiStreamFrame, AxiStreamMonitor, AxiStreamSource
from cocotbext.eth import XgmiiFrame
from cocotbext.eth.constants import XgmiiCtrl

from rules import Complaints, outputs_are_known, until
from xgmii import DEFICIT, LOCAL_FAULT, MEAN_GAP, REMOTE_FAULT, SHORTEST_SLOT, Xgmii

PREAMBLE_BYTES, FCS_BYTES = 8, 4

# Each remainder of 8 and of 64, on both sides of the shortest frame, and the longest frames.
LENGTHS = [*range(60, 132), 1514, 4224]

bench_test = cocotb.test(timeout_time=200, timeout_unit="us")


def payload(length: int) -> bytes:
    return random.randbytes(length)


class Mac:
    def __init__(self, dut: Any, wire: Xgmii) -> None:
        self.dut = dut
        self.wire = wire
        self.source = AxiStreamSource(AxiStreamBus.from_prefix(dut, "tx"), dut.clock)
        self.monitor = AxiStreamMonitor(AxiStreamBus.from_prefix(dut, "rx"), dut.clock)

    def transmit(self, frame: bytes, bad: bool = False) -> None:
        # The lanes after the frame's end hold rubbish, which must not show in its padding.
        spare = -len(frame) % 64
        keep = [1] * len(frame) + [0] * spare
        self.source.send_nowait(AxiStreamFrame(frame + b"\xee" * spare, keep, tuser=int(bad)))

    async def received(self) -> bytes | None:
        """The next frame, or None if that is marked as bad."""
        await until(self.monitor.count, "a frame from the receiver")
        frame = self.monitor.recv_nowait(compact=False)
        data = bytes(byte for byte, kept in zip(frame.tdata, frame.tkeep, strict=True) if kept)
        return None if frame.tuser[-1] else data

    async def link_becomes(self, up: bool) -> None:
        await until(lambda: self.dut.link_up.value == up, "the link to change")


async def start(dut: Any) -> Mac:
    Complaints(dut)
    dut.reset.value = dut.signal_ok.value = 1
    dut.tx_tvalid.value = 0
    Clock(dut.clock, 6400, "ps").start()
    wire = Xgmii(dut, dut.clock, dut.clock)
    await ClockCycles(dut.clock, 4)
    dut.reset.value = 0
    wire.listen()
    cocotb.start_soon(outputs_are_known(dut))
    mac = Mac(dut, wire)
    await mac.link_becomes(True)
    await ClockCycles(dut.clock, 4)
    wire.sink.get_os()
    return mac


@bench_test
async def every_length_is_sent_from_both_lanes_with_the_mean_gap(dut: Any) -> None:
    mac = await start(dut)
    lengths = [*range(1, 60), *LENGTHS, *LENGTHS]
    random.shuffle(lengths)
    frames = [payload(length) for length in lengths]
    for frame in frames:
        mac.transmit(frame)
    for frame in frames:
        assert await mac.wire.receive() == frame.ljust(60, b"\0")

    tap = mac.wire.outgoing
    shapes = {(start % 8, end % 8) for start, end in zip(tap.starts, tap.ends, strict=True)}
    assert len(shapes) == 2 * 8
    slots = [PREAMBLE_BYTES + max(length, 60) + FCS_BYTES + MEAN_GAP for length in lengths]
    assert 0 <= sum(slots[:-1]) - tap.span(len(frames)) <= DEFICIT


@bench_test
@cocotb.parametrize(lane=[0, 4])
async def every_length_is_received(dut: Any, lane: int) -> None:
    mac = await start(dut)
    # After a long gap the model starts in lane 0, unless it is told not to.
    mac.wire.source.force_offset_start = lane == 4
    for length in LENGTHS:
        frame = payload(length)
        mac.wire.send(frame)
        assert await mac.received() == frame
        await ClockCycles(dut.clock, 2)
    assert {start % 8 for start in mac.wire.incoming.starts} == {lane}


@bench_test
async def the_shortest_gaps_are_enough(dut: Any) -> None:
    mac = await start(dut)
    mac.wire.source.ifg, mac.wire.source.enable_dic = 5, False
    frames = [payload(random.randint(60, 75)) for _ in range(150)]
    for frame in frames:
        mac.wire.send(frame)
    for frame in frames:
        assert await mac.received() == frame
    tap = mac.wire.incoming
    gaps = {(start - end, start % 8) for end, start in zip(tap.ends, tap.starts[1:], strict=False)}
    assert {(5, 0), (5, 4)} <= gaps


@bench_test
async def the_shortest_frames_pass_both_ways_at_line_rate(dut: Any) -> None:
    mac = await start(dut)
    frames = [payload(60) for _ in range(200)]
    for frame in frames:
        mac.transmit(frame)
        mac.wire.send(frame[::-1])
    for frame in frames:
        assert await mac.wire.receive() == frame
        assert await mac.received() == frame[::-1]
    for tap in (mac.wire.outgoing, mac.wire.incoming):
        assert tap.span(len(frames)) == (len(frames) - 1) * SHORTEST_SLOT


@bench_test
async def damaged_frames_are_marked_and_spare_their_neighbours(dut: Any) -> None:
    mac = await start(dut)
    damaged = []
    for length in range(60, 68):
        # A wrong bit in the first byte, the last, and each of the FCS.
        for place in (PREAMBLE_BYTES, -5, -4, -3, -2, -1):
            damaged.append(XgmiiFrame.from_payload(payload(length)))
            damaged[-1].data[place] ^= 1 << random.randrange(8)
        # An error character where its code is the right data, and where the terminate should be.
        data = bytearray(payload(length))
        data[length - 30] = XgmiiCtrl.ERROR
        inside, after = XgmiiFrame.from_payload(data), XgmiiFrame.from_payload(data)
        after.data.append(XgmiiCtrl.ERROR)
        for frame, place in ((inside, PREAMBLE_BYTES + length - 30), (after, -1)):
            frame.normalize()
            frame.ctrl[place] = 1
            damaged.append(frame)
        # Too short, though its FCS is right.
        damaged.append(XgmiiFrame.from_payload(payload(length - 8), min_len=0))

    for frame in damaged:
        good = payload(random.randint(60, 67))
        mac.wire.source.send_nowait(frame)
        mac.wire.send(good)
        assert await mac.received() is None, f"{frame} was taken"
        assert await mac.received() == good


@bench_test
async def a_frame_that_the_sender_gives_up_is_spoilt(dut: Any) -> None:
    mac = await start(dut)
    good = payload(70)
    mac.transmit(payload(100), bad=True)
    mac.transmit(good)
    spoilt = await mac.wire.sink.recv()
    assert spoilt.ctrl and spoilt.data[-1] == XgmiiCtrl.ERROR
    assert await mac.wire.receive() == good


@bench_test
async def link_faults_are_answered(dut: Any) -> None:
    mac = await start(dut)
    wire = mac.wire
    # 802.3 46.3.4: a local fault is answered with remote faults, and a remote fault with idles.
    for signal, fault, answer in (
        (True, LOCAL_FAULT, REMOTE_FAULT),
        (True, REMOTE_FAULT, None),
        (False, None, REMOTE_FAULT),
    ):
        dut.signal_ok.value = signal
        wire.source.set_seq_os(fault)
        await mac.link_becomes(False)
        mac.transmit(payload(60))
        await ClockCycles(dut.clock, 40)
        assert wire.sink.get_os()[0] == answer
        assert not wire.pending(), "a frame was sent while the link was down"

        # A fault lasts until 128 columns, of 4 bytes each, have passed without one.
        dut.signal_ok.value = 1
        wire.source.set_seq_os(None)
        cleared = wire.incoming.now
        await mac.link_becomes(True)
        assert 128 <= (wire.incoming.now - cleared) // 4 < 128 + 16
        await ClockCycles(dut.clock, 4)
        wire.sink.get_os()
        mac.transmit(frame := payload(60))
        assert await wire.receive() == frame
        assert wire.sink.get_os()[0] is None


@bench_test
async def a_fault_needs_four_ordered_sets(dut: Any) -> None:
    mac = await start(dut)
    # The model sends two in each cycle.
    for up in (True, False):
        await FallingEdge(dut.clock)
        mac.wire.source.set_seq_os(LOCAL_FAULT)
        await FallingEdge(dut.clock)
        mac.wire.source.set_seq_os(None)
        await ClockCycles(dut.clock, 20)
        assert dut.link_up.value == up
