"""Send, RDMA Write and RDMA Read, each way between a card top and the peer."""

import random
from typing import Any

import cocotb

from formats import counter, level, status
from host import Habits
from peer import MTU
from rig import bench_test, power_on
from transfers import PAGE_BYTES, be_written_and_read, read, receive, send, write

USUAL = Habits()
AWKWARD = Habits(
    max_payload=128, max_read_request=128, extended_tags=False, splits=True, dawdles=True
)


@bench_test
@cocotb.parametrize(habits=[cocotb.Param(USUAL, "usual"), cocotb.Param(AWKWARD, "awkward")])
async def every_operation_moves_its_bytes(dut: Any, habits: Habits) -> None:
    rig = await power_on(dut, habits)
    vi, peer = await rig.connect(level.RECEPTION)
    for operation in (send, write, read, receive, be_written_and_read):
        # Three packets, across a 4 KiB boundary; within one dword; and at random.
        await operation(vi, peer, 2 * MTU + 2 * random.randrange(200) + 1, -333)
        await operation(vi, peer, 2, 1)
        for _ in range(2):
            await operation(vi, peer, random.randint(3, 300), random.randrange(PAGE_BYTES))
    assert not rig.port.pending()
    assert await rig.driver.counter(counter.RESENDS) == 0

    # The card uses what the host allows, so it has read the settings right.
    assert max(4 * tlp.length for tlp in rig.host.writes) == habits.max_payload
    assert max(4 * tlp.length for tlp in rig.host.reads) > habits.max_read_request // 2
    assert (max(tlp.tag for tlp in rig.host.reads) >= 32) == habits.extended_tags


@bench_test
async def the_longest_packets_pass(dut: Any) -> None:
    rig = await power_on(dut)
    vi, peer = await rig.connect(level.RECEPTION, mtu=4096)
    for operation in (write, be_written_and_read):
        await operation(vi, peer, 4096 + 99, 35)


@bench_test
async def segments_are_gathered_and_scattered(dut: Any) -> None:
    rig = await power_on(dut, Habits(splits=True))
    vi, peer = await rig.connect()
    # Every number of dwords that a beat of either width can end with, in RC and in RQ.
    lengths = [4 * dwords - random.randrange(4) for dwords in range(1, 34)]
    sources = [rig.driver.buffer(length) for length in lengths]
    targets = [rig.driver.buffer(length) for length in lengths]
    payload = b"".join(source.read() for source in sources)

    vi.sends.post(*sources)
    await vi.ring()
    await peer.expect("SEND", payload)
    assert (await vi.sends.done()).status == status.DONE | status.OP_SEND

    vi.receives.post(*targets)
    await peer.send("SEND", payload)
    assert (await vi.receives.done()).length == len(payload)
    assert b"".join(target.read() for target in targets) == payload


@bench_test
async def a_pushed_entry_is_sent_without_reading_the_ring(dut: Any) -> None:
    rig = await power_on(dut)
    vi, peer = await rig.connect()
    # With no payload the packet is shorter than Ethernet allows, and must be padded.
    for length in (13, 0):
        buffer = rig.driver.buffer(length)
        await vi.ring(pushed=vi.sends.post(buffer, inline=True))
        await peer.expect("SEND", buffer.read())
        assert (await vi.sends.done()).status == status.DONE | status.OP_SEND
    assert await rig.driver.counter(counter.PUSHES) == 2
    # The card looks ahead in the receive ring when the VI starts, and reads nothing else.
    ring = vi.receives.ring
    assert all(0 <= tlp.address - ring.iova < ring.length for tlp in rig.host.reads)
