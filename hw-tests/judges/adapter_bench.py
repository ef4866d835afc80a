"""A card top's four physical functions: the one that manages it, and three virtual adapters."""

import random
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from cocotb.triggers import Timer
from cocotbext.pcie.core.tlp import Tlp, TlpType

from driver import PAGE, Driver, Vi, mac_number
from formats import adapter, bar, counter, doorbell, functions, level, pack, register, status
from host import Habits
from peer import MTU, Address, Peer
from rig import BOARD, CARD, FIRST_PSN, PEER, Rig, bench_test, power_on
from rules import until
from transfers import be_written_and_read, read, receive, send

# What each function gets of the benches' small tables.
SLOTS = {adapter.VIS: 3, adapter.REGIONS: 4, adapter.CQS: 4, adapter.POOLS: 1}
PATIENCE_CYCLES = 1024


def address(function: int) -> Address:
    """All use the same VI number, region and IOVAs, each in its own window and domain."""
    return replace(CARD, mac=f"02:12:34:56:78:{function:02x}", ip=f"10.1.2.{10 + function}")


def block(function: int, offset: int) -> int:
    return int(bar.ADAPTERS + function * adapter.BYTES + offset)


async def comes_true(condition: Callable[[], Awaitable[object]], what: str) -> None:
    for _ in range(200):
        if await condition():
            return
        await Timer(40, "ns")
    raise AssertionError(f"waited in vain for {what}")


@dataclass
class SharedCard:
    rig: Rig
    drivers: list[Driver]

    async def state(self, function: int) -> Any:
        return await self.drivers[0].fields(block(function, adapter.STATUS), "FunctionStatus")

    async def is_ready(self, function: int) -> bool:
        state = await self.state(function)
        return bool(state.enabled and not state.resetting and not state.stalled)

    async def is_stalled(self, function: int) -> bool:
        return bool((await self.state(function)).stalled)

    async def start(
        self, function: int, peer: Address = PEER, reliability: int = level.DELIVERY
    ) -> Vi:
        await self.drivers[function].start(address(function))
        return await self.drivers[function].connect(CARD.qpn, reliability, peer, FIRST_PSN)

    async def connect(self, function: int, reliability: int = level.DELIVERY) -> tuple[Vi, Peer]:
        vi = await self.start(function, PEER, reliability)
        return vi, Peer(self.rig.port, PEER, address(function), FIRST_PSN, MTU)

    async def function_level_reset(self, function: int) -> None:
        """The model has the ports for it, but leaves them alone."""
        dut = self.rig.host.dut
        dut.cfg_flr_in_process.value = 1 << function
        await until(lambda: int(dut.cfg_flr_done.value), "cfg_flr_done")
        assert dut.cfg_flr_done.value == 1 << function
        dut.cfg_flr_in_process.value = 0
        await until(lambda: dut.cfg_flr_done.value == 0, "cfg_flr_done to fall")


async def four_functions(dut: Any, habits: Habits | None = None) -> SharedCard:
    rig = await power_on(dut, replace(habits or Habits(), functions=functions.PHYSICAL))
    return SharedCard(rig, [rig.driver, *map(Driver, rig.host.functions[1:])])


async def share(card: SharedCard) -> SharedCard:
    manager = card.drivers[0]
    tenth = BOARD.gbps * functions.RATE_CYCLES // 20
    for function in range(functions.PHYSICAL):
        for table, count in SLOTS.items():
            window = pack("Window", first=function * count, count=count)
            await manager.write(block(function, table), window)
        rates = pack("Share", minimum=tenth, read_tags=32)
        await manager.write(block(function, adapter.SHARE), rates)
        if function != functions.MANAGEMENT:
            member = pack("Membership", mac=mac_number(address(function).mac), enabled=True)
            await manager.write(block(function, adapter.MEMBERSHIP), member)
            await comes_true(partial(card.is_ready, function), "the adapter")
    await card.rig.register_becomes(register.LINK, 1)
    return card


@bench_test
async def each_function_has_its_own_registers(dut: Any) -> None:
    card = await four_functions(dut, Habits(dawdles=True))
    # VFIO resets a function that it opens, also one that nobody has set up.
    await card.function_level_reset(3)
    await share(card)
    for number, driver in enumerate(card.drivers):
        await driver.write(register.SCRATCH, 100 + number)
    # An adapter cannot switch another off.
    await card.drivers[1].write(block(2, adapter.MEMBERSHIP), 0)
    assert await card.drivers[1].read(block(2, adapter.MEMBERSHIP)) == 0

    for number, driver in enumerate(card.drivers):
        assert await driver.read(register.SCRATCH) == 100 + number
        state = await driver.fields(register.FUNCTION, "FunctionStatus")
        assert (state.function, state.enabled, state.shared) == (number, True, True)
        request = Tlp()
        request.fmt_type = TlpType.MEM_READ
        request.set_addr_be(driver.function.device.bar_addr[0] + register.MAGIC, 8)
        (answer,) = await card.rig.host.root.perform_nonposted_operation(request)
        assert answer.get_data() == b"VIADUCT\0"
        assert answer.completer_id == driver.function.model.pcie_id


