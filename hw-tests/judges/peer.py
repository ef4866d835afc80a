"""The other end of a reliable connection. scapy builds its packets, and checks the card's."""

import struct
from dataclasses import dataclass

from scapy.contrib.roce import AETH, BTH, opcode
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether
from scapy.packet import Packet, Raw

from ethernet import Port

# The path MTU of most tests.
MTU = 512
# An ACK that says nothing of credits.
ACK = 0x1F
# An RNR NAK that asks for 10 µs.
NOT_READY = 0x21
PSNS = 1 << 24


@dataclass(frozen=True)
class Address:
    mac: str
    ip: str
    qpn: int


def code(name: str) -> int:
    return opcode("RC", name)[0]


def reth(address: int, handle: int, length: int) -> bytes:
    return struct.pack(">QII", address, handle, length)


def atomic_eth(address: int, handle: int, operand: int, compare: int = 0) -> bytes:
    return struct.pack(">QIQQ", address, handle, operand, compare)


class Peer:
    def __init__(self, port: Port, own: Address, card: Address, first_psn: int, mtu: int) -> None:
        self.port = port
        self.own = own
        self.card = card
        self.mtu = mtu
        self.send_psn = self.receive_psn = first_psn
        self.requests_served = 0

    def frame(self, operation: int, psn: int, body: bytes, ack_request: bool = False) -> bytes:
        pad = -len(body) % 4
        return bytes(
            Ether(src=self.own.mac, dst=self.card.mac)
            / IP(src=self.own.ip, dst=self.card.ip, flags="DF")
            / UDP(sport=50_000, chksum=0)
            / BTH(
                opcode=operation,
                padcount=pad,
                dqpn=self.card.qpn,
                ackreq=ack_request,
                psn=psn % PSNS,
            )
            / Raw(body + bytes(pad))
        )

    def _cut(
        self, operation: str, payload: bytes, header: bytes = b"", immediate: int | None = None
    ) -> list[tuple[int, bytes]]:
        """A message's packets: the opcode of each, and what lies between its BTH and its pad."""
        pieces = [payload[at : at + self.mtu] for at in range(0, len(payload), self.mtu)] or [b""]
        packets = []
        for place, piece in enumerate(pieces):
            first, last = place == 0, place == len(pieces) - 1
            name = "ONLY" if first and last else "FIRST" if first else "LAST" if last else "MIDDLE"
            headers = header if first or (last and operation == "RDMA_READ_RESPONSE") else b""
            if last and immediate is not None:
                name += "_WITH_IMMEDIATE"
                headers += immediate.to_bytes(4, "big")
            packets.append((code(f"{operation}_{name}"), headers + piece))
        return packets

    async def _receive(self, operation: int, psn: int) -> tuple[Packet, bytes]:
        """The card's next packet, which must be the one named, and its body."""
        data = await self.port.receive()
        frame = Ether(data)
        sent = data[14 : 14 + frame[IP].len]
        assert data[14:] == sent.ljust(46, b"\0"), "the frame is not as long as its packet"
        packet = IP(sent)
        bth = packet[BTH]
        assert (frame.src, packet.src) == (self.card.mac, self.card.ip)
        assert (frame.dst, packet.dst, bth.dqpn) == (self.own.mac, self.own.ip, self.own.qpn)
        assert (bth.opcode, bth.psn) == (operation, psn % PSNS)
        packet.chksum = packet[UDP].len = bth.icrc = None
        assert bytes(packet) == sent, "scapy finds another checksum, length or ICRC"
        body = bytes(bth.payload)
        assert len(body) % 4 == 0
        return bth, body[: len(body) - bth.padcount]

    def _aeth(self) -> bytes:
        return bytes(AETH(syndrome=ACK, msn=self.requests_served))

    async def expect(
        self, operation: str, payload: bytes, header: bytes = b"", immediate: int | None = None
    ) -> None:
        """Takes a Send or a Write from the card, and acknowledges it."""
        packets = self._cut(operation, payload, header, immediate)
        for place, (wanted, body) in enumerate(packets, 1):
            bth, found = await self._receive(wanted, self.receive_psn)
            assert found == body, f"packet {place} of a {operation} differs"
            self.requests_served += place == len(packets)
            if bth.ackreq:
                self.port.send(self.frame(code("ACKNOWLEDGE"), self.receive_psn, self._aeth()))
            self.receive_psn += 1

    async def serve_read(self, address: int, handle: int, payload: bytes) -> None:
        _, found = await self._receive(code("RDMA_READ_REQUEST"), self.receive_psn)
        assert found == reth(address, handle, len(payload))
        self.requests_served += 1
        for operation, body in self._cut("RDMA_READ_RESPONSE", payload, self._aeth()):
            self.port.send(self.frame(operation, self.receive_psn, body))
            self.receive_psn += 1

    async def send(
        self, operation: str, payload: bytes, header: bytes = b"", immediate: int | None = None
    ) -> None:
        """Makes a Send or a Write, and waits for its ACK."""
        packets = self._cut(operation, payload, header, immediate)
        for place, (number, body) in enumerate(packets, 1):
            self.port.send(self.frame(number, self.send_psn, body, place == len(packets)))
            self.send_psn += 1
        bth, _ = await self._receive(code("ACKNOWLEDGE"), self.send_psn - 1)
        assert bth[AETH].syndrome == ACK

    async def read(self, address: int, handle: int, length: int) -> bytes:
        request = reth(address, handle, length)
        self.port.send(self.frame(code("RDMA_READ_REQUEST"), self.send_psn, request, True))
        payload = b""
        for operation, _ in self._cut("RDMA_READ_RESPONSE", bytes(length)):
            _, body = await self._receive(operation, self.send_psn)
            if operation != code("RDMA_READ_RESPONSE_MIDDLE"):
                assert AETH(body).syndrome == ACK
                body = body[len(AETH()) :]
            payload += body
            self.send_psn += 1
        return payload

    async def serve_atomic(self, operation: str, header: bytes, original: int) -> None:
        _, found = await self._receive(code(operation), self.receive_psn)
        assert found == header
        self.requests_served += 1
        answer = self._aeth() + original.to_bytes(8, "big")
        self.port.send(self.frame(code("ATOMIC_ACKNOWLEDGE"), self.receive_psn, answer))
        self.receive_psn += 1

    async def atomic(self, operation: str, header: bytes) -> int:
        """Gives the value that the target had."""
        self.port.send(self.frame(code(operation), self.send_psn, header, True))
        _, body = await self._receive(code("ATOMIC_ACKNOWLEDGE"), self.send_psn)
        self.send_psn += 1
        syndrome, original = struct.unpack(">B3xQ", body)
        assert syndrome == ACK
        return int(original)

    async def put_off_send(self) -> None:
        """Answers a Send of one packet with an RNR NAK."""
        await self._receive(code("SEND_ONLY"), self.receive_psn)
        nak = bytes(AETH(syndrome=NOT_READY, msn=self.requests_served))
        self.port.send(self.frame(code("ACKNOWLEDGE"), self.receive_psn, nak))

    async def send_one(self, name: str, payload: bytes) -> int:
        """Sends one packet, and gives the syndrome of its answer."""
        self.port.send(self.frame(code(name), self.send_psn, payload, True))
        bth, _ = await self._receive(code("ACKNOWLEDGE"), self.send_psn)
        self.send_psn += bth[AETH].syndrome == ACK
        return int(bth[AETH].syndrome)
