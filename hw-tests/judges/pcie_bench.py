"""A card top as a PCIe function: its BAR, its completions, MSI-X, bus mastering and resets."""

import random
from functools import partial
from typing import Any

from cocotb.triggers import Timer
from cocotbext.pcie.core.tlp import CplStatus, Tlp, TlpType

from driver import PAGE, Buffer
from formats import bar, counter, doorbell, identity, pack, register, status
from host import MEMORY_BYTES, Habits
from peer import MTU
from rig import BOARD, bench_test, power_on
from rules import until
from transfers import receive, send

VECTOR_BYTES = 16
# Several times as long as the card takes over anything that it has been told to do.
QUIET_NS = 400


@bench_test
async def registers_are_read_and_written(dut: Any) -> None:
    rig = await power_on(dut, Habits(dawdles=True))
    driver, window = rig.driver, rig.driver.function.bar
    assert await window.read(register.MAGIC, 8) == b"VIADUCT\0"
    assert await window.read(register.MAGIC + 4, 4) == b"UCT\0"
    assert await driver.read(register.VERSION) == identity.VERSION
    bus = await driver.fields(register.BUS, "BusStatus")
    assert (bus.lanes, bus.generation) == (BOARD.lanes, 3)
    assert (bus.built_lanes, bus.built_generation) == (BOARD.lanes, 3)

    await driver.write(register.SCRATCH, 0x0123_4567_89AB_CDEF)
    assert await driver.read(register.SCRATCH) == 0x0123_4567_89AB_CDEF

    # A read of a size that the registers lack is aborted, not left to time out.
    for length in (1, 64):
        request = Tlp()
        request.fmt_type = TlpType.MEM_READ
        request.set_addr_be(rig.driver.function.device.bar_addr[0], length)
        (answer,) = await rig.host.root.perform_nonposted_operation(request)
        assert answer.status == CplStatus.CA

    # Writes of one to five beats at 256 bits, from even and odd dwords, into the MSI-X table.
    table = bytearray(10 * VECTOR_BYTES)
    await window.write(bar.MSIX_TABLE, table)
    for start, dwords in ((0, 32), (1, 21), (20, 4), (23, 5), (27, 12), (2, 13), (38, 1)):
        for dword in range(start, start + dwords):
            value = (random.getrandbits(30) << 2, *random.choices(range(1 << 32), k=2), 1)[
                dword % 4
            ]
            table[4 * dword : 4 * dword + 4] = value.to_bytes(4, "little")
        await window.write(bar.MSIX_TABLE + 4 * start, table[4 * start : 4 * (start + dwords)])
    for at in range(0, len(table), 8):
        assert await window.read(bar.MSIX_TABLE + at, 8) == table[at : at + 8], f"at {at}"


@bench_test
async def an_interrupt_follows_the_completion_and_obeys_the_masks(dut: Any) -> None:
    rig = await power_on(dut)
    function, driver = rig.driver.function, rig.driver
    assert await function.device.alloc_irq_vectors(bar.PAGES, bar.PAGES) == bar.PAGES
    vi, peer = await rig.connect()
    # For each interrupt, whether the completion queue had its entry by then.
    interrupts: list[bool] = []

    async def handler() -> None:
        interrupts.append(driver.receives.peek() is not None)

    function.device.request_irq(PAGE, handler)

    async def mask_vector(masked: bool) -> None:
        await function.bar.write_dword(bar.MSIX_TABLE + PAGE * VECTOR_BYTES + 12, masked)

    for mask in (None, mask_vector, function.mask):
        if mask:
            await mask(True)
        await driver.ring(doorbell.ARM, 1)
        vi.receives.post(driver.buffer(8))
        await peer.send("SEND", b"wake up!")
        if mask:
            await until(driver.receives.peek, "the receive")
            await rig.register_becomes(bar.MSIX_PENDING, 1 << PAGE)
            assert not interrupts
            await mask(False)
        await until(lambda: interrupts, "an interrupt")
        assert interrupts.pop()
        await vi.receives.done()
    assert await driver.counter(counter.INTERRUPTS) == 3
    assert [vector.data for vector in function.device.msi_vectors if vector.event.is_set()] == [
        PAGE
    ]


