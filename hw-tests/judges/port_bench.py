"""A card top's Ethernet side: the link, bad frames, the MAC's resets, and loopback."""

import random
from dataclasses import replace
from typing import Any

from cocotb.triggers import Timer

from formats import bar, counter, level, pack, register, status
from host import Habits
from peer import MTU, code
from rig import BOARD, CARD, FIRST_PSN, bench_test, power_on
from rules import until
from transfers import receive, send


@bench_test
async def damaged_frames_are_dropped(dut: Any) -> None:
    rig = await power_on(dut)
    vi, peer = await rig.connect()
    # Were either taken, it would find no receive, and break the connection.
    frame = peer.frame(code("SEND_ONLY"), FIRST_PSN, bytes(4))
    rig.port.send(frame[:-1] + bytes([frame[-1] ^ 1]))
    await rig.register_becomes(bar.COUNTERS + 8 * counter.RX_BAD_ICRC, 1)
    rig.port.send(frame, damaged=True)
    await rig.register_becomes(bar.COUNTERS + 8 * counter.RX_BAD_FCS, 1)
    # The first message since power-on has no payload, so nothing has an address for one yet.
    await receive(vi, peer, 0, 0)


@bench_test
async def the_link_follows_the_port(dut: Any) -> None:
    rig = await power_on(dut)
    vi, peer = await rig.connect()
    for signal, remote_fault in ((False, False), (True, True), (True, False)):
        rig.port.set_link(signal, remote_fault)
        wanted = pack(
            "PortStatus",
            gbps=BOARD.gbps,
            has_fec=BOARD.has_fec,
            no_signal=not signal,
            remote_fault=remote_fault,
        )
        await rig.register_becomes(register.PORT, int.from_bytes(wanted, "little"))
        await rig.register_becomes(register.LINK, signal and not remote_fault)
        if not signal:
            await until(rig.port.signals_fault, "a remote fault from the card")
    await send(vi, peer, 100, 5)

    for reset in (dut.rx_reset, dut.tx_reset):
        reset.value = 1
        await rig.register_becomes(register.LINK, 0)
        reset.value = 0
        await rig.register_becomes(register.LINK, 1)
        await receive(vi, peer, 100, 5)


@bench_test
async def frames_turn_round_at_the_mac(dut: Any) -> None:
    rig = await power_on(dut, Habits(splits=True, dawdles=True))
    driver = rig.driver
    rig.port.set_link(False)
    await driver.start(CARD)
    other = replace(CARD, qpn=CARD.qpn + 1)
    sender = await driver.connect(CARD.qpn, level.DELIVERY, other, FIRST_PSN)
    receiver = await driver.connect(other.qpn, level.DELIVERY, CARD, FIRST_PSN)
    await rig.register_becomes(register.LINK, 0)
    await driver.write(register.PORT_CONTROL, pack("PortControl", loopback=True, no_shortcut=True))
    await rig.register_becomes(register.LINK, 1)

    # Several at once, so that reads and writes of host memory mingle.
    pairs = [[driver.buffer(2 * MTU + n, random.randrange(64)) for _ in range(2)] for n in range(6)]
    for source, target in pairs:
        receiver.receives.post(target)
        sender.sends.post(source)
    await sender.ring()
    for source, target in pairs:
        assert (await receiver.receives.done()).status == status.DONE | status.OP_RECEIVE
        assert (await sender.sends.done()).status == status.DONE | status.OP_SEND
        assert target.read() == source.read()
    assert not rig.port.pending()

    # Without the loopback they leave, so it was not the core that turned them round.
    rig.port.set_link(True)
    await driver.write(register.PORT_CONTROL, pack("PortControl", no_shortcut=True))
    await Timer(1, "us")
    await rig.register_becomes(register.LINK, 1)
    sender.sends.post(source)
    await sender.ring()
    assert source.read()[:MTU] in await rig.port.receive()
