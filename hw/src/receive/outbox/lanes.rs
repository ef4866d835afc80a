//! Where replies queue for the responder.

use crate::bundles::*;
use crate::prelude::*;
use crate::receive::items::{Answer, Reply};

/// A lane for each function, and one for the tokens that need follow no reply.
pub const LANES: usize = 10;
/// A place is put together as a lane's number and eight bits of a reply's.
const PLACES: usize = LANES << 8;

/// What the responder is told of the lane whose reply it has.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Turn {
    pub lane: Bits<4>,
    /// The reply was put aside in an earlier turn.
    pub resumes: Bit,
    /// The turn ends with the next packet.
    pub ends: Bit,
    /// What is left of the reply is not to be sent.
    pub cancels: Bit,
}

/// Keeps each lane's replies in order, and gives the lanes that are not held a packet each in turn.
///
/// A reply is on offer two cycles after it came, or one after the reply before it was finished.
/// A change of lane takes one more. A cut function's replies are cancelled. So are those that have
/// kept a token waiting for a whole time-out of their peers, as other commands wait for it too.
#[derive(LogicBlock, Default)]
pub struct Lanes {
    pub clock: Signal<In, Clock>,
    pub sharing: Signal<In, Sharing>,
    pub wants: Signal<Out, Bits<9>>,
    pub held: Signal<In, Bits<9>>,
    /// These two are those of the [`Brake`](crate::receive::brake::Brake).
    pub braked: Signal<In, Bits<9>>,
    pub braking: Signal<In, Bit>,
    /// `reply` joins `lane`, which must hold fewer than 255.
    pub joins: Signal<In, Bit>,
    pub reply: Signal<In, Reply>,
    pub lane: Signal<In, Bits<4>>,
    /// The replies that have joined that lane since reset, within the cycle.
    pub joined: Signal<Out, Bits<16>>,
    /// With `joins`: that lane holds about [`tuning::CROWDED_REPLIES`], or more.
    pub crowds: Signal<In, Bit>,
    /// The functions whose lanes still do.
    pub crowded: Signal<Out, Bits<9>>,
    /// The replies that the responder has not begun.
    pub waiting: Signal<Out, Bits<12>>,
    /// The lane of the latest token.
    pub token_lane: Signal<Out, Bits<4>>,
    /// `valid` is raised only while the responder is ready.
    pub offers: Source<Reply>,
    pub turn: Signal<Out, Turn>,
    /// The responder is done with its reply, or puts it aside as the turn has ended.
    pub finished: Signal<In, Bit>,
    pub paused: Signal<In, Bit>,
    replies: Ram<Reply, PLACES>,
    /// Counts of the replies that have joined, once for each end, and of those that are finished.
    tails: ZeroedRam<Bits<16>, LANES>,
    far_tails: ZeroedRam<Bits<8>, LANES>,
    heads: ZeroedRam<Bits<8>, LANES>,
    /// The lanes that hold a reply, and those whose oldest has been put aside.
    filled: Reg<Bits<LANES>>,
    begun: Reg<Bits<LANES>>,
    crowded_lanes: Reg<Bits<LANES>>,
    unbegun: Reg<Bits<12>>,
    current: Reg<Bits<4>>,
    showing: Reg<Bit>,
    busy: Reg<Bit>,
    ending: Reg<Bit>,
    /// The lane in which a token waits, if one does, and for how many cycles it has.
    token_waits: Reg<Bits<LANES>>,
    token_age: Reg<Bits<15>>,
    token_at: DataReg<Bits<4>>,
    joining: Signal<Local, Bits<LANES>>,
    own: Signal<Local, Bits<LANES>>,
    /// The lanes that hold a reply, and are not braked. No brake holds a doomed one.
    willing: Signal<Local, Bits<LANES>>,
    doomed: Signal<Local, Bits<LANES>>,
    eligible: Signal<Local, Bits<LANES>>,
    successor: Signal<Local, Bits<4>>,
    next_tail: Signal<Local, Bits<16>>,
    next_head: Signal<Local, Bits<8>>,
    level: Signal<Local, Bits<8>>,
    /// The lanes that this cycle empties, and leaves uncrowded.
    emptied: Signal<Local, Bits<LANES>>,
    relieved: Signal<Local, Bits<LANES>>,
    begins: Signal<Local, Bit>,
    loads: Signal<Local, Bit>,
}

