//! Takes frames apart as they pass.

use viaduct_abi::wire::{ethernet, header};

use super::allowance::Claim;
use super::decoder::Decoder;
use super::icrc_check::IcrcCheck;
use super::inspector::{Fault, Inspector};
use super::pauses::Pauses;
use crate::bundles::formats::PortControl;
use crate::bundles::*;
use crate::net::layout::{BASE_BITS, BaseHeaders, Beat, Origin};
use crate::net::switch::recipients::{Audience, Recipients};
use crate::prelude::*;

/// A packet, and whom it is for.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Arrival {
    /// As the first of the audience gets it.
    pub incoming: Incoming,
    pub audience: Audience,
    /// The length of its frame, with any VLAN tag.
    pub bytes: Bits<13>,
}

/// Describes a beat that has been through the parser.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Parsed {
    pub valid: Bit,
    /// The frame ends here. The fields below mean something only then.
    pub last: Bit,
    pub fault: Fault,
    /// Its `offset` counts from the start of the frame.
    pub arrival: Arrival,
}

/// Counts the ones of a `keep`. As they are all at the low end, every nth lane flips bit log n.
#[derive(Default)]
struct KeptBytes;

impl LinearMap for KeptBytes {
    fn column(lane: usize) -> u32 {
        (lane ^ (lane + 1)) as u32
    }
}

/// Passes each beat on four cycles later, and with a frame's last beat says what the frame is.
///
/// It takes a beat every cycle, and cannot be stalled. Frames may have gaps, or none between them.
#[derive(LogicBlock, Default)]
pub struct Parser {
    pub clock: Signal<In, Clock>,
    pub sharing: Signal<In, Sharing>,
    pub setting: Signal<In, Setting>,
    pub port_control: Signal<In, PortControl>,
    pub beat: Signal<In, Beat>,
    pub beat_valid: Signal<In, Bit>,
    /// With a frame's first beat.
    pub origin: Signal<In, Origin>,
    pub data: Signal<Out, Bits<512>>,
    pub parsed: Signal<Out, Parsed>,
    /// A cycle before a frame's last beat is in `parsed`.
    pub claim: Signal<Out, Claim>,
    /// These two follow a MAC control frame's last beat in `parsed` by a cycle.
    pub pause: Signal<Out, PauseRequest>,
    pub pause_ignored: Signal<Out, Bit>,
    pub frames: Signal<Out, Bit>,
    pub bytes: Signal<Out, Bits<7>>,
    pub idle: Signal<Out, Bit>,
    decoder: Decoder,
    recipients: Recipients,
    inspector: Inspector,
    icrc: IcrcCheck,
    pauses: Pauses,
    /// The beats of this frame so far. It stops at 127, which is too many for any frame.
    beats: Reg<Bits<7>>,
    /// Bit n says that stage n + 1 holds a beat, and that it holds a last one.
    occupied: Reg<Bits<4>>,
    ending: Reg<Bits<4>>,
    /// These registers are stage 1.
    position: DataReg<Bits<7>>,
    damaged: DataReg<Bit>,
    source: DataReg<Origin>,
    kept: XorMatrix<KeptBytes, 64, 7>,
    base: ByteSwap<Bits<BASE_BITS>, BaseHeaders>,
    /// The extension headers start in the first beat and end in the second.
    extension_start: ByteSwap<Bits<80>, Bits<80>>,
    extension_end: ByteSwap<Bits<144>, Bits<144>>,
    data_1: DataReg<Bits<512>>,
    data_2: DataReg<Bits<512>>,
    data_3: DataReg<Bits<512>>,
    data_4: DataReg<Bits<512>>,
    incoming_3: DataReg<Incoming>,
    bytes_2: DataReg<Bits<13>>,
    bytes_3: DataReg<Bits<13>>,
    arrival_4: DataReg<Arrival>,
    /// Those of the beat in stage 1, with any tag if it is a last one.
    beat_bytes: Signal<Local, Bits<7>>,
    frame_bytes: Signal<Local, Bits<14>>,
}

