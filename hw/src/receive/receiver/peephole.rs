//! Reads a few bytes of host memory while the receiver waits.

use crate::bundles::*;
use crate::prelude::*;

#[derive(LogicState, Clone, Copy, Debug, PartialEq)]
enum State {
    Idle,
    Ask,
    Await,
    Show,
}

/// Reads one aligned row or one aligned word, through the walker's port while that is idle.
///
/// `look` must stay high until `seen`, which lasts a cycle. `row` then starts with what was read,
/// and holds it until the next look.
#[derive(LogicBlock, Default)]
pub(super) struct Peephole {
    pub clock: Signal<In, Clock>,
    pub look: Signal<In, Bit>,
    pub pcie_function: Signal<In, Bits<4>>,
    pub iova: Signal<In, Bits<64>>,
    /// It reads 8 bytes, and not 64.
    pub word: Signal<In, Bit>,
    pub seen: Signal<Out, Bit>,
    pub row: Signal<Out, Row>,
    pub walker: ReadServer,
    pub dma: ReadClient,
    state: Reg<State>,
    address: DataReg<Bits<64>>,
    held: DataReg<Row>,
}

impl Logic for Peephole {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, state, address, held);
        self.seen.next = self.state.q.val() == State::Show;
        self.row.next = self.held.q.val();

        self.dma.request.next = self.walker.request.val();
        self.dma.request_valid.next = self.walker.request_valid.val();
        self.walker.request_ready.next = self.dma.request_ready.val();
        self.walker.deposit.next = self.dma.deposit.val();
        self.walker.deposit_valid.next =
            self.dma.deposit_valid.val() && self.state.q.val() == State::Idle;
        self.walker.done.next = self.dma.done.val();
        self.walker.done_valid.next =
            self.dma.done_valid.val() && self.state.q.val() == State::Idle;

        match self.state.q.val() {
            State::Idle => {
                if self.look.val() {
                    self.address.d.next = self.iova.val();
                    self.state.d.next = State::Ask;
                }
            }
            State::Ask => {
                self.dma.request_valid.next = true;
                self.dma.request.next = ZERO.val();
                self.dma.request.next.function = self.pcie_function.val();
                self.dma.request.next.iova = self.address.q.val();
                self.dma.request.next.length = 64.into();
                if self.word.val() {
                    self.dma.request.next.length = 8.into();
                }
                if self.dma.request_ready.val() {
                    self.state.d.next = State::Await;
                }
            }
            State::Await => {
                if self.dma.deposit_valid.val() {
                    self.held.d.next.data = self.dma.deposit.val().data;
                }
                if self.dma.done_valid.val() {
                    self.held.d.next.failed = self.dma.done.val().failed;
                    self.state.d.next = State::Show;
                }
            }
            State::Show => self.state.d.next = State::Idle,
        }
    }
}