@bench_test
async def each_function_moves_its_own_memory_and_has_its_own_interrupts(dut: Any) -> None:
    card = await share(await four_functions(dut, Habits(splits=True, dawdles=True)))
    links = [
        await card.connect(function, level.RECEPTION) for function in range(functions.PHYSICAL)
    ]
    for operation in (send, read, receive, be_written_and_read):
        for vi, peer in links:
            await operation(vi, peer, random.randint(1, MTU + 100), random.randrange(4096))

    # Of two functions that are interrupted, one is masked.
    interrupts: list[int] = []

    async def handler(function: int) -> None:
        interrupts.append(function)

    for function in (1, 3):
        device = card.drivers[function].function.device
        assert await device.alloc_irq_vectors(bar.PAGES, bar.PAGES) == bar.PAGES
        device.request_irq(PAGE, partial(handler, function))
    await card.drivers[1].function.mask(True)
    for function in (1, 3):
        await card.drivers[function].ring(doorbell.ARM, 1)
        await receive(*links[function], 8, 0)
    await until(lambda: interrupts, "an interrupt")
    assert interrupts == [3]
    await card.drivers[1].function.mask(False)
    await until(lambda: len(interrupts) > 1, "the masked interrupt")
    assert interrupts == [3, 1]
    messages = [tlp for tlp in card.rig.host.writes if tlp.fmt_type == TlpType.MEM_WRITE]
    assert [tlp.requester_id.function for tlp in messages] == [3, 1]


@bench_test
async def two_adapters_talk_inside_the_card(dut: Any) -> None:
    card = await share(await four_functions(dut))
    sender, receiver = await card.start(1, address(2)), await card.start(2, address(1))
    source, target = sender.driver.buffer(MTU + 77, 5), receiver.driver.buffer(MTU + 77, 9)
    receiver.receives.post(target)
    sender.sends.post(source)
    await sender.ring()
    assert (await sender.sends.done()).status == status.DONE | status.OP_SEND
    assert (await receiver.receives.done()).length == source.length
    assert target.read() == source.read()
    assert not card.rig.port.pending()


@bench_test
async def a_function_is_reset_or_loses_bus_mastering_alone(dut: Any) -> None:
    card = await share(await four_functions(dut))
    bystander = await card.connect(2)
    await card.drivers[2].write(register.SCRATCH, 2)
    for function in (1, functions.MANAGEMENT):
        driver = card.drivers[function]
        vi, _ = await card.connect(function)
        await driver.write(register.SCRATCH, 1)
        await driver.function.device.clear_master()
        vi.sends.post(driver.buffer(40))
        # The model would drop a request of this function now, and complain.
        await vi.ring()
        await send(*bystander, 100, 7)

        await card.function_level_reset(function)
        await driver.function.device.set_master()
        assert await driver.read(register.SCRATCH) == 0
        await send(*await card.connect(function), 100, 7)
        await receive(*bystander, 100, 7)
    assert await card.drivers[2].read(register.SCRATCH) == 2


@bench_test
async def a_silent_host_is_cut_off_until_its_reset(dut: Any) -> None:
    card = await share(await four_functions(dut))
    await card.drivers[0].write(register.PATIENCE, PATIENCE_CYCLES)
    bystander, (vi, _) = await card.connect(1), await card.connect(3)
    driver = vi.driver
    driver.function.answering.clear()
    vi.sends.post(driver.buffer(40))
    await vi.ring()
    await until(lambda: any(card.rig.host.block.active_request), "a read")
    await send(*bystander, 100, 7)
    await comes_true(partial(card.is_stalled, 3), "the stall")
    errors = [await each.counter(counter.DMA_READ_ERRORS) for each in card.drivers[1:]]
    assert errors[:2] == [0, 0] and errors[2] > 0

    # The answers come at last, and are thrown away.
    driver.function.answering.set()
    await receive(*bystander, 100, 7)
    await driver.write(register.RESET, 1)
    await driver.read(register.RESET)
    await comes_true(partial(card.is_ready, 3), "the reset")
    await send(*await card.connect(3), 100, 7)