impl Logic for Lanes {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, replies, tails, far_tails, heads);
        dff_setup!(self, clock, filled, begun, crowded_lanes, unbegun, current);
        dff_setup!(self, clock, showing, busy, ending);
        dff_setup!(self, clock, token_waits, token_age, token_at);
        self.crowded.next = self.crowded_lanes.q.val().get_bits::<9>(0);
        self.waiting.next = self.unbegun.q.val();
        self.token_lane.next = self.token_at.q.val();

        self.tails.read_address.next = self.lane.val();
        self.joined.next = self.tails.read_data.val();
        self.next_tail.next = self.tails.read_data.val() + 1;
        self.tails.write.next = self.joins.val();
        self.tails.write_address.next = self.lane.val();
        self.tails.write_data.next = self.next_tail.val();
        self.far_tails.write.next = self.joins.val();
        self.far_tails.write_address.next = self.lane.val();
        self.far_tails.write_data.next = self.next_tail.val().get_bits::<8>(0);
        self.replies.write.next = self.joins.val();
        self.replies.write_address.next =
            (bit_cast::<16, _>(self.lane.val()) << 8) | (self.tails.read_data.val() & 0xFF);
        self.replies.write_data.next = self.reply.val();
        self.joining.next = 0.into();
        if self.joins.val() {
            self.joining.next = bits::<LANES>(1) << self.lane.val();
        }

        self.own.next = bits::<LANES>(1) << self.current.q.val();
        self.doomed.next = bit_cast::<10, _>(self.sharing.val().cut);
        if self.token_age.q.val() >= tuning::TICK_CYCLES.to_bits() {
            self.doomed.next = self.doomed.val() | self.token_waits.q.val();
        }
        self.willing.next =
            self.filled.q.val() & (self.doomed.val() | !bit_cast::<10, _>(self.braked.val()));
        self.wants.next = self.willing.val().get_bits::<9>(0) & !self.doomed.val().get_bits::<9>(0);
        self.eligible.next = self.willing.val();
        self.successor.next = 0.into();
        if self.sharing.val().shared || self.filled.q.val() > 1 {
            self.eligible.next =
                self.willing.val() & (self.doomed.val() | !bit_cast::<10, _>(self.held.val()));
            // The nearest below the current lane, or else the highest.
            for i in 0..LANES {
                if self.eligible.val().get_bit(i) {
                    self.successor.next = i.to_bits();
                }
            }
            for i in 0..LANES {
                if self.eligible.val().get_bit(i) && self.current.q.val().index() > i {
                    self.successor.next = i.to_bits();
                }
            }
        }
        self.ending.d.next = self.eligible.val() != self.own.val() || self.braking.val();
        self.turn.next.lane = self.current.q.val();
        self.turn.next.resumes = (self.begun.q.val() & self.own.val()).any();
        self.turn.next.ends = self.ending.q.val();
        self.turn.next.cancels = (self.doomed.val() & self.own.val()).any();

        self.far_tails.read_address.next = self.current.q.val();
        self.heads.read_address.next = self.current.q.val();
        self.level.next = self.far_tails.read_data.val() - self.heads.read_data.val();
        self.next_head.next = self.heads.read_data.val() + self.busy.q.val();
        self.heads.write.next = self.finished.val();
        self.heads.write_address.next = self.current.q.val();
        self.heads.write_data.next = self.next_head.val();

        self.loads.next = false;
        self.emptied.next = 0.into();
        self.relieved.next = 0.into();
        if self.showing.q.val() {
            self.busy.d.next = true;
        } else if !self.busy.q.val() {
            self.loads.next = (self.eligible.val() & self.own.val()).any();
            if !self.loads.val() {
                self.current.d.next = self.successor.val();
            }
        } else if self.finished.val() || self.paused.val() {
            self.busy.d.next = false;
            self.begun.d.next = self.begun.q.val() | self.own.val();
            if self.ending.q.val() {
                self.current.d.next = self.successor.val();
            }
            if self.finished.val() {
                self.begun.d.next = self.begun.q.val() & !self.own.val();
                self.loads.next = self.level.val() != 1 && !self.ending.q.val();
                if self.level.val() == 1 {
                    self.emptied.next = self.own.val();
                }
                if self.level.val() < tuning::CROWDED_REPLIES.to_bits() {
                    self.relieved.next = self.own.val();
                }
            }
        }
        self.showing.d.next = self.loads.val();
        self.replies.read.next = self.loads.val();
        self.replies.read_address.next = (bit_cast::<16, _>(self.current.q.val()) << 8)
            | bit_cast::<16, _>(self.next_head.val());
        self.offers.valid.next = self.showing.q.val();
        self.offers.data.next = self.replies.read_data.val();

        self.filled.d.next = (self.filled.q.val() & !self.emptied.val()) | self.joining.val();
        self.crowded_lanes.d.next = self.crowded_lanes.q.val() & !self.relieved.val();
        if self.crowds.val() {
            self.crowded_lanes.d.next =
                (self.crowded_lanes.q.val() & !self.relieved.val()) | self.joining.val();
        }
        self.begins.next = self.showing.q.val() && !self.turn.val().resumes;
        if self.joins.val() && !self.begins.val() {
            self.unbegun.d.next = self.unbegun.q.val() + 1;
        } else if self.begins.val() && !self.joins.val() {
            self.unbegun.d.next = self.unbegun.q.val() - 1;
        }

        if self.joins.val() && self.reply.val().answer == Answer::Token {
            self.token_waits.d.next = self.joining.val();
            self.token_at.d.next = self.lane.val();
            // It sends nothing, so at the head of its lane it need not wait for the shaper.
            if self.sharing.val().shared && !(self.filled.q.val() & self.joining.val()).any() {
                self.token_age.d.next = tuning::TICK_CYCLES.to_bits();
            }
        } else if self.showing.q.val() && self.replies.read_data.val().answer == Answer::Token {
            self.token_waits.d.next = 0.into();
            self.token_age.d.next = 0.into();
        } else if self.sharing.val().shared
            && self.token_waits.q.val().any()
            && self.token_age.q.val() < tuning::TICK_CYCLES.to_bits()
        {
            self.token_age.d.next = self.token_age.q.val() + 1;
        }
    }
}