@bench_test
async def completions_may_share_a_beat(dut: Any) -> None:
    rig = await power_on(dut, Habits(splits=True))
    vi, peer = await rig.connect()
    completions = rig.host.block.rc_source
    # Completions of one dword, each of a quarter of the widest beat; then a mixture.
    for shapes in (
        [(random.randint(1, 3), 1) for _ in range(12)],
        [(random.randint(1, 70), random.randrange(64)) for _ in range(12)],
    ):
        buffers = [rig.driver.buffer(*shape) for shape in shapes]
        vi.sends.post(*buffers)
        await vi.ring()
        # Once the segments have been read, the host holds its answers back until they queue up.
        await until(partial(rig.host.was_asked_for, buffers[0].iova), "a payload's read")
        completions.pause = True
        await Timer(QUIET_NS, "ns")
        completions.pause = False
        await peer.expect("SEND", b"".join(buffer.read() for buffer in buffers))
        assert (await vi.sends.done()).status == status.DONE | status.OP_SEND
    assert rig.host.most_straddled == BOARD.lanes // 4


@bench_test
async def a_read_that_the_host_refuses_sends_nothing(dut: Any) -> None:
    rig = await power_on(dut)
    vi, _ = await rig.connect()
    rig.complaints.expected += ["Memory request did not match", "Bad status"]
    vi.sends.post(Buffer(rig.driver.function, MEMORY_BYTES, 40))
    await vi.ring()
    await rig.register_becomes(bar.COUNTERS + 8 * counter.DMA_READ_ERRORS, 1)
    await Timer(QUIET_NS, "ns")
    assert not rig.port.pending()


@bench_test
async def requests_wait_for_bus_mastering(dut: Any) -> None:
    rig = await power_on(dut)
    vi, peer = await rig.connect()
    await rig.driver.function.device.clear_master()
    buffer = rig.driver.buffer(40)
    vi.sends.post(buffer)
    await vi.ring()
    # The model would drop a request now, and complain.
    await Timer(QUIET_NS, "ns")
    await rig.driver.function.device.set_master()
    await peer.expect("SEND", buffer.read())


@bench_test
async def a_reset_amid_traffic_leaves_a_working_card(dut: Any) -> None:
    rig = await power_on(dut, Habits(splits=True, dawdles=True))
    driver = rig.driver
    vi, peer = await rig.connect()
    await driver.write(register.SCRATCH, 1)
    await driver.write(register.PORT_CONTROL, pack("PortControl", no_shortcut=True))
    vi.sends.post(driver.buffer(16 * MTU, 3))
    await vi.ring()
    await until(rig.port.pending, "the first packet")
    await driver.write(register.RESET, 1)
    await rig.register_becomes(register.RESET, 0)
    assert not any(rig.host.block.active_request), "a read outlives the reset"
    for cleared in (register.SCRATCH, register.IP_ADDRESS, bar.COUNTERS + 8 * counter.TX_FRAMES):
        assert await driver.read(cleared) == 0
    assert not (await driver.fields(register.PORT_CONTROL, "PortControl")).no_shortcut

    # What was on its way out is whole.
    await Timer(QUIET_NS, "ns")
    while rig.port.pending():
        await rig.port.receive()
        await Timer(2 * 8 * MTU // BOARD.gbps, "ns")
    vi, peer = await rig.connect()
    await send(vi, peer, 100, 7)
    await receive(vi, peer, 100, 7)


@bench_test
async def a_function_reset_is_answered(dut: Any) -> None:
    """The model has the ports for it, but leaves them alone."""
    rig = await power_on(dut)
    await rig.driver.write(register.SCRATCH, 1)
    await rig.register_becomes(register.SCRATCH, 1)
    assert dut.cfg_flr_done.value == 0
    dut.cfg_flr_in_process.value = 1
    await until(lambda: dut.cfg_flr_done.value == 1, "cfg_flr_done")
    dut.cfg_flr_in_process.value = 0
    await until(lambda: dut.cfg_flr_done.value == 0, "cfg_flr_done to fall")
    assert await rig.driver.read(register.SCRATCH) == 0