impl Logic for Parser {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, decoder, recipients, inspector, icrc, kept);
        clock!(self, clock, base, extension_start, extension_end, pauses);
        dff_setup!(self, clock, beats, occupied, ending, position, damaged);
        dff_setup!(self, clock, data_1, data_2, data_3, data_4);
        dff_setup!(self, clock, source, incoming_3, bytes_2, bytes_3, arrival_4);
        self.idle.next = !self.occupied.q.val().any() && !self.beats.q.val().any();

        self.occupied.d.next =
            (self.occupied.q.val() << 1) | bit_cast::<4, 1>(self.beat_valid.val().into());
        self.ending.d.next = (self.ending.q.val() << 1)
            | bit_cast::<4, 1>((self.beat_valid.val() && self.beat.val().last).into());
        self.kept.enable.next = self.beat_valid.val();
        self.kept.d.next = self.beat.val().keep;
        self.base.enable.next = self.beat_valid.val() && self.beats.q.val() == 0;
        self.base.d.next = self.beat.val().data.get_bits::<BASE_BITS>(0);
        self.extension_start.enable.next = self.beat_valid.val() && self.beats.q.val() == 0;
        self.extension_start.d.next = self.beat.val().data.get_bits::<80>(8 * header::EXTENSION);
        self.extension_end.enable.next = self.beat_valid.val() && self.beats.q.val() == 1;
        self.extension_end.d.next = self.beat.val().data.get_bits::<144>(0);
        if self.beat_valid.val() {
            self.data_1.d.next = self.beat.val().data;
            self.damaged.d.next = self.beat.val().bad;
            self.position.d.next = self.beats.q.val();
            if self.beats.q.val() == 0 {
                self.source.d.next = self.origin.val();
            }
            if self.beat.val().last {
                self.beats.d.next = 0.into();
            } else if !self.beats.q.val().all() {
                self.beats.d.next = self.beats.q.val() + 1;
            }
        }

        self.frames.next = self.ending.q.val().get_bit(0);
        self.beat_bytes.next = self.kept.q.val();
        if self.ending.q.val().get_bit(0) && self.source.q.val().had_tag {
            self.beat_bytes.next = self.kept.q.val() + ethernet::TAG_BYTES.to_bits();
        }
        self.bytes.next = 0.into();
        if self.occupied.q.val().get_bit(0) {
            self.bytes.next = self.beat_bytes.val();
            self.bytes_2.d.next = (bit_cast::<13, _>(self.position.q.val()) << 6)
                + bit_cast::<13, _>(self.beat_bytes.val());
            self.data_2.d.next = self.data_1.q.val();
        }
        self.frame_bytes.next =
            (bit_cast::<14, _>(self.position.q.val()) << 6) + bit_cast::<14, _>(self.kept.q.val());

        self.icrc.valid.next = self.occupied.q.val().get_bit(0);
        self.icrc.data.next = self.data_1.q.val();
        self.icrc.position.next = self.position.q.val();
        self.icrc.udp_length.next = self.base.q.val().udp.length;

        self.decoder.valid.next = self.ending.q.val().get_bit(0);
        self.decoder.base.next = self.base.q.val();
        self.decoder.extension.next = (bit_cast::<224, _>(self.extension_start.q.val()) << 144)
            | bit_cast::<224, _>(self.extension_end.q.val());
        self.decoder.frame_bytes.next = self.frame_bytes.val();

        self.recipients.sharing.next = self.sharing.val();
        self.recipients.setting.next = self.setting.val();
        self.recipients.valid.next = self.ending.q.val().get_bit(0);
        self.recipients.destination.next = self.base.q.val().ethernet.destination;
        self.recipients.origin.next = self.source.q.val();

        self.inspector.shared.next = self.sharing.val().shared;
        self.inspector.valid.next = self.ending.q.val().get_bit(0);
        self.inspector.base.next = self.base.q.val();
        self.inspector.frame_bytes.next = self.frame_bytes.val();
        self.inspector.damaged.next = self.damaged.q.val();
        self.inspector.reading.next = self.decoder.reading.val();
        self.inspector.had_tag.next = self.source.q.val().had_tag;
        self.inspector.foreign.next = self.recipients.foreign.val();
        self.inspector.unheard.next = self.recipients.unheard.val();
        self.inspector.identity.next = self.recipients.identity.val();
        self.inspector.vi.next = self.incoming_3.q.val().packet.vi;
        self.inspector.icrc_good.next = self.icrc.good.val();

        self.pauses.settings.next = self.port_control.val();
        self.pauses.valid.next = self.ending.q.val().get_bit(0);
        self.pauses.base.next = self.base.q.val();
        self.pauses.origin.next = self.source.q.val();
        self.pauses.fault.next = self.inspector.fault.val();
        self.pause.next = self.pauses.request.val();
        self.pause_ignored.next = self.pauses.ignored.val();

        if self.occupied.q.val().get_bit(1) {
            self.data_3.d.next = self.data_2.q.val();
            self.bytes_3.d.next = self.bytes_2.q.val();
            self.incoming_3.d.next = self.decoder.incoming.val();
        }
        if self.occupied.q.val().get_bit(2) {
            self.data_4.d.next = self.data_3.q.val();
            self.arrival_4.d.next.incoming = self.incoming_3.q.val();
            self.arrival_4.d.next.incoming.function = self.recipients.audience.val().first;
            self.arrival_4.d.next.incoming.packet.vi =
                self.incoming_3.q.val().packet.vi + self.recipients.identity.val().first_vi;
            self.arrival_4.d.next.audience = self.recipients.audience.val();
            self.arrival_4.d.next.bytes = self.bytes_3.q.val();
        }
        self.claim.next.valid = self.ending.q.val().get_bit(2);
        self.claim.next.payer = self.recipients.audience.val().payer;
        self.claim.next.shared = self.sharing.val().shared;
        self.data.next = self.data_4.q.val();
        self.parsed.next.valid = self.occupied.q.val().get_bit(3);
        self.parsed.next.last = self.ending.q.val().get_bit(3);
        self.parsed.next.fault = self.inspector.fault.val();
        self.parsed.next.arrival = self.arrival_4.q.val();
    }
}
