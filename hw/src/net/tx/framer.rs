//! Turns packets into beats.

use viaduct_abi::wire::{ethernet, roce};

use super::headers::Headers;
use super::intake::Frame;
use crate::bundles::formats::PortControl;
use crate::bundles::*;
use crate::net::switch::directory::Directory;
use crate::net::switch::router::Sender;
use crate::prelude::*;

/// Describes a beat whose ICRC lanes are still zero.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Mark {
    pub valid: Bit,
    pub first: Bit,
    pub last: Bit,
    pub bytes: Bits<7>,
    /// Some or all of the ICRC lies in this beat.
    pub has_icrc: Bit,
    /// The ICRC ends two bytes into this word. At 16 its second half falls into the next beat,
    /// which then has 0.
    pub icrc_word: Bits<5>,
}

/// How to put a beat together.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
struct Plan {
    mark: Mark,
    first_headers: Bit,
    second_headers: Bit,
    /// The bits below this do not come from the buffer.
    fetched_from: Bits<10>,
    /// The bits from this one up are zero.
    zero_from: Bits<10>,
}

/// Lays headers over the rows of the transmit buffer, and zeros over all after the payload.
///
/// A frame of n beats takes n + 1 cycles, and its first beat leaves three cycles after it was
/// taken. Beats cannot be stalled, but none is begun without `room`. A dropped packet makes none.
#[derive(LogicBlock, Default)]
pub struct Framer {
    pub clock: Signal<In, Clock>,
    pub setting: Signal<In, Setting>,
    pub port_control: Signal<In, PortControl>,
    pub sink: Sink<Frame>,
    /// Asks the buffer for `row`, which is in `payload` a cycle later.
    pub read: Signal<Out, Bit>,
    pub row: Signal<Out, Bits<10>>,
    pub payload: Signal<In, Bits<512>>,
    pub oldest_row: Signal<Out, Bits<10>>,
    pub departure: Signal<Out, Departure>,
    pub room: Signal<In, Bit>,
    pub data: Signal<Out, Bits<512>>,
    pub mark: Signal<Out, Mark>,
    /// It changes with a frame's first beat.
    pub sender: Signal<Out, Sender>,
    /// An `unpaid` frame begins. Its bytes are those of the bare frame.
    pub unpaid: Signal<Out, Passage>,
    pub idle: Signal<Out, Bit>,
    directory: Directory,
    headers: Headers,
    busy: Reg<Bit>,
    frame: DataReg<Frame>,
    /// Beside `frame` and `beat`.
    frame_sender: DataReg<Sender>,
    beat_sender: DataReg<Sender>,
    /// The latest raw frame was a broadcast or a multicast.
    to_group: Reg<Bit>,
    at_first: DataReg<Bit>,
    at_second: DataReg<Bit>,
    /// Bytes from the start of the next beat to the first that is fetched, to the end of the
    /// payload, and to the end of the frame.
    to_fetched: DataReg<Bits<7>>,
    to_pad: DataReg<Bits<13>>,
    to_end: DataReg<Bits<13>>,
    next_row: DataReg<Bits<10>>,
    frame_row: Reg<Bits<10>>,
    departed: Reg<Departure>,
    plan: Reg<Plan>,
    beat: DataReg<Bits<512>>,
    beat_mark: Reg<Mark>,
    skip: Signal<Local, Bit>,
    step: Signal<Local, Bit>,
    at_last: Signal<Local, Bit>,
    ones: Signal<Local, Bits<512>>,
    lanes: Signal<Local, Bits<512>>,
}

