//! Timers of four lengths, for the VIs whose peers are not ready.

use super::Timer;
use super::countdown::Countdown;
use crate::bundles::tuning;
use crate::prelude::*;
use crate::send::items::Alarm;

/// The alarms of one length, oldest first.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
struct List {
    any: Bit,
    head: Timer,
    tail: Bits<16>,
}

#[derive(LogicState, Clone, Copy, Debug, PartialEq)]
enum State {
    Watch,
    /// The next alarm of the list that has rung is on its way from the RAM.
    Follow,
    /// Finds the soonest of the four heads, one in a cycle.
    Compare,
}

/// Gives each VI back once its alarm's length has passed, at most one in seven cycles.
///
/// Alarms of one length fall due in the order set, so each length has a list and only the soonest
/// head is watched. A VI is in one list at most, so all are linked through one RAM.
///
/// Alarms of the longest length also start apart, so that the retries of VIs that keep waiting take
/// a bounded share of the link, however many they are.
#[derive(LogicBlock, Default)]
pub struct Alarms {
    pub clock: Signal<In, Clock>,
    pub now: Signal<In, Bits<32>>,
    pub vi: Signal<In, Bits<16>>,
    pub alarm: Signal<In, Alarm>,
    pub rung: Source<Bits<16>>,
    pub sleep: Signal<Out, Bits<32>>,
    pub idle: Signal<Out, Bit>,
    /// For each VI, the alarm that follows its own.
    successors: Ram<Timer>,
    lists: [Reg<List>; 4],
    countdown: Countdown,
    state: Reg<State>,
    /// The inputs, a cycle later.
    new_alarm: Reg<Alarm>,
    new_vi: DataReg<Bits<16>>,
    /// When the next of the longest alarms may start, and whether that is still to come.
    vacancy: DataReg<Bits<32>>,
    crowded: Reg<Bit>,
    compared: Reg<Bits<2>>,
    /// `soonest` is the head of list `chosen`.
    found: Reg<Bit>,
    chosen: DataReg<Bits<2>>,
    soonest: DataReg<Timer>,
    timer: Signal<Local, Timer>,
    since_vacancy: Signal<Local, Bits<32>>,
    start: Signal<Local, Bits<32>>,
    cycles: Signal<Local, Bits<32>>,
    candidate: Signal<Local, List>,
    list: Signal<Local, List>,
    lead: Signal<Local, Bits<32>>,
    ringing: Signal<Local, Bit>,
    heads_change: Signal<Local, Bit>,
}

impl Alarms {
    pub fn new(vis: usize) -> Self {
        Self {
            successors: Ram::new(vis),
            ..Self::default()
        }
    }
}

impl Logic for Alarms {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, successors, countdown);
        dff_setup!(self, clock, state, new_alarm, new_vi);
        dff_setup!(self, clock, compared, found, chosen, soonest);
        dff_setup!(self, clock, vacancy, crowded);
        self.new_alarm.d.next = self.alarm.val();
        self.new_vi.d.next = self.vi.val();
        self.cycles.next = tuning::SHORTEST_ALARM_CYCLES.to_bits();
        if self.new_alarm.q.val().length.get_bit(0) {
            self.cycles.next = self.cycles.val() << 2;
        }
        if self.new_alarm.q.val().length.get_bit(1) {
            self.cycles.next = self.cycles.val() << 4;
        }
        self.since_vacancy.next = self.now.val() - self.vacancy.q.val();
        self.crowded.d.next = self.lists[3].q.val().any && self.since_vacancy.val().get_bit(31);
        self.start.next = self.now.val();
        if self.new_alarm.q.val().set && self.new_alarm.q.val().length.all() {
            if self.crowded.q.val() {
                self.start.next = self.vacancy.q.val();
            }
            self.vacancy.d.next = self.start.val() + tuning::ALARM_SPACING_CYCLES.to_bits();
            self.crowded.d.next = true;
        }
        self.timer.next.vi = self.new_vi.q.val();
        self.timer.next.deadline = self.start.val() + self.cycles.val();

        self.countdown.now.next = self.now.val();
        self.countdown.deadline.next = self.soonest.q.val().deadline;
        self.countdown.running.next = self.state.q.val() == State::Watch && self.found.q.val();
        self.sleep.next = self.countdown.sleep.val();
        self.idle.next = self.countdown.idle.val()
            && self.state.q.val() == State::Watch
            && !self.new_alarm.q.val().set;

        // No list gains and loses an alarm in one cycle.
        self.rung.valid.next = self.countdown.passed.val()
            && self.state.q.val() == State::Watch
            && !self.new_alarm.q.val().set;
        self.rung.data.next = self.soonest.q.val().vi;
        self.ringing.next = self.rung.valid.val() && self.rung.ready.val();

        self.successors.read.next = self.ringing.val();
        self.successors.read_address.next = self.soonest.q.val().vi;
        self.successors.write.next = false;
        self.successors.write_address.next = 0.into();
        self.successors.write_data.next = self.timer.val();
        self.candidate.next = ZERO.val();
        self.heads_change.next = self.state.q.val() == State::Follow;
        for i in 0..4 {
            self.lists[i].clock.next = self.clock.val();
            self.list.next = self.lists[i].q.val();
            if self.compared.q.val().index() == i {
                self.candidate.next = self.lists[i].q.val();
            }
            if self.chosen.q.val().index() == i {
                if self.ringing.val() {
                    self.list.next.any = self.list.val().tail != self.soonest.q.val().vi;
                }
                if self.state.q.val() == State::Follow {
                    self.list.next.head = self.successors.read_data.val();
                }
            }
            if self.new_alarm.q.val().set && self.new_alarm.q.val().length.index() == i {
                self.successors.write.next = self.list.val().any;
                self.successors.write_address.next = self.list.val().tail;
                if !self.list.val().any {
                    self.list.next.head = self.timer.val();
                    self.heads_change.next = true;
                }
                self.list.next.any = true;
                self.list.next.tail = self.new_vi.q.val();
            }
            self.lists[i].d.next = self.list.val();
        }

        self.lead.next = self.candidate.val().head.deadline - self.soonest.q.val().deadline;
        if self.state.q.val() == State::Compare {
            if self.candidate.val().any && (!self.found.q.val() || self.lead.val().get_bit(31)) {
                self.found.d.next = true;
                self.chosen.d.next = self.compared.q.val();
                self.soonest.d.next = self.candidate.val().head;
            }
            self.compared.d.next = self.compared.q.val() + 1;
            if self.compared.q.val().all() {
                self.state.d.next = State::Watch;
            }
        }
        if self.ringing.val() {
            self.state.d.next = State::Follow;
        } else if self.heads_change.val() {
            self.found.d.next = false;
            self.compared.d.next = 0.into();
            self.state.d.next = State::Compare;
        }
    }
}
