"""Just enough of a driver to move data: one region, three completion queues, and VIs."""

import random
import struct
from dataclasses import dataclass
from ipaddress import IPv4Address
from types import SimpleNamespace

from formats import (
    bar,
    command,
    descriptor,
    doorbell,
    kind,
    pack,
    register,
    reserved,
    size,
    unpack,
)
from host import MEMORY_BYTES, MEMORY_IOVA, Function
from peer import MTU, Address
from rules import until

# All memory is one region, in slot 0 of the TPT.
REGION_BASE = 0x7F65_4320_0000
KEY = 0xBEEF
HANDLE = KEY << 16
TAG = 7
# The doorbell page, and so the MSI-X vector, of every VI.
PAGE = 37
LOG_DEPTH = 7
GUARD = bytes([0xA5]) * 64


def mac_number(mac: str) -> int:
    return int(mac.replace(":", ""), 16)


@dataclass(frozen=True)
class Buffer:
    """Bytes of host memory, between two guards."""

    function: Function
    offset: int
    length: int

    @property
    def address(self) -> int:
        return REGION_BASE + self.offset

    @property
    def iova(self) -> int:
        return MEMORY_IOVA + self.offset

    def read(self) -> bytes:
        data = bytes(self.function.memory[self.offset - 64 : self.offset + self.length + 64])
        assert data[:64] == data[-64:] == GUARD, "the card wrote outside a buffer"
        return data[64:-64]

    def write(self, at: int, data: bytes) -> None:
        self.function.memory[self.offset + at : self.offset + at + len(data)] = data

    def segment(self) -> bytes:
        return pack("DataSegment", address=self.address, handle=HANDLE, length=self.length)


class CompletionQueue:
    def __init__(self, ring: Buffer) -> None:
        self.ring = ring
        self.taken = 0

    def peek(self) -> SimpleNamespace | None:
        at = self.taken % (1 << LOG_DEPTH) * size("CompletionEntry")
        entry = unpack("CompletionEntry", self.ring.read()[at : at + size("CompletionEntry")])
        return entry if entry.sequence > self.taken else None

    async def expect(self, entry_kind: int, vi: int, detail: int = 0) -> None:
        await until(self.peek, "a completion queue entry")
        wanted = SimpleNamespace(vi=vi, kind=entry_kind, detail=detail, sequence=self.taken + 1)
        assert self.peek() == wanted
        self.taken += 1


class Driver:
    def __init__(self, function: Function) -> None:
        self.function = function
        self._free = 0

    def buffer(self, data: bytes | int, phase: int = 0, boundary: int = 64) -> Buffer:
        """Holds `data`, or that many random bytes, from `phase` bytes past a boundary."""
        data = random.randbytes(data) if isinstance(data, int) else data
        offset = self._free + len(GUARD)
        offset += (phase - offset) % boundary
        self._free = offset + len(data) + len(GUARD)
        buffer = Buffer(self.function, offset, len(data))
        buffer.write(-len(GUARD), GUARD + data + GUARD)
        return buffer

    async def read(self, offset: int) -> int:
        return int(await self.function.bar.read_qword(offset))

    async def fields(self, offset: int, record: str) -> SimpleNamespace:
        return unpack(record, await self.function.bar.read(offset, 8))

    async def write(self, offset: int, value: int | bytes) -> None:
        data = value.to_bytes(8, "little") if isinstance(value, int) else value
        await self.function.bar.write(offset, data)

    async def counter(self, number: int) -> int:
        return await self.read(bar.COUNTERS + 8 * number)

    async def ring(self, offset: int, value: int | bytes) -> None:
        await self.write(bar.DOORBELLS + PAGE * bar.PAGE_BYTES + offset, value)

    async def command(self, operation: int, index: int, argument: bytes = b"") -> None:
        for at in range(0, len(argument), 8):
            await self.write(register.ARGUMENT + at, argument[at : at + 8])
        await self.write(register.COMMAND, pack("Command", operation=operation, index=index))
        await self.answers.expect(kind.COMMAND_DONE, index)

    async def start(self, own: Address) -> None:
        await self.write(register.MAC_ADDRESS, mac_number(own.mac))
        await self.write(register.IP_ADDRESS, int(IPv4Address(own.ip)))
        ring = bytes(size("CompletionEntry") << LOG_DEPTH)
        queues = [CompletionQueue(self.buffer(ring)) for _ in range(3)]
        self.answers, self.sends, self.receives = queues
        for index, queue in enumerate(queues, reserved.AGENT_CQ):
            setup = pack("CqSetup", ring=queue.ring.iova, log_depth=LOG_DEPTH)
            await self.command(command.SET_CQ, index, setup)
        # It is twice as long as the memory, so that a read can miss.
        region = pack(
            "Region",
            base=REGION_BASE,
            length=2 * MEMORY_BYTES,
            iova=MEMORY_IOVA,
            tag=TAG,
            key=KEY,
            writable=True,
            remote_write=True,
            remote_read=True,
            remote_atomic=True,
        )
        await self.command(command.SET_REGION, 0, region)
        for unused in range(reserved.FIRST_USER_VI):
            await self.command(command.STOP_VI, unused)

    async def connect(
        self, number: int, level: int, peer: Address, first_psn: int, mtu: int = MTU, **more: int
    ) -> "Vi":
        """`more` are further fields of the setup."""
        vi = Vi(self, number)
        setup = pack(
            "ViSetup",
            send_ring=vi.sends.ring.iova,
            receive_ring=vi.receives.ring.iova,
            send_cq=reserved.AGENT_CQ + 1,
            receive_cq=reserved.AGENT_CQ + 2,
            peer_mac=mac_number(peer.mac),
            peer_ip=int(IPv4Address(peer.ip)),
            peer_qpn=peer.qpn,
            tag=TAG,
            log_send_depth=LOG_DEPTH,
            log_receive_depth=LOG_DEPTH,
            send_psn=first_psn,
            receive_psn=first_psn,
            page=PAGE,
            remote_write=True,
            remote_read=True,
            log_mtu=mtu.bit_length() - 1,
            max_transfer=MEMORY_BYTES,
            log_timeout=8,
            level=level,
            **more,
        )
        await self.command(command.START_VI, number, setup)
        return vi


