"""cocotbext-pcie's root complex and UltraScale+ block, on a card top's PCIe ports."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import cocotb
from cocotb.triggers import Event, RisingEdge, Timer
from cocotbext.axi import AxiStreamBus, MemoryRegion
from cocotbext.pcie.core import RootComplex
from cocotbext.pcie.core.caps import PciCapId
from cocotbext.pcie.core.tlp import Tlp, TlpType
from cocotbext.pcie.xilinx.us import UltraScalePlusPcieDevice

from formats import bar
from rules import stream_is_sound

MEMORY_IOVA = 0x12_3450_0000
MEMORY_BYTES = 1 << 20
# Each function has memory of its own at `MEMORY_IOVA`. To the root complex they lie this far apart.
DOMAIN_BYTES = 1 << 32

CFG_PORTS = (
    "max_payload max_read_req function_status negotiated_width current_speed "
    "interrupt_msix_enable interrupt_msix_mask flr_in_process flr_done "
    "mgmt_addr mgmt_function_number mgmt_read mgmt_read_data mgmt_read_write_done"
)


@dataclass(frozen=True)
class Habits:
    """How a host sets the card up, and how it answers."""

    max_payload: int = 256
    max_read_request: int = 512
    extended_tags: bool = True
    # Completions are cut at every 64 bytes.
    splits: bool = False
    # All four streams stall at random, and reads are answered out of order.
    dawdles: bool = False
    # The boards have four, but each adds to the time that enumeration takes.
    functions: int = 1


class TiedLow:
    """An input of the PCIe block that a board top ties to 0."""

    value = 0

    def __init__(self, width: int) -> None:
        self.width = width

    def __len__(self) -> int:
        return self.width


def stalls() -> Iterator[bool]:
    while True:
        yield from [True] * random.choice((0, 1, 1, 2, 9))
        yield from [False] * random.randint(1, 8)


def size_code(size: int) -> int:
    """As Device Control has it: the size is 128 << code."""
    return size.bit_length() - 8


class Function:
    """One physical function, and the memory that the IOMMU gives its requester ID."""

    def __init__(self, root: Any, model: Any, number: int) -> None:
        self.root = root
        self.model = model
        self.number = number
        # While this is clear, its reads wait.
        self.answering = Event()
        self.answering.set()
        model.configure_bar(0, bar.BYTES, ext=True)
        region = MemoryRegion(MEMORY_BYTES)
        root.mem_address_space.register_region(region, MEMORY_IOVA + number * DOMAIN_BYTES)
        self.memory = region.mem

    async def enable(self, habits: Habits) -> None:
        self.device = self.root.find_device(self.model.pcie_id)
        self.bar = self.device.bar_window[0]
        await self.device.enable_device()
        await self.device.set_readrq(size_code(habits.max_read_request))
        await self._set_bit(PciCapId.EXP, 8, 8, habits.extended_tags)
        await self.device.set_master()

    def translated(self, tlp: Any) -> Any:
        """Interrupts lie below the memory, and pass as they are."""
        copy = Tlp(tlp)
        if tlp.address >= MEMORY_IOVA:
            copy.address += self.number * DOMAIN_BYTES
        return copy

    async def mask(self, masked: bool) -> None:
        await self._set_bit(PciCapId.MSIX, 2, 14, masked)

    async def _set_bit(self, capability: int, offset: int, bit: int, value: bool) -> None:
        word = await self.device.capability_read_word(capability, offset)
        await self.device.capability_write_word(
            capability, offset, word & ~(1 << bit) | value << bit
        )


class Host:
    def __init__(self, dut: Any, lanes: int, habits: Habits) -> None:
        self.dut = dut
        self.habits = habits
        self.wide = len(dut.m_axis_rq_tdata) == 512
        self.reads: list[Any] = []
        self.writes: list[Any] = []
        self.most_straddled = 0

        msix = {
            "enable": True,
            "table_size": bar.PAGES - 1,
            "table_offset": bar.MSIX_TABLE,
            "pba_offset": bar.MSIX_PENDING,
        }
        self.block = UltraScalePlusPcieDevice(
            pcie_generation=3,
            pcie_link_width=lanes,
            user_clk_frequency=250e6,
            rc_straddle=True,
            rc_4tlp_straddle=self.wide,
            max_payload_size=1024,
            enable_extended_tag=True,
            pf_count=habits.functions,
            user_clk=dut.clock,
            user_reset=dut.reset,
            rq_bus=AxiStreamBus.from_prefix(dut, "m_axis_rq"),
            rc_bus=AxiStreamBus.from_prefix(dut, "s_axis_rc"),
            cq_bus=AxiStreamBus.from_prefix(dut, "s_axis_cq"),
            cc_bus=AxiStreamBus.from_prefix(dut, "m_axis_cc"),
            cfg_mgmt_write=TiedLow(1),
            cfg_mgmt_write_data=TiedLow(32),
            cfg_mgmt_byte_enable=TiedLow(4),
            **{f"cfg_{name}": getattr(dut, f"cfg_{name}") for name in CFG_PORTS.split()},
            **{f"pf{n}_msix_{key}": msix[key] for n in range(habits.functions) for key in msix},
        )
        # The model's reset begins only at its second clock edge.
        dut.reset.value = 1
        # With its default of 2, the model never has four completions to put in one beat.
        self.block.rc_source.queue_occupancy_limit_frames = 8

        self.root = RootComplex()
        self.root.max_payload_size = size_code(habits.max_payload)
        self.root.split_on_all_rcb = habits.splits
        self.functions = [
            Function(self.root, model, number) for number, model in enumerate(self.block.functions)
        ]
        self.root.make_port().connect(self.block)
        # The model trains its link, but does not copy the outcome into Link Status.
        link = self.block.functions[0].pcie_cap
        link.negotiated_link_width = self.block.upstream_port.cur_link_width
        link.current_link_speed = self.block.upstream_port.cur_link_speed

        for read in (TlpType.MEM_READ, TlpType.MEM_READ_64):
            self.root.register_rx_tlp_handler(read, self._read)
        for write in (TlpType.MEM_WRITE, TlpType.MEM_WRITE_64):
            self.root.register_rx_tlp_handler(write, self._write)

    async def enumerate(self) -> None:
        """Finds the card, and sets it up as an operating system does."""
        dut = self.dut
        for prefix, check in (("m_axis_rq", self._check_rq), ("m_axis_cc", self._check_cc)):
            cocotb.start_soon(stream_is_sound(dut, prefix, dut.clock, dut.reset, check))
        cocotb.start_soon(self._count_straddling())

        await self.root.enumerate()
        for function in self.functions:
            await function.enable(self.habits)
        if self.habits.dawdles:
            block = self.block
            for stream in (block.rq_sink, block.rc_source, block.cq_source, block.cc_sink):
                stream.set_pause_generator(stalls())

    def was_asked_for(self, iova: int) -> bool:
        return any(0 <= iova - tlp.address < 4 * tlp.length for tlp in self.reads)

    async def _read(self, tlp: Any) -> None:
        check_request(tlp, self.habits.max_read_request)
        self.reads.append(tlp)
        function = self.functions[tlp.requester_id.function]
        if self.habits.dawdles or not function.answering.is_set():
            cocotb.start_soon(self._answer_late(function, tlp))
        else:
            await self.root.handle_mem_read_tlp(function.translated(tlp))

    async def _answer_late(self, function: Function, tlp: Any) -> None:
        await Timer(random.randint(1, 200), "ns")
        await function.answering.wait()
        await self.root.handle_mem_read_tlp(function.translated(tlp))

    async def _write(self, tlp: Any) -> None:
        check_request(tlp, self.habits.max_payload)
        self.writes.append(tlp)
        function = self.functions[tlp.requester_id.function]
        await self.root.handle_mem_write_tlp(function.translated(tlp))

    def _check_rq(self, beats: list[dict[str, int]]) -> None:
        first = beats[0]["tdata"]
        is_write = first >> 75 & 0xF == 1
        self._check_framing(beats, 4 + is_write * (first >> 64 & 0x7FF), flags=20)

    def _check_cc(self, beats: list[dict[str, int]]) -> None:
        self._check_framing(beats, 3 + (beats[0]["tdata"] >> 32 & 0x7FF), flags=0)

    def _check_framing(self, beats: list[dict[str, int]], dwords: int, flags: int) -> None:
        """The model ignores surplus dwords, and at 512 bits the start and end flags in `tuser`."""
        kept = sum(beat["tkeep"].bit_count() for beat in beats)
        assert kept == dwords, f"a packet has {kept} dwords, and its descriptor says {dwords}"
        for place, beat in enumerate(beats if self.wide else []):
            user = beat["tuser"] >> flags
            assert user & 0x3F == (place == 0), "the start flag is wrong"
            assert user >> 6 & 3 == beat["tlast"], "the end flag is wrong"
            if beat["tlast"]:
                assert user >> 8 & 0xF == beat["tkeep"].bit_count() - 1, "the end pointer is wrong"

    async def _count_straddling(self) -> None:
        dut = self.dut
        place, flags = (64, 0xF) if self.wide else (32, 0x3)
        while True:
            await RisingEdge(dut.clock)
            if dut.s_axis_rc_tvalid.value:
                starts = int(dut.s_axis_rc_tuser.value) >> place & flags
                self.most_straddled = max(self.most_straddled, starts.bit_count())


def check_request(tlp: Any, limit: int) -> None:
    assert 4 * tlp.length <= limit, f"more than {limit} bytes: {tlp!r}"
    assert tlp.first_be and bool(tlp.last_be) == (tlp.length > 1), f"bad byte enables: {tlp!r}"
    assert not tlp.attr, f"strict ordering is off: {tlp!r}"
