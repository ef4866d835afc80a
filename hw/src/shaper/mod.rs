//! The transmit scheduler: decides which functions may start a packet.
//!
//! ```text
//! granted ------> meter -.
//! acknowledged -> meter -+-> accounts -- standing --> held
//! setting ---------------'     ^------- wants --------^
//! ```

mod accounts;
mod meter;
mod slack;

use self::accounts::{Accounts, Standing};
use self::meter::Meter;
use self::slack::Slack;
use crate::bundles::*;
use crate::prelude::*;

/// Shares the link by bytes on the wire. It holds nobody while the card is not shared.
///
/// A function over its cap is held. The others are ranked, and held while one of a higher rank
/// wants to send:
///
/// 1. Those that have left much of their minimum unused.
/// 2. Those that are under their minimum.
/// 3. Those that have not had their bytes of this round. A round ends when none of them wants.
///
/// A rank may be unable to fill the link, as with very short packets. It then goes on sending but
/// holds nobody, until the transmit buffer is full again.
///
/// `held` follows `wants` by a cycle, and a charge by at most 13. What a function sends meanwhile
/// is charged too, so an engine may finish a packet that it has begun.
#[derive(LogicBlock, Default)]
pub struct Shaper {
    pub clock: Signal<In, Clock>,
    pub sharing: Signal<In, Sharing>,
    pub setting: Signal<In, Setting>,
    /// The functions that could start a packet now.
    pub wants: Signal<In, Bits<9>>,
    /// Together, these may charge a function up to 32,767 bytes in nine cycles.
    pub granted: Signal<In, Passage>,
    pub acknowledged: Signal<In, Passage>,
    /// The transmit buffer does not take a packet that is on offer.
    pub refused: Signal<In, Bit>,
    pub held: Signal<Out, Bits<9>>,
    /// Nobody waits for a cap. Credit grows only while the clock runs.
    pub idle: Signal<Out, Bit>,
    packets: Meter,
    acks: Meter,
    accounts: Accounts,
    slack: Slack,
    holding: Reg<Bits<9>>,
    /// The functions that have had their rank and have not filled the link.
    lagging: Reg<Bits<9>>,
    standing: Signal<Local, Standing>,
    contenders: Signal<Local, Bits<9>>,
    allowed: Signal<Local, Bits<9>>,
}

impl Logic for Shaper {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, packets, acks, accounts, slack);
        dff_setup!(self, clock, holding, lagging);
        self.packets.shared.next = self.sharing.val().shared;
        self.packets.passage.next = self.granted.val();
        self.packets.subject.next = self.accounts.subject.val();
        self.acks.shared.next = self.sharing.val().shared;
        self.acks.passage.next = self.acknowledged.val();
        self.acks.subject.next = self.accounts.subject.val();
        self.slack.shared.next = self.sharing.val().shared;
        self.slack.granted.next = self.granted.val();
        self.slack.refused.next = self.refused.val();
        self.accounts.shared.next = self.sharing.val().shared;
        self.accounts.setting.next = self.setting.val();
        self.accounts.total.next = self.packets.total.val() + self.acks.total.val();

        self.standing.next = self.accounts.standing.val();
        self.contenders.next = self.wants.val()
            & !(self.standing.val().capped | self.sharing.val().cut | self.lagging.q.val());
        self.accounts.round_over.next =
            self.contenders.val().any() && !(self.contenders.val() & self.standing.val().due).any();
        self.allowed.next = 0x1FF.into();
        if (self.contenders.val() & self.standing.val().rested).any() {
            self.allowed.next = self.standing.val().rested;
        } else if (self.contenders.val() & self.standing.val().owed).any() {
            self.allowed.next = self.standing.val().owed;
        } else if (self.contenders.val() & self.standing.val().due).any() {
            self.allowed.next = self.standing.val().owed | self.standing.val().due;
        }

        self.held.next = self.holding.q.val();
        self.holding.d.next = 0.into();
        self.idle.next = true;
        if self.sharing.val().shared {
            self.holding.d.next = (self.standing.val().capped
                | !(self.allowed.val() | self.lagging.q.val()))
                & !self.sharing.val().cut;
            if self.slack.full.val() {
                self.lagging.d.next = 0.into();
            } else if self.slack.underfed.val() {
                self.lagging.d.next =
                    self.lagging.q.val() | (self.contenders.val() & self.allowed.val());
            }
            self.idle.next = !(self.standing.val().capped & !self.sharing.val().cut).any();
        }
    }
}
