//! The card's Ethernet side: packets become frames, and frames become packets.
//!
//! ```text
//! fragments ─> buffer ─> turns ─> framer ─> sealer ─> port ─> tx
//!       acknowledgements ──┘                           │ frames for this card's functions
//!                                                   hairpin
//!                                                      v
//! requests, responses, fill <─ admission <─ parser <─ merger <─ rx
//! ```
//!
//! The upper row is `tx` and the lower `rx`. `switch` knows which function a frame is from and for.
//! The [`PauseTimer`] stands beside the [`Network`], and times the pause frames that it reads.
//!
//! A beat is 64 bytes of a frame, with the earliest byte in the lowest lane.

pub(crate) mod crc;
pub mod layout;
mod opcodes;
mod pause_timer;
mod rx;
mod switch;
mod tx;

pub use pause_timer::PauseTimer;

use crate::bundles::formats::PortControl;
use crate::bundles::*;
use crate::prelude::*;
use rx::admission::Admission;
use rx::inspector::Fault;
use rx::merger::Merger;
use rx::parser::Parser;
use switch::hairpin::{Hairpin, Looped};
use tx::buffer::TransmitBuffer;
use tx::finisher::Sealed;
use tx::framer::Framer;
use tx::intake::Frame;
use tx::meter::Meter;
use tx::port::Port;
use tx::sealer::Sealer;
use tx::turns::Turns;

/// Everything between the engines and the MAC.
///
/// A frame's first beat is on `tx` 10 cycles after its last fragment was taken, or after its last
/// read was answered if it has any, and a frame of n beats takes n + 1 cycles. Frames have no
/// gaps, and the MAC may stall at any beat.
///
/// `rx` takes a beat in every cycle. A packet is on offer 6 cycles after its last beat, or up
/// to 9 if it has a VLAN tag, and its payload is in the receive buffer by then. Any other frame is
/// counted under exactly one reason.
#[derive(LogicBlock, Default)]
pub struct Network {
    pub clock: Signal<In, Clock>,
    pub tx: AxisOut<64, 1>,
    pub rx: MacIn,
    pub link_up: Signal<In, Bit>,
    pub port_control: Signal<In, PortControl>,
    pub pause: Signal<Out, PauseRequest>,
    /// These take turns, a whole packet at a time.
    pub fragments: [Sink<Fragment>; 2],
    pub acknowledgements: Sink<Acknowledgement>,
    pub departure: Signal<Out, Departure>,
    pub dma: ReadClient,
    pub fill: Signal<Out, RowWrite>,
    pub released: Signal<In, Release>,
    pub requests: Source<Incoming>,
    /// Read responses, the answers to atomics, ACKs, NAKs and CNPs.
    pub responses: Source<Incoming>,
    pub holdups: Signal<Out, NetHoldups>,
    pub sharing: Signal<In, Sharing>,
    pub setting: Signal<In, Setting>,
    /// A packet has been given room in the transmit buffer, and will take these bytes of the wire.
    pub granted: Signal<Out, Passage>,
    /// Likewise, for an ACK that passes that buffer, and for a broadcast's copy that stays inside.
    pub acknowledged: Signal<Out, Passage>,
    /// These three are for the functions' own counters. Their bytes are without the FCS.
    pub sent: Signal<Out, Passage>,
    pub received: Signal<Out, Passage>,
    pub forged: Signal<Out, Passage>,
    pub idle: Signal<Out, Bit>,
    pub tx_frames: Signal<Out, Bit>,
    pub tx_bytes: Signal<Out, Bits<8>>,
    pub rx_frames: Signal<Out, Bit>,
    pub rx_bytes: Signal<Out, Bits<8>>,
    pub rx_bad_fcs: Signal<Out, Bit>,
    pub rx_bad_icrc: Signal<Out, Bit>,
    pub rx_bad_header: Signal<Out, Bit>,
    pub rx_not_ours: Signal<Out, Bit>,
    pub rx_overflow: Signal<Out, Bit>,
    pub rx_no_connection: Signal<Out, Bit>,
    pub rx_marked: Signal<Out, Bit>,
    pub rx_pauses_ignored: Signal<Out, Bit>,
    buffer: TransmitBuffer,
    turns: Turns,
    framer: Framer,
    sealer: Sealer,
    port: Port,
    hairpin: Hairpin,
    merger: Merger,
    parser: Parser,
    admission: Admission,
    grants: Meter,
    extras: Meter,
}

