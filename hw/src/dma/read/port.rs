//! One client's place at the read engine.

use crate::bundles::*;
use crate::dma::splitter::Span;
use crate::prelude::*;

/// What is remembered of a request until it is answered.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
struct Ticket {
    /// It reads nothing, so it waits only for the requests ahead of it.
    empty: Bit,
    last: Bit,
}

/// Takes a client's requests, one every two cycles and up to 64 at once, and answers them in order.
///
/// A span is on offer one cycle after its request, and an answer follows its finish by one cycle.
/// A request of length 0 makes no span, and is answered after three cycles if none is ahead of it.
/// `client.request_ready` and `finishes.ready` depend on registers alone.
#[derive(LogicBlock, Default)]
pub(super) struct ReadPort {
    pub clock: Signal<In, Clock>,
    pub client: ReadServer,
    pub spans: Source<Span>,
    pub deposit: Signal<In, Deposit>,
    pub deposit_valid: Signal<In, Bit>,
    /// Whether each span failed, in their order.
    pub finishes: Sink<Bit>,
    pub fence: Signal<In, Bit>,
    /// Every request taken before the cycle of the latest `fence` has been answered.
    pub fenced: Signal<Out, Bit>,
    pub idle: Signal<Out, Bit>,
    waiting: Stage<Span>,
    tickets: Fifo<Ticket, 64>,
    answer: DataReg<ReadDone>,
    answering: Reg<Bit>,
    /// The answers that the fence waits for.
    owed: Reg<Bits<7>>,
    take: Signal<Local, Bit>,
    answers: Signal<Local, Bit>,
    due: Signal<Local, Bits<7>>,
}

impl Logic for ReadPort {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, waiting, tickets);
        dff_setup!(self, clock, answer, answering, owed);
        Source::<Span>::link(&mut self.spans, &mut self.waiting.source);
        self.client.deposit.next = self.deposit.val();
        self.client.deposit_valid.next = self.deposit_valid.val();
        self.client.done.next = self.answer.q.val();
        self.client.done_valid.next = self.answering.q.val();
        self.fenced.next = !self.owed.q.val().any();
        self.idle.next = !self.tickets.count.val().any() && !self.answering.q.val();

        self.client.request_ready.next =
            self.waiting.sink.ready.val() && self.tickets.sink.ready.val();
        self.take.next = self.client.request_valid.val() && self.client.request_ready.val();
        self.tickets.sink.valid.next = self.take.val();
        self.tickets.sink.data.next.empty = !self.client.request.val().length.any();
        self.tickets.sink.data.next.last = self.client.request.val().last;
        self.waiting.sink.valid.next = self.take.val() && self.client.request.val().length.any();
        self.waiting.sink.data.next.function = self.client.request.val().function;
        self.waiting.sink.data.next.iova = self.client.request.val().iova;
        self.waiting.sink.data.next.offset = bit_cast::<17, _>(self.client.request.val().offset);
        self.waiting.sink.data.next.end =
            bit_cast::<14, _>(self.client.request.val().iova.get_bits::<12>(0))
                + bit_cast::<14, _>(self.client.request.val().length)
                - 1;

        self.finishes.ready.next =
            self.tickets.source.valid.val() && !self.tickets.source.data.val().empty;
        self.answers.next = self.tickets.source.valid.val()
            && (self.tickets.source.data.val().empty || self.finishes.valid.val());
        self.tickets.source.ready.next = self.answers.val();
        self.answering.d.next = self.answers.val();
        self.answer.d.next.last = self.tickets.source.data.val().last;
        self.answer.d.next.failed =
            !self.tickets.source.data.val().empty && self.finishes.data.val();

        self.due.next = self.owed.q.val();
        if self.fence.val() {
            self.due.next = self.tickets.count.val().get_bits::<7>(0);
        }
        self.owed.d.next = self.due.val();
        if self.answers.val() && self.due.val().any() {
            self.owed.d.next = self.due.val() - 1;
        }
    }
}
