//! How long a VI waits for an answer, and how often it tries again.

use crate::bundles::tuning;
use crate::prelude::*;

/// A VI's time-out and retries. It lies in the VI's context.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Patience {
    pub log_timeout: Bits<4>,
    pub retry_limit: Bits<4>,
    /// Ticks since the last progress or resend.
    pub ticks: Bits<23>,
    /// Resends since the last progress.
    pub retries: Bits<4>,
    /// The NAKs that packets from before the latest resend may still draw.
    pub echoes: Bits<8>,
    /// How many PSNs beyond the oldest missing one the latest Read response lay.
    pub overshoot: Bits<10>,
}

/// Works out what becomes of a [`Patience`], within the cycle. `exhausted` and the two `heeds_`
/// follow the inputs by a cycle, so the retries must hold still from the cycle before a `resend`.
///
/// The time-out is 2 to the power of `log_timeout` ticks, and the first few retries each double it.
///
/// The peer answers every packet beyond a gap with a NAK. So more NAKs than the packets from before
/// a resend can account for show that the resend has lost its first packet too. Likewise, the
/// responses beyond a lost one come in rising order, so one that falls back belongs to the resend.
#[derive(LogicBlock, Default)]
pub struct Backoff {
    pub clock: Signal<In, Clock>,
    pub patience: Signal<In, Patience>,
    /// At most one of these six is set.
    pub tick: Signal<In, Bit>,
    pub progress: Signal<In, Bit>,
    pub resend: Signal<In, Bit>,
    /// A sequence NAK has come and is not heeded.
    pub echo: Signal<In, Bit>,
    /// One more packet from before the latest resend has left.
    pub straggler: Signal<In, Bit>,
    /// A Read response has come.
    pub response: Signal<In, Bit>,
    /// With `response` or `resend`: how many PSNs beyond the oldest missing one the answer lies.
    pub distance: Signal<In, Bits<10>>,
    /// With `resend`: the packets in flight, at least one.
    pub in_flight: Signal<In, Bits<8>>,
    pub changed: Signal<Out, Patience>,
    /// A tick that comes now is a time-out.
    pub expired: Signal<Out, Bit>,
    /// No resend is left.
    pub exhausted: Signal<Out, Bit>,
    /// A sequence NAK for the oldest packet calls for a resend.
    pub heeds_nak: Signal<Out, Bit>,
    /// An answer from beyond a Read does.
    pub heeds_overshoot: Signal<Out, Bit>,
    none_left: DataReg<Bit>,
    nak_is_news: DataReg<Bit>,
    overshoot_is_news: DataReg<Bit>,
    /// A further resend need not wait for a time-out.
    prompt: Signal<Local, Bit>,
    doublings: Signal<Local, Bits<4>>,
    log_ticks: Signal<Local, Bits<5>>,
    ticks: Signal<Local, Bits<32>>,
}

impl Logic for Backoff {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, none_left, nak_is_news, overshoot_is_news);
        self.exhausted.next = self.none_left.q.val();
        self.heeds_nak.next = self.nak_is_news.q.val();
        self.heeds_overshoot.next = self.overshoot_is_news.q.val();

        self.doublings.next = self.patience.val().retries;
        if self.patience.val().retries > tuning::MAX_DOUBLINGS.to_bits::<4>() {
            self.doublings.next = tuning::MAX_DOUBLINGS.to_bits();
        }
        self.log_ticks.next = bit_cast::<5, _>(self.patience.val().log_timeout)
            + bit_cast::<5, _>(self.doublings.val());
        self.ticks.next = bit_cast::<32, _>(self.patience.val().ticks);
        self.expired.next = self.ticks.val().get_bit(self.log_ticks.val().index());
        self.none_left.d.next = self.patience.val().retries == self.patience.val().retry_limit;
        self.prompt.next = self.patience.val().retries < tuning::PROMPT_RESENDS.to_bits::<4>()
            && self.patience.val().retries != self.patience.val().retry_limit;
        self.nak_is_news.d.next = self.patience.val().retries == 0
            || (self.prompt.val() && self.patience.val().echoes == 0);
        self.overshoot_is_news.d.next = self.patience.val().retries == 0
            || (self.prompt.val()
                && self.response.val()
                && self.distance.val() < self.patience.val().overshoot);

        self.changed.next = self.patience.val();
        if self.tick.val() {
            self.changed.next.ticks = self.patience.val().ticks + 1;
        } else if self.progress.val() {
            self.changed.next.ticks = 0.into();
            self.changed.next.retries = 0.into();
            self.changed.next.overshoot = 0.into();
        } else if self.resend.val() && !self.exhausted.val() {
            self.changed.next.ticks = 0.into();
            self.changed.next.retries = self.patience.val().retries + 1;
            // The lost packet draws no NAK. The one just heeded stays in, to allow for a duplicate.
            self.changed.next.echoes = self.in_flight.val() - 1;
            // After a NAK or a time-out no old response is on its way, so any is the resend's.
            if self.distance.val() == 0 {
                self.changed.next.overshoot = 0x3FF.into();
            }
        } else if self.response.val() {
            self.changed.next.overshoot = self.distance.val();
        } else if self.echo.val() && self.patience.val().echoes.any() {
            self.changed.next.echoes = self.patience.val().echoes - 1;
        } else if self.straggler.val() && !self.patience.val().echoes.all() {
            self.changed.next.echoes = self.patience.val().echoes + 1;
        }
    }
}