impl Logic for Framer {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, directory, headers);
        dff_setup!(self, clock, frame_sender, beat_sender, to_group);
        dff_setup!(self, clock, busy, frame, at_first, at_second);
        dff_setup!(self, clock, to_fetched, to_pad, to_end, next_row, frame_row);
        dff_setup!(self, clock, departed, plan, beat, beat_mark);
        self.sink.ready.next = !self.busy.q.val();
        self.row.next = self.next_row.q.val();
        self.oldest_row.next = self.frame_row.q.val();
        self.departure.next = self.departed.q.val();
        self.data.next = self.beat.q.val();
        self.mark.next = self.beat_mark.q.val();
        self.sender.next = self.beat_sender.q.val();
        self.idle.next = !self.busy.q.val()
            && !self.plan.q.val().mark.valid
            && !self.beat_mark.q.val().valid
            && self.departed.q.val().report == Report::Nobody;

        self.directory.setting.next = self.setting.val();
        self.directory.number.next = self.sink.data.val().function;
        self.headers.identity.next = self.directory.identity.val();
        self.headers.port_control.next = self.port_control.val();
        self.headers.frame.next = self.sink.data.val();
        self.headers.load.next = self.sink.valid.val() && !self.busy.q.val();
        if self.sink.valid.val() && !self.busy.q.val() {
            self.busy.d.next = true;
            self.frame.d.next = self.sink.data.val();
            self.frame_sender.d.next.function = self.sink.data.val().function;
            self.frame_sender.d.next.vlan = self.directory.identity.val().vlan;
            self.frame_sender.d.next.priority = 0.into();
            if self.sink.data.val().shape.kind.operation == Operation::Notification {
                self.frame_sender.d.next.priority = (roce::CNP_DSCP >> 3).to_bits();
            } else if self.sink.data.val().shape.known {
                self.frame_sender.d.next.priority = self.port_control.val().priority;
            }
            self.frame_sender.d.next.station = self.directory.identity.val().station;
            self.frame_sender.d.next.raw = !self.sink.data.val().shape.known;
            self.frame_sender.d.next.echo = self.sink.data.val().echo;
            self.at_first.d.next = true;
            self.at_second.d.next = false;
            self.to_fetched.d.next = self.sink.data.val().data_bytes.get_bits::<7>(0);
            if self.sink.data.val().fetched {
                self.to_fetched.d.next = self.sink.data.val().shape.header_bytes;
            }
            self.to_pad.d.next = self.sink.data.val().data_bytes;
            self.to_end.d.next = self.sink.data.val().frame_bytes;
            self.next_row.d.next = self.frame_row.q.val();
        }

        self.skip.next =
            self.frame.q.val().dropped || (self.frame.q.val().echo && !self.to_group.q.val());
        self.step.next = self.busy.q.val() && self.room.val() && !self.skip.val();
        self.unpaid.next.valid =
            self.step.val() && self.at_first.q.val() && self.frame.q.val().unpaid;
        self.unpaid.next.function = self.frame.q.val().function;
        self.unpaid.next.bytes = self.frame.q.val().frame_bytes;
        self.at_last.next = self.to_end.q.val() <= 64;
        self.read.next = self.step.val() && self.frame.q.val().fetched;
        self.plan.d.next.mark.valid = self.step.val();
        if self.step.val() {
            self.plan.d.next.first_headers =
                self.at_first.q.val() && self.frame.q.val().shape.known;
            self.plan.d.next.second_headers =
                self.at_second.q.val() && self.frame.q.val().shape.known;
            self.plan.d.next.mark.first = self.at_first.q.val();
            self.plan.d.next.mark.last = self.at_last.val();
            self.plan.d.next.mark.has_icrc =
                self.frame.q.val().shape.known && self.to_end.q.val() < 68;
            self.plan.d.next.mark.icrc_word = self.to_end.q.val().get_bits::<5>(2);
            self.plan.d.next.mark.bytes = self.to_end.q.val().get_bits::<7>(0);
            if !self.at_last.val() {
                self.plan.d.next.mark.bytes = 64.into();
            } else if self.at_first.q.val()
                && self.to_end.q.val().get_bits::<7>(0) < ethernet::MIN_FRAME_BYTES.to_bits()
            {
                self.plan.d.next.mark.bytes = ethernet::MIN_FRAME_BYTES.to_bits();
            }

            self.plan.d.next.fetched_from = bit_cast::<10, _>(self.to_fetched.q.val()) << 3;
            self.to_fetched.d.next = 0.into();
            if self.to_fetched.q.val() >= 64 {
                self.to_fetched.d.next = self.to_fetched.q.val() - 64;
            }
            if self.to_pad.q.val() >= 64 {
                self.plan.d.next.zero_from = 512.into();
                self.to_pad.d.next = self.to_pad.q.val() - 64;
            } else {
                self.plan.d.next.zero_from =
                    bit_cast::<10, _>(self.to_pad.q.val().get_bits::<6>(0)) << 3;
                self.to_pad.d.next = 0.into();
            }
            self.to_end.d.next = self.to_end.q.val() - 64;
            self.next_row.d.next = self.next_row.q.val() + 1;
            self.at_first.d.next = false;
            self.at_second.d.next = self.at_first.q.val();
        }

        self.departed.d.next.report = Report::Nobody;
        if (self.step.val() && self.at_last.val()) || (self.busy.q.val() && self.skip.val()) {
            self.busy.d.next = false;
            self.frame_row.d.next =
                self.frame_row.q.val() + bit_cast::<10, _>(self.frame.q.val().rows);
            self.departed.d.next.report = self.frame.q.val().outgoing.report;
            self.departed.d.next.function = self.frame.q.val().function;
            self.departed.d.next.vi = self.frame.q.val().outgoing.packet.vi;
            self.departed.d.next.psn = self.frame.q.val().outgoing.packet.psn;
        }

        self.beat_mark.d.next = self.plan.q.val().mark;
        self.lanes.next = ZERO.val();
        self.ones.next = !self.lanes.val();
        if self.plan.q.val().mark.valid {
            self.lanes.next =
                self.payload.val() & (self.ones.val() << self.plan.q.val().fetched_from);
            if self.plan.q.val().first_headers {
                self.lanes.next = self.lanes.val() | self.headers.first_beat.val();
            }
            if self.plan.q.val().second_headers {
                self.lanes.next = self.lanes.val() | self.headers.second_beat.val();
            }
            self.lanes.next = self.lanes.val() & !(self.ones.val() << self.plan.q.val().zero_from);
            self.beat.d.next = self.lanes.val();
            if self.plan.q.val().mark.first {
                self.beat_sender.d.next = self.frame_sender.q.val();
                if self.frame_sender.q.val().raw {
                    self.to_group.d.next = self.lanes.val().get_bit(0);
                }
            }
        }
    }
}