impl Logic for Network {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, buffer, turns, framer, sealer, port);
        clock!(
            self, clock, hairpin, merger, parser, admission, grants, extras
        );

        for i in 0..2 {
            Sink::<Fragment>::link(&mut self.fragments[i], &mut self.buffer.fragments[i]);
        }
        ReadClient::link(&mut self.dma, &mut self.buffer.dma);
        Sink::<Acknowledgement>::link(&mut self.acknowledgements, &mut self.turns.acknowledgements);
        Source::<Frame>::join(&mut self.buffer.source, &mut self.turns.packets);
        Source::<Frame>::join(&mut self.turns.source, &mut self.framer.sink);
        self.buffer.read.next = self.framer.read.val();
        self.buffer.row.next = self.framer.row.val();
        self.buffer.oldest_row.next = self.framer.oldest_row.val();
        self.framer.payload.next = self.buffer.data.val();
        self.turns.shared.next = self.sharing.val().shared;
        self.framer.setting.next = self.setting.val();
        self.framer.port_control.next = self.port_control.val();
        self.framer.room.next = self.sealer.room.val();
        self.departure.next = self.framer.departure.val();
        self.sealer.data.next = self.framer.data.val();
        self.sealer.mark.next = self.framer.mark.val();
        self.sealer.sender.next = self.framer.sender.val();
        self.sealer.sharing.next = self.sharing.val();
        self.sealer.setting.next = self.setting.val();
        self.sealer.no_shortcut.next = self.port_control.val().no_shortcut;
        Source::<Sealed>::join(&mut self.sealer.source, &mut self.port.sink);
        self.port.link_up.next = self.link_up.val();
        AxisOut::<64, 1>::link(&mut self.tx, &mut self.port.tx);

        MacIn::link(&mut self.rx, &mut self.merger.rx);
        Source::<Looped>::join(&mut self.port.looped, &mut self.hairpin.sink);
        Source::<Looped>::join(&mut self.hairpin.source, &mut self.merger.looped);
        self.hairpin.shared.next = self.sharing.val().shared;
        self.hairpin.counting.next = self.merger.overflow.val();
        self.merger.shared.next = self.sharing.val().shared;
        self.merger.refused.next = self.admission.dropped.val() == Fault::Overflow;
        self.parser.beat.next = self.merger.beat.val();
        self.parser.beat_valid.next = self.merger.beat_valid.val();
        self.parser.origin.next = self.merger.origin.val();
        self.parser.sharing.next = self.sharing.val();
        self.parser.setting.next = self.setting.val();
        self.parser.port_control.next = self.port_control.val();
        self.pause.next = self.parser.pause.val();
        self.admission.setting.next = self.setting.val();
        self.admission.parsed.next = self.parser.parsed.val();
        self.admission.claim.next = self.parser.claim.val();
        self.admission.data.next = self.parser.data.val();
        self.admission.released.next = self.released.val();
        self.fill.next = self.admission.fill.val();
        Source::<Incoming>::link(&mut self.requests, &mut self.admission.requests);
        Source::<Incoming>::link(&mut self.responses, &mut self.admission.responses);

        self.tx_frames.next = self.port.sent.val().valid;
        self.tx_bytes.next = bit_cast::<8, _>(self.port.bytes.val());
        self.rx_frames.next = self.parser.frames.val();
        self.rx_bytes.next = bit_cast::<8, _>(self.parser.bytes.val());
        self.rx_bad_fcs.next = self.admission.dropped.val() == Fault::BadFcs;
        self.rx_bad_icrc.next = self.admission.dropped.val() == Fault::BadIcrc;
        self.rx_bad_header.next = self.admission.dropped.val() == Fault::BadHeader;
        self.rx_not_ours.next = self.admission.dropped.val() == Fault::NotOurs;
        self.rx_no_connection.next = self.admission.dropped.val() == Fault::NoConnection;
        self.rx_marked.next = self.admission.marked.val();
        self.rx_pauses_ignored.next = self.parser.pause_ignored.val();
        self.rx_overflow.next = self.merger.overflow.val() || self.hairpin.lost.val();

        self.holdups.next.ethernet = (self.buffer.source.valid.val()
            && !self.turns.packets.ready.val())
            || (self.sealer.source.valid.val() && !self.port.sink.ready.val());
        self.holdups.next.payload = self.buffer.starved.val();
        self.holdups.next.answers = self.responses.valid.val() && !self.responses.ready.val();

        self.grants.setting.next = self.setting.val();
        self.grants.frame.next = self.buffer.granted.val();
        self.granted.next = self.grants.charge.val();
        self.extras.setting.next = self.setting.val();
        self.extras.frame.next = self.framer.unpaid.val();
        self.acknowledged.next = self.extras.charge.val();
        self.sent.next = self.port.sent.val();
        self.received.next = self.admission.received.val();
        self.forged.next = self.port.forged.val();
        self.idle.next = self.buffer.idle.val()
            && self.turns.idle.val()
            && self.framer.idle.val()
            && self.sealer.idle.val()
            && !self.port.sent.val().valid
            && !self.port.forged.val().valid
            && self.hairpin.idle.val()
            && self.merger.idle.val()
            && self.parser.idle.val()
            && self.admission.idle.val();
    }
}
