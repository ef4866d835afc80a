//! Link fault signalling (clause 46.3.4).

use super::words::Lanes;
use super::xgmii;
use crate::prelude::*;

#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
struct State {
    /// There is no local fault.
    receiving: Bit,
    remote_fault: Bit,
    /// The ordered sets of one kind that have come in a row, up to three, and their kind.
    run: Bits<2>,
    run_is_remote: Bit,
    /// The columns since the last of them, up to 127.
    quiet: Bits<7>,
}

/// Declares a fault on its fourth ordered set in a row, where fewer than 128 columns part each from
/// the last. 128 columns without one end it. Reset declares a local fault.
///
/// From one kind of fault to the other, the two outputs change in different cycles. So they never
/// look like a link that is up, even through a synchroniser each.
#[derive(LogicBlock, Default)]
pub struct Faults {
    pub clock: Signal<In, Clock>,
    pub lanes: Signal<In, Lanes>,
    pub receiving: Signal<Out, Bit>,
    pub remote_fault: Signal<Out, Bit>,
    /// More of the same `lanes` would not change the outputs.
    pub idle: Signal<Out, Bit>,
    /// Which columns of `lanes` hold each ordered set, and which did in the last cycle.
    locals: Signal<Local, Bits<2>>,
    remotes: Signal<Local, Bits<2>>,
    had_local: Reg<Bits<2>>,
    had_remote: Reg<Bits<2>>,
    state: Reg<State>,
    shown_receiving: Reg<Bit>,
    shown_remote: Reg<Bit>,
    after: Signal<Local, State>,
}

impl Logic for Faults {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, had_local, had_remote, state);
        dff_setup!(self, clock, shown_receiving, shown_remote);
        self.receiving.next = self.shown_receiving.q.val();
        self.remote_fault.next = self.shown_remote.q.val();

        self.locals.next = 0.into();
        self.remotes.next = 0.into();
        for column in 0..2 {
            if self.lanes.val().control.get_bits::<4>(column * 4) == 1 {
                if self.lanes.val().data.get_bits::<32>(column * 32) == xgmii::LOCAL_FAULT.to_bits()
                {
                    self.locals.next = self.locals.val().replace_bit(column, true);
                }
                if self.lanes.val().data.get_bits::<32>(column * 32)
                    == xgmii::REMOTE_FAULT.to_bits()
                {
                    self.remotes.next = self.remotes.val().replace_bit(column, true);
                }
            }
        }
        self.had_local.d.next = self.locals.val();
        self.had_remote.d.next = self.remotes.val();

        self.after.next = self.state.q.val();
        for column in 0..2 {
            if self.had_local.q.val().get_bit(column) || self.had_remote.q.val().get_bit(column) {
                if self.after.val().run_is_remote != self.had_remote.q.val().get_bit(column) {
                    self.after.next.run = 1.into();
                } else if self.after.val().run == 3 {
                    self.after.next.receiving = self.had_remote.q.val().get_bit(column);
                    self.after.next.remote_fault = self.had_remote.q.val().get_bit(column);
                } else {
                    self.after.next.run = self.after.val().run + 1;
                }
                self.after.next.run_is_remote = self.had_remote.q.val().get_bit(column);
                self.after.next.quiet = 0.into();
            } else if self.after.val().quiet == 127 {
                self.after.next.run = 0.into();
                self.after.next.receiving = true;
                self.after.next.remote_fault = false;
            } else {
                self.after.next.quiet = self.after.val().quiet + 1;
            }
        }
        self.state.d.next = self.after.val();
        self.shown_receiving.d.next = self.after.val().receiving && self.state.q.val().receiving;
        self.shown_remote.d.next = self.after.val().remote_fault || self.state.q.val().remote_fault;

        if self.locals.val().any() {
            self.idle.next = !self.shown_receiving.q.val() && !self.shown_remote.q.val();
        } else if self.remotes.val().any() {
            self.idle.next = self.shown_receiving.q.val() && self.shown_remote.q.val();
        } else {
            self.idle.next = self.shown_receiving.q.val()
                && !self.shown_remote.q.val()
                && !self.state.q.val().run.any()
                && !self.had_local.q.val().any()
                && !self.had_remote.q.val().any();
        }
    }
}