class WorkQueue:
    def __init__(self, driver: Driver, vi: int, completions: CompletionQueue, kind: int) -> None:
        self.driver = driver
        self.vi = vi
        self.completions = completions
        self.kind = kind
        self.ring = driver.buffer(bytes(size("WorkEntry") << LOG_DEPTH))
        self.posted = 0
        self._descriptors: list[Buffer] = []

    def post(self, *buffers: Buffer, **fields: int) -> bytes:
        """Writes a descriptor and its entry, which it returns. `fields` are the entry's."""
        segments = b"".join(buffer.segment() for buffer in buffers)
        address_segment = bytes(16 * ("remote_address" in fields))
        place = self.driver.buffer(bytes(descriptor.SEGMENTS) + address_segment + segments)
        self._descriptors.append(place)
        data = buffers[0].read() if fields.get("inline") else segments * (len(buffers) == 1)
        entry = pack(
            "WorkEntry",
            phase=~self.posted >> LOG_DEPTH & 1,
            segments=len(buffers),
            descriptor=place.address,
            descriptor_handle=HANDLE,
            length=sum(buffer.length for buffer in buffers),
            **{"data": int.from_bytes(data, "little"), **fields},
        )
        self.ring.write(self.posted % (1 << LOG_DEPTH) * len(entry), entry)
        self.posted += 1
        return entry

    async def done(self, detail: int = 0) -> SimpleNamespace:
        """Waits for the next completion queue entry, and reads the oldest descriptor."""
        await self.completions.expect(self.kind, self.vi, detail)
        place = self._descriptors.pop(0).read()
        immediate, length, status = struct.unpack_from("<III", place, descriptor.IMMEDIATE_DATA)
        return SimpleNamespace(immediate=immediate, length=length, status=status)


class Vi:
    def __init__(self, driver: Driver, number: int) -> None:
        self.driver = driver
        self.number = number
        self.sends = WorkQueue(driver, number, driver.sends, kind.SEND)
        self.receives = WorkQueue(driver, number, driver.receives, kind.RECEIVE)

    async def ring(self, pushed: bytes = b"") -> None:
        """`pushed` goes in one write, as a processor that combines writes may send it."""
        if pushed:
            await self.driver.ring(doorbell.PUSH, pushed)
        ring = pack(
            "Ring", vi=self.number, producer=self.sends.posted, pushed_words=len(pushed) // 8
        )
        await self.driver.ring(doorbell.SEND, ring)
