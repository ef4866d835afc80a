"""Atomics, pools and flow control, between a card top and the peer."""

import random
from typing import Any

from cocotb.simtime import get_sim_time
from cocotb.triggers import Timer

from driver import HANDLE, LOG_DEPTH, PAGE, WorkQueue
from formats import atomic, command, counter, doorbell, kind, level, pack, status
from peer import ACK, MTU, NOT_READY, atomic_eth
from rig import CARD, bench_test, power_on

POOL = 37
REMOTE_ADDRESS, REMOTE_HANDLE = 0xFEDC_BA98_7654_3218, 0x1357_9BDF


@bench_test
async def the_card_asks_for_atomics(dut: Any) -> None:
    rig = await power_on(dut)
    vi, peer = await rig.connect()
    for number, name in [(atomic.FETCH_ADD, "FETCH_ADD"), (atomic.COMPARE_SWAP, "COMPARE_SWAP")]:
        operand, original = random.getrandbits(64), random.getrandbits(64)
        compare = random.getrandbits(64) * (number == atomic.COMPARE_SWAP)
        result = rig.driver.buffer(8, 56)
        vi.sends.post(
            atomic=number,
            data=compare << 64 | operand,
            remote_address=REMOTE_ADDRESS,
            remote_handle=REMOTE_HANDLE,
            result_address=result.address,
            result_handle=HANDLE,
        )
        await vi.ring()
        header = atomic_eth(REMOTE_ADDRESS, REMOTE_HANDLE, operand, compare)
        await peer.serve_atomic(name, header, original)
        assert (await vi.sends.done()).status == status.DONE | status.OP_ATOMIC
        assert result.read() == original.to_bytes(8, "little")


@bench_test
async def the_card_carries_out_each_atomic_once(dut: Any) -> None:
    rig = await power_on(dut)
    _, peer = await rig.connect(level.RECEPTION, remote_atomic=True)
    first, swapped = 0x1122_3344_FFFF_FFFF, random.getrandbits(64)
    target = rig.driver.buffer(first.to_bytes(8, "little"), 40)
    steps = [
        ("FETCH_ADD", 2, 0, first, first + 2),
        ("COMPARE_SWAP", swapped, first, first + 2, first + 2),
        ("COMPARE_SWAP", swapped, first + 2, first + 2, swapped),
    ]
    for name, operand, compare, before, after in steps:
        header = atomic_eth(target.address, HANDLE, operand, compare)
        assert await peer.atomic(name, header) == before
        assert target.read() == after.to_bytes(8, "little")
        # As if the answer had been lost.
        peer.send_psn -= 1
        assert await peer.atomic(name, header) == before
        assert target.read() == after.to_bytes(8, "little")
    assert await rig.driver.counter(counter.ATOMICS) == len(steps)


@bench_test
async def a_pool_runs_low_then_dry_and_gets_a_buffer_back(dut: Any) -> None:
    rig = await power_on(dut)
    driver = rig.driver
    await driver.start(CARD)
    pool = WorkQueue(driver, CARD.qpn, driver.receives, kind.POOL_RECEIVE)
    setup = pack("PoolSetup", ring=pool.ring.iova, log_depth=LOG_DEPTH, page=PAGE, mark=2)
    await driver.command(command.START_POOL, POOL, setup)
    _, peer = await rig.start_vi(level.DELIVERY, MTU, has_pool=True, pool=POOL, flow_control=True)

    buffers = {number: driver.buffer(2 * MTU) for number in (0xBEEF, 5)}
    for number, buffer in buffers.items():
        pool.post(buffer, immediate=number)
    await driver.ring(doorbell.POOL, pack("Ring", vi=POOL, producer=pool.posted))
    await driver.command(command.ARM_POOL, POOL, setup)
    for number, buffer in buffers.items():
        payload = random.randbytes(MTU + 9)
        await peer.send("SEND", payload)
        assert (await pool.done(number)).length == len(payload)
        assert buffer.read().startswith(payload)
    await driver.answers.expect(kind.POOL_LOW, POOL)

    assert await peer.send_one("SEND_FIRST", bytes(MTU)) == NOT_READY
    pool.post(driver.buffer(2 * MTU), immediate=77)
    await driver.ring(doorbell.POOL, pack("Ring", vi=POOL, producer=pool.posted))
    # A waiting VI's packets are refused until the card has read the new entry.
    await Timer(1, "us")
    assert await peer.send_one("SEND_FIRST", bytes(MTU)) == ACK
    await driver.command(command.STOP_VI, CARD.qpn)
    assert driver.receives.peek(), "the stop was answered before the buffer came back"
    await driver.receives.expect(kind.POOL_RETURN, CARD.qpn, 77)
    assert await driver.counter(counter.POOL_BUFFERS) == 3


@bench_test
async def the_card_waits_after_an_rnr_nak_and_sends_again(dut: Any) -> None:
    rig = await power_on(dut)
    vi, peer = await rig.connect(flow_control=True)
    buffer = rig.driver.buffer(40)
    vi.sends.post(buffer)
    await vi.ring()
    await peer.put_off_send()
    refused = get_sim_time("us")
    await peer.expect("SEND", buffer.read())
    assert get_sim_time("us") - refused >= 10
    assert (await vi.sends.done()).status == status.DONE | status.OP_SEND
    assert await rig.driver.counter(counter.RNR_NAKS) == 1
