//! Puts the payload of a Read response, or the result of an atomic, into host memory.

use crate::bundles::*;
use crate::prelude::*;

#[derive(LogicState, Clone, Copy, Debug, PartialEq)]
enum State {
    Idle,
    LookUp,
    AwaitTranslation,
    Write,
}

/// Writes one payload through the TPT, or discards it, and gives its buffer space back.
///
/// `start` counts only while it is not `busy`. Unless it discards, `owner` and `handle` must then
/// hold still until `checked`, which is four cycles later if the TPT is free. It stays busy until
/// the write engine has taken the request.
#[derive(LogicBlock, Default)]
pub struct Placer {
    pub clock: Signal<In, Clock>,
    pub start: Signal<In, Bit>,
    /// With `start`: write nothing.
    pub discard: Signal<In, Bit>,
    pub owner: Signal<In, Owner>,
    /// With `start`: the virtual address to write to.
    pub address: Signal<In, Bits<64>>,
    pub handle: Signal<In, Bits<32>>,
    /// With `start`: where the payload lies in the receive buffer. Its length is not 0.
    pub offset: Signal<In, Bits<17>>,
    pub length: Signal<In, Bits<13>>,
    /// With `start`: write `value` in place of the payload, whose bytes are in the wire's order.
    pub literal: Signal<In, Bit>,
    pub value: Signal<In, Bits<64>>,
    /// High for one cycle, with `allowed`.
    pub checked: Signal<Out, Bit>,
    pub allowed: Signal<Out, Bit>,
    pub busy: Signal<Out, Bit>,
    pub tpt: TptClient,
    pub writes: Source<WriteRequest>,
    pub released: Signal<In, Release>,
    /// A payload has been started, and has not yet left the write engine.
    pub placing: Signal<Out, Bit>,
    unsent: Tally,
    state: Reg<State>,
    /// The virtual address, and then its IOVA.
    target: DataReg<Bits<64>>,
    granted: DataReg<Bit>,
    /// The PCIe function that writes.
    requester: DataReg<Bits<4>>,
    source: DataReg<Bits<17>>,
    bytes: DataReg<Bits<13>>,
    has_result: DataReg<Bit>,
    result: DataReg<Bits<64>>,
}

impl Logic for Placer {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(
            self, clock, state, target, granted, requester, source, bytes
        );
        dff_setup!(self, clock, has_result, result);
        clock!(self, clock, unsent);
        self.unsent.begins.next = self.state.q.val() == State::Idle && self.start.val();
        self.unsent.ends.next = self.released.val() == Release::Response;
        self.placing.next = self.unsent.any.val();
        self.checked.next = self.tpt.answer_valid.val();
        self.allowed.next = self.tpt.answer.val().granted;
        self.busy.next = self.state.q.val() != State::Idle;

        self.tpt.lookup_valid.next = self.state.q.val() == State::LookUp;
        self.tpt.lookup.next.function = self.owner.val().function;
        self.tpt.lookup.next.tag = self.owner.val().tag;
        self.tpt.lookup.next.access = Access::LocalWrite;
        self.tpt.lookup.next.handle = self.handle.val();
        self.tpt.lookup.next.address = self.target.q.val();
        self.tpt.lookup.next.length = bit_cast::<32, _>(self.bytes.q.val());

        self.writes.valid.next = self.state.q.val() == State::Write;
        self.writes.data.next = ZERO.val();
        self.writes.data.next.function = self.requester.q.val();
        self.writes.data.next.iova = self.target.q.val();
        self.writes.data.next.offset = self.source.q.val();
        self.writes.data.next.release = Release::Response;
        self.writes.data.next.value = bit_cast::<96, _>(self.result.q.val());
        if self.granted.q.val() {
            self.writes.data.next.length = self.bytes.q.val();
            self.writes.data.next.literal = self.has_result.q.val();
        }

        match self.state.q.val() {
            State::Idle => {
                self.target.d.next = self.address.val();
                self.granted.d.next = false;
                self.requester.d.next = self.owner.val().function;
                self.source.d.next = self.offset.val();
                self.bytes.d.next = self.length.val();
                self.has_result.d.next = self.literal.val();
                self.result.d.next = self.value.val();
                if self.start.val() {
                    self.state.d.next = State::LookUp;
                    if self.discard.val() {
                        self.state.d.next = State::Write;
                    }
                }
            }
            State::LookUp => {
                if self.tpt.lookup_ready.val() {
                    self.state.d.next = State::AwaitTranslation;
                }
            }
            State::AwaitTranslation => {
                if self.tpt.answer_valid.val() {
                    self.target.d.next = self.tpt.answer.val().iova;
                    self.granted.d.next = self.tpt.answer.val().granted;
                    self.state.d.next = State::Write;
                }
            }
            State::Write => {
                if self.writes.ready.val() {
                    self.state.d.next = State::Idle;
                }
            }
        }
    }
}
