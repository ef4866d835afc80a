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

/// Reads up to eight aligned rows, or one aligned word, through the walker's port while that is idle.
///
/// `look` must stay high until `seen`, which lasts a cycle. From then until the next look, `row` is
/// the one that `way` names, within the cycle. A word lies at the start of the first.
#[derive(LogicBlock, Default)]
pub(super) struct Peephole {
    pub clock: Signal<In, Clock>,
    pub look: Signal<In, Bit>,
    pub pcie_function: Signal<In, Bits<4>>,
    pub iova: Signal<In, Bits<64>>,
    pub length: Signal<In, Bits<13>>,
    pub seen: Signal<Out, Bit>,
    pub way: Signal<In, Bits<3>>,
    pub row: Signal<Out, Row>,
    pub walker: ReadServer,
    pub dma: ReadClient,
    state: Reg<State>,
    address: DataReg<Bits<64>>,
    rows: LutRam<Bits<512>, 8>,
    failed: DataReg<Bit>,
}

impl Logic for Peephole {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, rows);
        dff_setup!(self, clock, state, address, failed);
        self.seen.next = self.state.q.val() == State::Show;
        self.rows.write.next = self.dma.deposit_valid.val() && self.state.q.val() == State::Await;
        self.rows.write_address.next = bit_cast::<6, _>(self.dma.deposit.val().row);
        self.rows.write_data.next = self.dma.deposit.val().data;
        self.rows.read_address.next = bit_cast::<6, _>(self.way.val());
        self.row.next.data = self.rows.read_data.val();
        self.row.next.failed = self.failed.q.val();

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
                self.dma.request.next.length = self.length.val();
                if self.dma.request_ready.val() {
                    self.state.d.next = State::Await;
                }
            }
            State::Await => {
                if self.dma.done_valid.val() {
                    self.failed.d.next = self.dma.done.val().failed;
                    self.state.d.next = State::Show;
                }
            }
            State::Show => self.state.d.next = State::Idle,
        }
    }
}
