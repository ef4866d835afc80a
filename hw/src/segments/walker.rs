//! Cuts a transfer into pieces and has the TPT check each.

use super::list::{Finding, SegmentList};
use super::{Outcome, Piece, Transfer};
use crate::bundles::*;
use crate::prelude::*;

#[derive(LogicState, Clone, Copy, Debug, PartialEq)]
enum State {
    Idle,
    Search,
    LookUp,
    AwaitTranslation,
    Offer,
}

/// Gives the pieces of one transfer at a time, in the order of the message.
///
/// `transfer` must hold still from `start` until its last piece is taken. With one segment, that
/// piece is on offer five cycles after `start` if the TPT is free.
#[derive(LogicBlock, Default)]
pub struct Walker {
    pub clock: Signal<In, Clock>,
    pub transfer: Signal<In, Transfer>,
    pub start: Signal<In, Bit>,
    pub pieces: Source<Piece>,
    pub tpt: TptClient,
    pub dma: ReadClient,
    list: SegmentList,
    state: Reg<State>,
    piece: DataReg<Piece>,
    /// The walk covers the whole message and offers nothing. It is followed by the real one.
    rehearsing: DataReg<Bit>,
    reload: DataReg<Bit>,
    position: DataReg<Bits<32>>,
    /// Bytes of the transfer that have no piece yet.
    wanted: DataReg<Bits<32>>,
    /// Bytes from `piece.address` to the end of its segment.
    available: DataReg<Bits<32>>,
    /// The bytes of the piece that is being looked up, and whether more are wanted after it.
    taken: DataReg<Bits<32>>,
    more: DataReg<Bit>,
    listed: Signal<Local, Bit>,
    short: Signal<Local, Bit>,
}

impl Logic for Walker {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, list);
        dff_setup!(
            self, clock, state, piece, rehearsing, reload, position, wanted
        );
        dff_setup!(self, clock, available, taken, more);
        ReadClient::link(&mut self.dma, &mut self.list.dma);
        self.pieces.valid.next = self.state.q.val() == State::Offer;
        self.pieces.data.next = self.piece.q.val();
        self.listed.next = self.transfer.val().buffers.count > 1;
        self.short.next = self.available.q.val() < self.wanted.q.val();

        self.list.transfer.next = self.transfer.val();
        self.list.search.next = self.state.q.val() == State::Search;
        self.list.position.next = self.position.q.val();
        self.list.reload.next = self.reload.q.val();
        self.list.tpt.lookup_ready.next = self.tpt.lookup_ready.val();
        self.list.tpt.answer.next = self.tpt.answer.val();
        self.list.tpt.answer_valid.next = self.tpt.answer_valid.val();

        self.tpt.lookup.next = self.list.tpt.lookup.val();
        self.tpt.lookup_valid.next = self.list.tpt.lookup_valid.val();
        if self.state.q.val() == State::LookUp {
            self.tpt.lookup_valid.next = true;
            self.tpt.lookup.next.access = self.transfer.val().access;
            self.tpt.lookup.next.handle = self.piece.q.val().handle;
            self.tpt.lookup.next.address = self.piece.q.val().address;
            self.tpt.lookup.next.length = self.wanted.q.val();
            if self.transfer.val().fills || self.short.val() {
                self.tpt.lookup.next.length = self.available.q.val();
            }
        }

        match self.state.q.val() {
            State::Idle => {
                if self.start.val() {
                    self.position.d.next = self.transfer.val().offset;
                    self.reload.d.next = self.transfer.val().offset == 0;
                    self.wanted.d.next = bit_cast::<32, _>(self.transfer.val().length);
                    self.available.d.next =
                        self.transfer.val().buffers.only.length - self.transfer.val().offset;
                    self.piece.d.next.address = self.transfer.val().buffers.only.address
                        + bit_cast::<64, _>(self.transfer.val().offset);
                    self.piece.d.next.handle = self.transfer.val().buffers.only.handle;
                    self.piece.d.next.outcome = Outcome::Good;
                    self.piece.d.next.length = 0.into();
                    self.piece.d.next.last = true;
                    self.rehearsing.d.next = false;
                    if self.listed.val()
                        && self.transfer.val().fills
                        && self.transfer.val().offset == 0
                    {
                        self.rehearsing.d.next = true;
                        self.wanted.d.next = self.transfer.val().total;
                        self.state.d.next = State::Search;
                    } else if self.transfer.val().length == 0 {
                        self.state.d.next = State::Offer;
                    } else if self.listed.val() {
                        self.state.d.next = State::Search;
                    } else {
                        self.state.d.next = State::LookUp;
                    }
                }
            }
            State::Search => {
                self.piece.d.next.length = 0.into();
                self.piece.d.next.last = true;
                if self.list.answered.val() {
                    self.reload.d.next = false;
                    self.available.d.next = self.list.segment.val().length - self.list.skip.val();
                    self.piece.d.next.address =
                        self.list.segment.val().address + bit_cast::<64, _>(self.list.skip.val());
                    self.piece.d.next.handle = self.list.segment.val().handle;
                    self.state.d.next = State::Offer;
                    if self.list.finding.val() == Finding::Refused {
                        self.piece.d.next.outcome = Outcome::Refused;
                    } else if (self.list.finding.val() == Finding::End) == self.wanted.q.val().any()
                    {
                        self.piece.d.next.outcome = Outcome::WrongLength;
                    } else if self.list.finding.val() == Finding::Segment {
                        self.state.d.next = State::LookUp;
                    } else {
                        // The rehearsal has ended just where the segments do.
                        self.rehearsing.d.next = false;
                        self.position.d.next = 0.into();
                        self.wanted.d.next = bit_cast::<32, _>(self.transfer.val().length);
                        if self.transfer.val().length.any() {
                            self.state.d.next = State::Search;
                        }
                    }
                }
            }
            State::LookUp => {
                self.more.d.next = self.short.val();
                self.taken.d.next = self.wanted.q.val();
                if self.short.val() {
                    self.taken.d.next = self.available.q.val();
                }
                if self.tpt.lookup_ready.val() {
                    self.state.d.next = State::AwaitTranslation;
                }
            }
            State::AwaitTranslation => {
                if self.tpt.answer_valid.val() {
                    self.piece.d.next.iova = self.tpt.answer.val().iova;
                    self.position.d.next = self.position.q.val() + self.taken.q.val();
                    self.wanted.d.next = self.wanted.q.val() - self.taken.q.val();
                    self.state.d.next = State::Offer;
                    if self.more.q.val() && !self.listed.val() {
                        self.piece.d.next.outcome = Outcome::WrongLength;
                    } else if !self.tpt.answer.val().granted {
                        self.piece.d.next.outcome = Outcome::Refused;
                    } else if self.rehearsing.q.val() {
                        self.state.d.next = State::Search;
                    } else {
                        self.piece.d.next.length = bit_cast::<15, _>(self.taken.q.val());
                        self.piece.d.next.last =
                            !self.more.q.val() || self.transfer.val().one_piece;
                    }
                }
            }
            State::Offer => {
                if self.pieces.ready.val() {
                    self.state.d.next = State::Search;
                    if self.piece.q.val().last {
                        self.state.d.next = State::Idle;
                    }
                }
            }
            _ => self.state.d.next = State::Idle,
        }
    }
}
