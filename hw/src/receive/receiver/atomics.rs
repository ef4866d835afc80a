//! Carries out atomics, and remembers the result of each VI's latest.

use crate::bundles::*;
use crate::prelude::*;
use crate::receive::items::Ending;

#[derive(LogicState, Clone, Copy, Debug, PartialEq)]
enum State {
    Idle,
    Recall,
    Read,
    Modify,
    Write,
    Over,
}

#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
struct Record {
    psn: Bits<24>,
    original: Bits<64>,
}

/// Reads a word, changes it and writes it back, in the time of one host read.
///
/// The receiver does nothing else meanwhile, so no other atomic and no peer's Write comes between.
/// A compare-and-swap that finds another value writes nothing.
#[derive(LogicBlock, Default)]
pub(super) struct Atomics {
    pub clock: Signal<In, Clock>,
    pub packet: Signal<In, Packet>,
    /// Stays high until `over`, which lasts a cycle. The two outputs after that then hold still.
    pub start: Signal<In, Bit>,
    pub over: Signal<Out, Bit>,
    pub ending: Signal<Out, Ending>,
    pub original: Signal<Out, Bits<64>>,
    /// The packet has come before, so it gets the result that it had, unless that is forgotten.
    pub duplicate: Signal<In, Bit>,
    /// A read would see every earlier write, and a write would spoil no earlier Read of the VI.
    pub clear: Signal<In, Bit>,
    /// The atomic is shed rather than wait for that.
    pub impatient: Signal<In, Bit>,
    /// These three go to the peephole.
    pub look: Signal<Out, Bit>,
    pub seen: Signal<In, Bit>,
    pub row: Signal<In, Row>,
    pub stores: Source<Bits<64>>,
    /// One pulse for each atomic that is carried out.
    pub carried_out: Signal<Out, Bit>,
    records: Ram<Record>,
    state: Reg<State>,
    /// Where the record is written. With one address for both ports, Yosys would make LUTs of it.
    vi: DataReg<Bits<16>>,
    outcome: DataReg<Ending>,
    old_value: DataReg<Bits<64>>,
    new_value: DataReg<Bits<64>>,
    operand: Signal<Local, Bits<64>>,
}

impl Atomics {
    pub fn new(vis: usize) -> Self {
        Self {
            records: Ram::new(vis),
            ..Self::default()
        }
    }
}

impl Logic for Atomics {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, records);
        dff_setup!(self, clock, state, vi, outcome, old_value, new_value);
        self.over.next = self.state.q.val() == State::Over;
        self.ending.next = self.outcome.q.val();
        self.original.next = self.old_value.q.val();
        self.look.next = self.state.q.val() == State::Read;
        self.stores.valid.next = self.state.q.val() == State::Write;
        self.stores.data.next = self.new_value.q.val();
        self.carried_out.next = self.state.q.val() == State::Modify;
        self.operand.next = (bit_cast::<64, _>(self.packet.val().remote_length) << 32)
            | bit_cast::<64, _>(self.packet.val().immediate);

        self.records.read.next = self.state.q.val() == State::Idle && self.start.val();
        self.records.read_address.next = self.packet.val().vi;
        self.records.write.next = self.state.q.val() == State::Modify;
        self.vi.d.next = self.packet.val().vi;
        self.records.write_address.next = self.vi.q.val();
        self.records.write_data.next.psn = self.packet.val().psn;
        self.records.write_data.next.original = self.old_value.q.val();

        match self.state.q.val() {
            State::Idle => {
                if self.start.val() && self.duplicate.val() {
                    self.state.d.next = State::Recall;
                } else if self.start.val() && self.clear.val() {
                    self.state.d.next = State::Read;
                } else if self.start.val() && self.impatient.val() {
                    self.outcome.d.next = Ending::Shed;
                    self.state.d.next = State::Over;
                }
            }
            State::Recall => {
                self.old_value.d.next = self.records.read_data.val().original;
                self.outcome.d.next = Ending::Dropped;
                if self.records.read_data.val().psn == self.packet.val().psn {
                    self.outcome.d.next = Ending::Good;
                }
                self.state.d.next = State::Over;
            }
            State::Read => {
                self.old_value.d.next = self.row.val().data.get_bits::<64>(0);
                if self.seen.val() && self.row.val().failed {
                    self.outcome.d.next = Ending::TargetUnreadable;
                    self.state.d.next = State::Over;
                } else if self.seen.val() {
                    self.outcome.d.next = Ending::Good;
                    self.state.d.next = State::Modify;
                }
            }
            State::Modify => {
                self.new_value.d.next = self.operand.val();
                self.state.d.next = State::Write;
                if self.packet.val().operation == Operation::FetchAdd {
                    self.new_value.d.next = self.old_value.q.val() + self.operand.val();
                } else if self.old_value.q.val() != self.packet.val().atomic_value {
                    self.state.d.next = State::Over;
                }
            }
            State::Write => {
                if self.stores.ready.val() {
                    self.state.d.next = State::Over;
                }
            }
            _ => self.state.d.next = State::Idle,
        }
    }
}
