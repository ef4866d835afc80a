"""One message of each kind, with its bytes, its descriptor and its completion checked.

The card's buffer starts `phase` bytes past a 4 KiB boundary.
"""

import random
from types import SimpleNamespace

from driver import HANDLE, Vi
from formats import control, status
from peer import Peer, reth

REMOTE_ADDRESS, REMOTE_HANDLE = 0xFEDC_BA98_7654_3211, 0x1357_9BDF
REMOTE = {"remote_address": REMOTE_ADDRESS, "remote_handle": REMOTE_HANDLE}
PAGE_BYTES = 4096


async def send(vi: Vi, peer: Peer, length: int, phase: int) -> None:
    buffer = vi.driver.buffer(length, phase, PAGE_BYTES)
    immediate = random.getrandbits(32)
    vi.sends.post(buffer, control=control.IMMEDIATE, immediate=immediate)
    await vi.ring()
    await peer.expect("SEND", buffer.read(), immediate=immediate)
    assert (await vi.sends.done()).status == status.DONE | status.OP_SEND


async def write(vi: Vi, peer: Peer, length: int, phase: int) -> None:
    buffer = vi.driver.buffer(length, phase, PAGE_BYTES)
    vi.sends.post(buffer, control=control.OP_RDMA_WRITE, **REMOTE)
    await vi.ring()
    await peer.expect("RDMA_WRITE", buffer.read(), reth(REMOTE_ADDRESS, REMOTE_HANDLE, length))
    assert (await vi.sends.done()).status == status.DONE | status.OP_RDMA_WRITE


async def read(vi: Vi, peer: Peer, length: int, phase: int) -> None:
    buffer, payload = vi.driver.buffer(length, phase, PAGE_BYTES), random.randbytes(length)
    vi.sends.post(buffer, control=control.OP_RDMA_READ, **REMOTE)
    await vi.ring()
    await peer.serve_read(REMOTE_ADDRESS, REMOTE_HANDLE, payload)
    assert (await vi.sends.done()).status == status.DONE | status.OP_RDMA_READ
    assert buffer.read() == payload


async def receive(vi: Vi, peer: Peer, length: int, phase: int) -> None:
    buffer, payload = vi.driver.buffer(length, phase, PAGE_BYTES), random.randbytes(length)
    immediate = random.getrandbits(32)
    vi.receives.post(buffer)
    await peer.send("SEND", payload, immediate=immediate)
    done = status.DONE | status.OP_RECEIVE | status.IMMEDIATE
    assert await vi.receives.done() == SimpleNamespace(
        immediate=immediate, length=length, status=done
    )
    assert buffer.read() == payload


async def be_written_and_read(vi: Vi, peer: Peer, length: int, phase: int) -> None:
    buffer, payload = vi.driver.buffer(length, phase, PAGE_BYTES), random.randbytes(length)
    await peer.send("RDMA_WRITE", payload, reth(buffer.address, HANDLE, length))
    # At Reliable Reception the ACK says that the data is there.
    assert buffer.read() == payload
    payload = random.randbytes(length)
    buffer.write(0, payload)
    assert await peer.read(buffer.address, HANDLE, length) == payload
