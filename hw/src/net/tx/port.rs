//! The MAC's transmit port.

use super::finisher::Sealed;
use crate::bundles::*;
use crate::net::switch::hairpin::Looped;
use crate::net::switch::router::Way;
use crate::prelude::*;

/// Sends each frame to the MAC, back into the card, or nowhere, in the cycle in which it comes.
///
/// While the link is down, frames for the wire are discarded and not counted. If the MAC also stops
/// in the middle of one, the rest is discarded, and the MAC is offered a last beat that marks the
/// frame as bad for as long as it takes to accept that. A broadcast's echo is not counted.
#[derive(LogicBlock, Default)]
pub struct Port {
    pub clock: Signal<In, Clock>,
    pub link_up: Signal<In, Bit>,
    pub sink: Sink<Sealed>,
    pub tx: AxisOut<64, 1>,
    pub looped: Source<Looped>,
    pub sent: Signal<Out, Passage>,
    pub forged: Signal<Out, Passage>,
    pub bytes: Signal<Out, Bits<7>>,
    linked: Reg<Bit>,
    /// The MAC has taken some of the frame on offer.
    sending: Reg<Bit>,
    /// Some of the frame on offer has been discarded.
    discarding: Reg<Bit>,
    /// The MAC has yet to learn that its frame was cut short.
    aborting: Reg<Bit>,
    sent_frame: Reg<Bit>,
    forged_frame: Reg<Bit>,
    sent_bytes: Reg<Bits<7>>,
    /// Some of the frame on offer has gone, whichever way.
    mid_frame: Reg<Bit>,
    sender: DataReg<Bits<4>>,
    frame_bytes: DataReg<Bits<13>>,
    earlier_bytes: Signal<Local, Bits<13>>,
    way: Signal<Local, Way>,
    counted: Signal<Local, Bit>,
    discard: Signal<Local, Bit>,
    for_wire: Signal<Local, Bit>,
}

impl Logic for Port {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, linked, sending, discarding, aborting);
        dff_setup!(self, clock, sent_frame, forged_frame, sent_bytes);
        dff_setup!(self, clock, mid_frame, sender, frame_bytes);
        self.linked.d.next = self.link_up.val();
        self.sent.next.valid = self.sent_frame.q.val();
        self.sent.next.function = self.sender.q.val();
        self.sent.next.bytes = self.frame_bytes.q.val();
        self.forged.next.valid = self.forged_frame.q.val();
        self.forged.next.function = self.sender.q.val();
        self.forged.next.bytes = self.frame_bytes.q.val();
        self.bytes.next = self.sent_bytes.q.val();

        self.way.next = self.sink.data.val().course.way;
        self.discard.next = self.way.val() != Way::Inside
            && (self.way.val() != Way::Wire
                || self.discarding.q.val()
                || (!self.linked.q.val() && !self.sending.q.val()));
        self.for_wire.next = self.sink.valid.val()
            && self.way.val() == Way::Wire
            && !self.discard.val()
            && !self.aborting.q.val();

        self.tx.tvalid.next = self.for_wire.val() || self.aborting.q.val();
        self.tx.tdata.next = self.sink.data.val().beat.data;
        self.tx.tkeep.next = self.sink.data.val().beat.keep;
        self.tx.tlast.next = self.sink.data.val().beat.last || self.aborting.q.val();
        self.tx.tuser.next = self.aborting.q.val().into();
        if self.aborting.q.val() {
            self.tx.tkeep.next = 0xFFFF_FFFF_FFFF_FFFF_u64.into();
            self.aborting.d.next = !self.tx.tready.val();
        }

        self.looped.data.next.beat = self.sink.data.val().beat;
        self.looped.data.next.origin.sender = self.sink.data.val().course.function;
        self.looped.data.next.origin.vlan = self.sink.data.val().course.vlan;
        self.looped.data.next.origin.had_tag = false;
        self.looped.valid.next = self.sink.valid.val() && self.way.val() == Way::Inside;
        if self.way.val() == Way::Inside {
            self.sink.ready.next = self.looped.ready.val();
        } else {
            self.sink.ready.next =
                self.discard.val() || (self.tx.tready.val() && !self.aborting.q.val());
        }

        if self.for_wire.val() && self.tx.tready.val() {
            self.sending.d.next = !self.sink.data.val().beat.last;
        } else if self.sending.q.val() && !self.linked.q.val() {
            self.sending.d.next = false;
            self.discarding.d.next = true;
            self.aborting.d.next = true;
        }

        self.sent_frame.d.next = false;
        self.forged_frame.d.next = false;
        self.sent_bytes.d.next = 0.into();
        self.counted.next = !self.sink.data.val().course.echo;
        self.earlier_bytes.next = 0.into();
        if self.mid_frame.q.val() {
            self.earlier_bytes.next = self.frame_bytes.q.val();
        }
        if self.sink.valid.val() && self.sink.ready.val() {
            self.mid_frame.d.next = !self.sink.data.val().beat.last;
            self.sender.d.next = self.sink.data.val().course.function;
            self.frame_bytes.d.next =
                self.earlier_bytes.val() + bit_cast::<13, _>(self.sink.data.val().bytes);
            if self.discard.val() {
                self.discarding.d.next = !self.sink.data.val().beat.last;
                self.forged_frame.d.next = self.way.val() == Way::Forged
                    && self.sink.data.val().beat.last
                    && self.counted.val();
            } else if self.counted.val() {
                self.sent_frame.d.next = self.sink.data.val().beat.last;
                self.sent_bytes.d.next = self.sink.data.val().bytes;
            }
        }
    }
}
