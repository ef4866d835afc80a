//! State in RAM, which its owner sees as a register.

use crate::prelude::*;

/// A table of `T`, whose rows are lent out one at a time for jobs of type `J`.
///
/// A job enters `sink` with the `index` of its row. Two cycles later, or when the job before it is
/// done, it appears in `job` and the row in `q`. The owner then treats `d` and `q` as a register
/// for as many cycles as it needs, and raises `done` in the last, which stores `d`.
///
/// The next row is read meanwhile, and a job always sees what earlier jobs stored. It takes one
/// job every two cycles. No combinational path crosses the block. Reset leaves the rows unknown.
#[derive(LogicBlock)]
pub struct Table<J: Synth, T: Synth> {
    pub clock: Signal<In, Clock>,
    pub sink: Sink<J>,
    pub index: Signal<In, Bits<16>>,
    /// Whether `job` and `q` hold a job and its row. If not, `d` and `done` are ignored.
    pub active: Signal<Out, Bit>,
    pub job: Signal<Out, J>,
    pub q: Signal<Out, T>,
    pub d: Signal<In, T>,
    pub done: Signal<In, Bit>,
    pub idle: Signal<Out, Bit>,
    ram: Ram<T>,
    waiting: Reg<Bit>,
    waiting_job: DataReg<J>,
    waiting_index: DataReg<Bits<16>>,
    /// Whether the waiting job wants the row that is or was last lent, which the RAM may lack.
    same_row: DataReg<Bit>,
    lending: Reg<Bit>,
    ever_lent: Reg<Bit>,
    lent_job: DataReg<J>,
    lent_index: DataReg<Bits<16>>,
    row: DataReg<T>,
}

impl<J: Synth, T: Synth> Table<J, T> {
    /// Every index must be below `rows`.
    pub fn new(rows: usize) -> Self {
        Self {
            clock: Signal::default(),
            sink: Sink::default(),
            index: Signal::default(),
            active: Signal::default(),
            job: Signal::default(),
            q: Signal::default(),
            d: Signal::default(),
            done: Signal::default(),
            idle: Signal::default(),
            ram: Ram::new(rows),
            waiting: Reg::default(),
            waiting_job: DataReg::default(),
            waiting_index: DataReg::default(),
            same_row: DataReg::default(),
            lending: Reg::default(),
            ever_lent: Reg::default(),
            lent_job: DataReg::default(),
            lent_index: DataReg::default(),
            row: DataReg::default(),
        }
    }
}

/// The smallest table, which lets an owner derive `Default` and replace only its sized parts.
impl<J: Synth, T: Synth> Default for Table<J, T> {
    fn default() -> Self {
        Self::new(2)
    }
}

impl<J: Synth, T: Synth> Logic for Table<J, T> {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, ram);
        dff_setup!(self, clock, waiting, waiting_job, waiting_index, same_row);
        dff_setup!(self, clock, lending, ever_lent, lent_job, lent_index, row);
        self.sink.ready.next = !self.waiting.q.val();
        self.active.next = self.lending.q.val();
        self.job.next = self.lent_job.q.val();
        self.q.next = self.row.q.val();
        self.idle.next = !self.waiting.q.val() && !self.lending.q.val();

        self.ram.read.next = self.sink.valid.val() && !self.waiting.q.val();
        self.ram.read_address.next = self.index.val();
        if self.sink.valid.val() && !self.waiting.q.val() {
            self.waiting.d.next = true;
            self.waiting_job.d.next = self.sink.data.val();
            self.waiting_index.d.next = self.index.val();
            self.same_row.d.next =
                self.ever_lent.q.val() && self.index.val() == self.lent_index.q.val();
        }

        self.ram.write.next = self.lending.q.val() && self.done.val();
        self.ram.write_address.next = self.lent_index.q.val();
        self.ram.write_data.next = self.d.val();
        if self.lending.q.val() {
            self.row.d.next = self.d.val();
            self.lending.d.next = !self.done.val();
        }

        if self.waiting.q.val() && (!self.lending.q.val() || self.done.val()) {
            self.waiting.d.next = false;
            self.lending.d.next = true;
            self.ever_lent.d.next = true;
            self.lent_job.d.next = self.waiting_job.q.val();
            self.lent_index.d.next = self.waiting_index.q.val();
            if !self.same_row.q.val() {
                self.row.d.next = self.ram.read_data.val();
            }
        }
    }
}
