//! Reads a descriptor's data segments and finds a message offset among them.

use viaduct_abi::via::descriptor;

use super::Transfer;
use crate::bundles::formats::DataSegment;
use crate::bundles::*;
use crate::dma::ReadBuffer;
use crate::prelude::*;

#[derive(LogicState, Clone, Copy, Debug, PartialEq)]
enum State {
    Idle,
    LookUp,
    AwaitTranslation,
    Fetch,
    AwaitFetch,
    Read,
    Select,
    Compare,
    Answer,
}

/// What a search came to.
#[derive(LogicState, Clone, Copy, Debug, PartialEq)]
pub(super) enum Finding {
    Segment,
    /// The offset is at or past the end of the last segment.
    End,
    Refused,
}

/// Holds the segments of one descriptor, and its place among them.
///
/// A search goes on from the last one if it can, at three cycles a segment. A search in another
/// descriptor first reads that through the TPT, which takes a host read. The inputs must hold
/// still from `search` until `answered`.
#[derive(LogicBlock, Default)]
pub(super) struct SegmentList {
    pub clock: Signal<In, Clock>,
    pub transfer: Signal<In, Transfer>,
    pub search: Signal<In, Bit>,
    /// The offset in the message to look for.
    pub position: Signal<In, Bits<32>>,
    /// A new message begins, so a descriptor at the same address may have changed.
    pub reload: Signal<In, Bit>,
    /// High for one cycle, with the three outputs below.
    pub answered: Signal<Out, Bit>,
    pub finding: Signal<Out, Finding>,
    pub segment: Signal<Out, DataSegment>,
    /// The bytes of `segment` that come before `position`.
    pub skip: Signal<Out, Bits<32>>,
    pub tpt: TptClient,
    pub dma: ReadClient,
    buffer: ReadBuffer,
    state: Reg<State>,
    holds: Reg<Bit>,
    held: DataReg<Descriptor>,
    /// Each function has its own addresses and handles.
    holder: DataReg<Bits<4>>,
    iova: DataReg<Bits<64>>,
    /// The current segment, in units of 16 bytes from the start of the descriptor.
    slot: DataReg<Bits<8>>,
    end_slot: DataReg<Bits<8>>,
    /// The offset in the message at which the current segment starts.
    start: DataReg<Bits<32>>,
    current: DataReg<DataSegment>,
    distance: DataReg<Bits<32>>,
    result: DataReg<Finding>,
    first_slot: Signal<Local, Bits<8>>,
    same: Signal<Local, Bit>,
}

impl Logic for SegmentList {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, buffer);
        dff_setup!(self, clock, state, holds, held, iova, slot, end_slot, start);
        dff_setup!(self, clock, current, distance, result, holder);
        self.answered.next = self.state.q.val() == State::Answer;
        self.finding.next = self.result.q.val();
        self.segment.next = self.current.q.val();
        self.skip.next = self.distance.q.val();

        self.tpt.lookup_valid.next = self.state.q.val() == State::LookUp;
        self.tpt.lookup.next.function = self.transfer.val().function;
        self.tpt.lookup.next.tag = self.transfer.val().tag;
        self.tpt.lookup.next.access = Access::LocalRead;
        self.tpt.lookup.next.handle = self.held.q.val().handle;
        self.tpt.lookup.next.address = self.held.q.val().address;
        self.tpt.lookup.next.length = bit_cast::<32, _>(self.end_slot.q.val()) << 4;

        self.dma.request_valid.next = self.state.q.val() == State::Fetch;
        self.dma.request.next = ZERO.val();
        self.dma.request.next.function = self.transfer.val().function;
        self.dma.request.next.iova = self.iova.q.val();
        self.dma.request.next.length = bit_cast::<13, _>(self.end_slot.q.val()) << 4;
        self.buffer.deposit.next = self.dma.deposit.val();
        self.buffer.deposit_valid.next = self.dma.deposit_valid.val();
        self.buffer.read.next = self.state.q.val() == State::Read;
        self.buffer.row.next = bit_cast::<10, _>(self.slot.q.val() >> 2);

        self.first_slot.next = descriptor::SEGMENTS.to_bits::<8>() >> 4;
        if self.transfer.val().buffers.after_address {
            self.first_slot.next = self.first_slot.val() + 1;
        }
        self.same.next = self.holds.q.val()
            && !self.reload.val()
            && self.holder.q.val() == self.transfer.val().function
            && self.held.q.val() == self.transfer.val().buffers.descriptor;

        match self.state.q.val() {
            State::Idle => {
                if self.search.val() {
                    self.state.d.next = State::Read;
                    if !self.same.val() {
                        self.holds.d.next = false;
                        self.end_slot.d.next =
                            self.first_slot.val() + self.transfer.val().buffers.count;
                        self.state.d.next = State::LookUp;
                    }
                    if !self.same.val() || self.position.val() < self.start.q.val() {
                        self.slot.d.next = self.first_slot.val();
                        self.start.d.next = 0.into();
                    }
                    self.held.d.next = self.transfer.val().buffers.descriptor;
                    self.holder.d.next = self.transfer.val().function;
                }
            }
            State::LookUp => {
                if self.tpt.lookup_ready.val() {
                    self.state.d.next = State::AwaitTranslation;
                }
            }
            State::AwaitTranslation => {
                self.iova.d.next = self.tpt.answer.val().iova;
                self.result.d.next = Finding::Refused;
                if self.tpt.answer_valid.val() {
                    self.state.d.next = State::Answer;
                    if self.tpt.answer.val().granted {
                        self.state.d.next = State::Fetch;
                    }
                }
            }
            State::Fetch => {
                if self.dma.request_ready.val() {
                    self.state.d.next = State::AwaitFetch;
                }
            }
            State::AwaitFetch => {
                if self.dma.done_valid.val() {
                    self.state.d.next = State::Answer;
                    if !self.dma.done.val().failed {
                        self.holds.d.next = true;
                        self.state.d.next = State::Read;
                    }
                }
            }
            State::Read => {
                self.distance.d.next = self.position.val() - self.start.q.val();
                self.result.d.next = Finding::End;
                self.state.d.next = State::Select;
                if self.slot.q.val() == self.end_slot.q.val() {
                    self.state.d.next = State::Answer;
                }
            }
            State::Select => {
                self.current.d.next = self
                    .buffer
                    .data
                    .val()
                    .get_bits::<128>(self.slot.q.val().get_bits::<2>(0).index() * 128)
                    .into();
                self.state.d.next = State::Compare;
            }
            State::Compare => {
                self.result.d.next = Finding::Segment;
                self.state.d.next = State::Answer;
                if self.distance.q.val() >= self.current.q.val().length {
                    self.start.d.next = self.start.q.val() + self.current.q.val().length;
                    self.slot.d.next = self.slot.q.val() + 1;
                    self.state.d.next = State::Read;
                }
            }
            _ => self.state.d.next = State::Idle,
        }
    }
}
