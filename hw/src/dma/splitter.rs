//! Cuts transfers into TLPs.

use crate::prelude::*;

/// A transfer of at least one byte between host memory and a buffer on the card.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Span {
    pub function: Bits<4>,
    pub iova: Bits<64>,
    /// The last byte, counted from the start of the 4 KB page that holds the first.
    pub end: Bits<14>,
    /// The first byte's place in the buffer.
    pub offset: Bits<17>,
}

/// The part of a [`Span`] that one TLP carries or asks for.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Piece {
    pub function: Bits<4>,
    pub iova: Bits<64>,
    /// The dwords that it touches, up to 256.
    pub dwords: Bits<9>,
    /// The place of its last byte in its dword.
    pub end_byte: Bits<2>,
    pub offset: Bits<17>,
    /// It is the last of its span.
    pub closing: Bit,
}

/// Cuts spans at each multiple of a size, and gives a piece every cycle, one cycle later.
///
/// Every size divides 4 KB, so no piece crosses a page. A span stays on offer until its last piece
/// has been cut, and `spans.ready` depends on `pieces.ready`. Each piece brings its span's note.
#[derive(LogicBlock, Default)]
pub(super) struct Splitter<T: Synth> {
    pub clock: Signal<In, Clock>,
    /// The size is `128 << size_code` bytes.
    pub size_code: Signal<In, Bits<2>>,
    pub spans: Sink<Span>,
    pub span_note: Signal<In, T>,
    pub pieces: Source<Piece>,
    pub piece_note: Signal<Out, T>,
    /// One less than the size.
    mask: DataReg<Bits<14>>,
    /// The span on offer has given a piece, and the next starts at `resume`.
    started: Reg<Bit>,
    resume: DataReg<Bits<14>>,
    full: Reg<Bit>,
    piece: DataReg<Piece>,
    note: DataReg<T>,
    /// These three count bytes as [`Span::end`] does.
    start: Signal<Local, Bits<14>>,
    boundary: Signal<Local, Bits<14>>,
    end_of_piece: Signal<Local, Bits<14>>,
    closing: Signal<Local, Bit>,
    page: Signal<Local, Bits<52>>,
    has_room: Signal<Local, Bit>,
}

impl<T: Synth> Logic for Splitter<T> {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, mask, started, resume, full, piece, note);
        self.pieces.valid.next = self.full.q.val();
        self.pieces.data.next = self.piece.q.val();
        self.piece_note.next = self.note.q.val();
        self.mask.d.next = !(bits::<14>(0x3F80) << self.size_code.val());

        self.start.next = bit_cast::<14, _>(self.spans.data.val().iova.get_bits::<12>(0));
        self.page.next = self.spans.data.val().iova.get_bits::<52>(12);
        if self.started.q.val() {
            self.start.next = self.resume.q.val();
        }
        self.boundary.next = self.start.val() | self.mask.q.val();
        self.closing.next = self.boundary.val() == (self.spans.data.val().end | self.mask.q.val());
        self.end_of_piece.next = self.boundary.val();
        if self.closing.val() {
            self.end_of_piece.next = self.spans.data.val().end;
        }

        self.has_room.next = !self.full.q.val() || self.pieces.ready.val();
        self.spans.ready.next = self.has_room.val() && self.closing.val();
        if self.has_room.val() {
            self.full.d.next = self.spans.valid.val();
        }
        if self.has_room.val() && self.spans.valid.val() {
            self.started.d.next = !self.closing.val();
            self.resume.d.next = self.boundary.val() + 1;
            self.note.d.next = self.span_note.val();
            self.page.next = self.page.val() + bit_cast::<52, _>(self.start.val() >> 12);
            self.piece.d.next.function = self.spans.data.val().function;
            self.piece.d.next.iova = (bit_cast::<64, _>(self.page.val()) << 12)
                | bit_cast::<64, _>(self.start.val().get_bits::<12>(0));
            self.piece.d.next.dwords =
                self.end_of_piece.val().get_bits::<9>(2) - self.start.val().get_bits::<9>(2) + 1;
            self.piece.d.next.end_byte = self.end_of_piece.val().get_bits::<2>(0);
            self.piece.d.next.offset = self.spans.data.val().offset
                + bit_cast::<17, _>(self.start.val())
                - bit_cast::<17, _>(self.spans.data.val().iova.get_bits::<12>(0));
            self.piece.d.next.closing = self.closing.val();
        }
    }
}
