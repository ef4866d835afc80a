//! Each function's command, argument and snapshot registers.

use viaduct_abi::adapters::functions;
use viaduct_abi::registers::register;

use crate::bundles::formats::Command;
use crate::control::gate::Action;
use crate::prelude::*;

/// One turn of the sequencer.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub(in crate::control) struct Turn {
    /// It begins, so `resets` and `command` hold.
    pub begins: Bit,
    /// Holds still until the sequencer is free again.
    pub function: Bits<4>,
    /// It is a step of the function's reset, in place of `command`.
    pub resets: Bit,
    pub command: Command,
}

/// Gives the sequencer to the functions in turn: for one command, or for one step of a reset.
///
/// So a function waits for at most one turn of each other. It cannot change its command or argument
/// until the answer. `argument` follows the beginning of a turn by a cycle, and holds until the next.
/// `value` follows a read by one cycle, and holds until the next.
#[derive(LogicBlock, Default)]
pub(in crate::control) struct Mailboxes {
    pub clock: Signal<In, Clock>,
    pub action: Signal<In, Action>,
    pub value: Signal<Out, Bits<64>>,
    pub resetting: Signal<In, Bits<9>>,
    pub free: Signal<In, Bit>,
    pub turn: Signal<Out, Turn>,
    pub argument: Signal<Out, Bits<512>>,
    /// The command is being answered, and `snapshot` is its own if `has_snapshot`.
    pub answering: Signal<In, Bit>,
    pub snapshot: Signal<In, Bits<192>>,
    pub has_snapshot: Signal<In, Bit>,
    pub answered: Signal<In, Bit>,
    pub idle: Signal<Out, Bit>,
    arguments: LineRam,
    operations: LutRam<Bits<8>, 16>,
    indices: LutRam<Bits<16>, 16>,
    snapshots: LutRam<Bits<192>, 16>,
    unanswered: Reg<Bits<9>>,
    /// The functions whose row of `snapshots` they may see.
    shown: Reg<Bits<9>>,
    current: Reg<Bits<4>>,
    /// `current` has had its turn.
    served: Reg<Bit>,
    fetched: DataReg<Bits<64>>,
    command: Signal<Local, Command>,
    subject: Signal<Local, Bits<9>>,
    current_bit: Signal<Local, Bits<9>>,
    wanting: Signal<Local, Bits<9>>,
    accepts: Signal<Local, Bit>,
    commanded: Signal<Local, Bit>,
    posted: Signal<Local, Bits<9>>,
    dropped: Signal<Local, Bits<9>>,
    begins: Signal<Local, Bit>,
}

impl Logic for Mailboxes {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, arguments, operations, indices, snapshots);
        dff_setup!(self, clock, unanswered, shown, current, served, fetched);
        self.value.next = self.fetched.q.val();
        self.argument.next = self.arguments.q.val();
        self.idle.next = !self.unanswered.q.val().any();
        self.subject.next = bits::<9>(1) << self.action.val().function;
        self.current_bit.next = bits::<9>(1) << self.current.q.val();

        self.accepts.next = self.action.val().write
            && self.action.val().open
            && !(self.unanswered.q.val() & self.subject.val()).any();
        self.arguments.write_row.next = self.action.val().function;
        self.arguments.word.next = self.action.val().address.get_bits::<3>(3);
        self.arguments.every_word.next = self.action.val().wipe;
        self.arguments.data.next = self.action.val().data;
        self.arguments.halves.next = 0.into();
        if self.action.val().wipe
            || (self.accepts.val()
                && (self.action.val().address & 0x7_FFC0) == register::ARGUMENT.to_bits())
        {
            self.arguments.halves.next = self.action.val().halves;
        }
        self.commanded.next = self.accepts.val()
            && self.action.val().address == register::COMMAND.to_bits()
            && self.action.val().halves.get_bit(0);
        self.command.next = self.action.val().data.into();
        self.operations.write.next = self.commanded.val();
        self.operations.write_address.next = bit_cast::<6, _>(self.action.val().function);
        self.operations.write_data.next = self.command.val().operation;
        self.indices.write.next = self.commanded.val();
        self.indices.write_address.next = bit_cast::<6, _>(self.action.val().function);
        self.indices.write_data.next = self.command.val().index;

        self.wanting.next = self.unanswered.q.val() | self.resetting.val();
        self.begins.next = false;
        if self.free.val() && self.wanting.val().any() {
            self.begins.next = (self.wanting.val() & self.current_bit.val()).any()
                && !(self.served.q.val() && (self.wanting.val() & !self.current_bit.val()).any());
            self.served.d.next = self.begins.val();
            if !self.begins.val() {
                self.current.d.next = self.current.q.val() + 1;
                if self.current.q.val() == functions::ADAPTERS.to_bits() {
                    self.current.d.next = 0.into();
                }
            }
        }
        self.operations.read_address.next = bit_cast::<6, _>(self.current.q.val());
        self.indices.read_address.next = bit_cast::<6, _>(self.current.q.val());
        self.arguments.read_row.next = self.current.q.val();
        self.arguments.read.next = self.begins.val();
        self.turn.next = ZERO.val();
        self.turn.next.begins = self.begins.val();
        self.turn.next.function = self.current.q.val();
        self.turn.next.resets = (self.resetting.val() & self.current_bit.val()).any();
        self.turn.next.command.operation = self.operations.read_data.val();
        self.turn.next.command.index = self.indices.read_data.val();

        self.snapshots.write.next = self.answering.val();
        self.snapshots.write_address.next = bit_cast::<6, _>(self.current.q.val());
        self.snapshots.write_data.next = self.snapshot.val();
        self.snapshots.read_address.next = bit_cast::<6, _>(self.action.val().function);
        if self.answering.val() {
            self.shown.d.next = self.shown.q.val() & !self.current_bit.val();
            if self.has_snapshot.val() {
                self.shown.d.next = self.shown.q.val() | self.current_bit.val();
            }
        } else if self.action.val().wipe {
            self.shown.d.next = self.shown.q.val() & !self.subject.val();
        }

        self.posted.next = 0.into();
        if self.commanded.val() {
            self.posted.next = self.subject.val();
        }
        self.dropped.next = 0.into();
        if self.answered.val() {
            self.dropped.next = self.current_bit.val();
        } else if self.action.val().wipe {
            self.dropped.next = self.subject.val();
        }
        self.unanswered.d.next =
            (self.unanswered.q.val() & !self.dropped.val()) | self.posted.val();

        if self.action.val().read {
            if !(self.shown.q.val() & self.subject.val()).any() {
                self.fetched.d.next = 0.into();
            } else if self.action.val().address == register::SNAPSHOT.to_bits() {
                self.fetched.d.next = self.snapshots.read_data.val().get_bits::<64>(0);
            } else if self.action.val().address == (register::SNAPSHOT.to_bits::<19>() | 8) {
                self.fetched.d.next = self.snapshots.read_data.val().get_bits::<64>(64);
            } else if self.action.val().address == (register::SNAPSHOT.to_bits::<19>() | 16) {
                self.fetched.d.next = self.snapshots.read_data.val().get_bits::<64>(128);
            } else {
                self.fetched.d.next = 0.into();
            }
        }
    }
}
