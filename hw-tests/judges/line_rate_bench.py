"""The AS02MC04's card top at 10 Gb/s with the shortest frames, from and to host memory."""

import random
from typing import Any

from cocotb.simtime import get_sim_time
from cocotb.triggers import Timer

from driver import Vi
from ethernet import Pcs
from formats import level, register, reserved, status
from rig import CARD, PEER, Rig, bench_test, power_on
from rules import until
from xgmii import SHORTEST_SLOT, pause_frame

FRAMES = 64
BYTE_NS = 0.8
QUANTUM_BYTES = 64
# 802.3 31B.3.7: at 10 Gb/s, no frame may start later than this after a pause frame has come.
REACTION_BYTES = 60 * QUANTUM_BYTES


def shortest_frame(destination: str, source: str) -> bytes:
    """Its type is the one for local experiments."""
    return bytes.fromhex(f"{destination}{source}88b5".replace(":", "")) + random.randbytes(46)


async def raw_queues(dut: Any) -> tuple[Rig, Pcs, Vi]:
    rig = await power_on(dut)
    await rig.driver.start(CARD)
    vi = await rig.driver.connect(reserved.RAW_VI, level.UNRELIABLE, PEER, 0)
    await rig.register_becomes(register.LINK, 1)
    assert isinstance(rig.port, Pcs)
    return rig, rig.port, vi


@bench_test
async def the_shortest_frames_pass_both_ways_at_line_rate(dut: Any) -> None:
    rig, port, vi = await raw_queues(dut)
    outgoing = [shortest_frame(PEER.mac, CARD.mac) for _ in range(FRAMES)]
    incoming = [shortest_frame(CARD.mac, PEER.mac) for _ in range(FRAMES)]
    targets = [rig.driver.buffer(60) for _ in incoming]
    for frame, target in zip(outgoing, targets, strict=True):
        vi.sends.post(rig.driver.buffer(frame))
        vi.receives.post(target)
    await vi.ring()
    for frame in incoming:
        port.send(frame)

    times = []
    for frame, target in zip(incoming, targets, strict=True):
        done = await vi.receives.done()
        times.append(get_sim_time("ns"))
        assert (done.status, done.length) == (status.DONE | status.OP_RECEIVE, 60)
        assert target.read() == frame
    for frame in outgoing:
        assert await port.receive() == frame

    assert port.outgoing.span(FRAMES) == port.incoming.span(FRAMES) == (FRAMES - 1) * SHORTEST_SLOT
    # No backlog has grown in a queue: the last frame took no longer to land than the first.
    assert times[-1] - times[0] < FRAMES * SHORTEST_SLOT * BYTE_NS


@bench_test
async def a_pause_frame_holds_the_card_back(dut: Any) -> None:
    rig, port, vi = await raw_queues(dut)
    port.send(pause_frame(0xFFFF))
    await Timer(200, "ns")
    frame = shortest_frame(PEER.mac, CARD.mac)
    vi.sends.post(rig.driver.buffer(frame))
    await vi.ring()
    await Timer(1, "us")
    assert not port.outgoing.starts
    port.send(pause_frame(0))
    assert await port.receive() == frame


@bench_test
async def a_pause_frame_stops_a_stream_in_time_and_for_its_quanta(dut: Any) -> None:
    rig, port, vi = await raw_queues(dut)
    quanta = 0x42
    frames = [shortest_frame(PEER.mac, CARD.mac) + random.randbytes(440) for _ in range(12)]
    for frame in frames:
        vi.sends.post(rig.driver.buffer(frame))
    await vi.ring()
    await until(lambda: port.outgoing.starts, "the first frame")
    port.send(pause_frame(quanta))
    for frame in frames:
        assert await port.receive() == frame

    ends, starts = port.outgoing.ends, port.outgoing.starts
    silence, last = max((starts[i + 1] - ends[i], starts[i]) for i in range(len(frames) - 1))
    assert quanta <= silence / QUANTUM_BYTES < quanta + 3
    assert last <= port.incoming.ends[0] + REACTION_BYTES
