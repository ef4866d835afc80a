//! The top level, which joins the blocks.

use crate::bundles::*;
use crate::prelude::*;

/// The sizes of the card's tables. Each is a power of two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sizes {
    pub vis: usize,
    pub regions: usize,
    pub cqs: usize,
}

/// The whole card, between the PCIe block's four streams and the MAC's two.
#[derive(LogicBlock, Default)]
pub struct Card {
    /// 250 MHz. Its `reset` is synchronous and active high.
    pub clock: Signal<In, Clock>,
    /// Requests from the host.
    pub cq: AxisIn<16, 183>,
    /// The card's answers to them.
    pub cc: AxisOut<16, 81>,
    /// Requests to the host.
    pub rq: AxisOut<16, 137>,
    /// The host's answers to them, straddled.
    pub rc: AxisIn<16, 161>,
    pub cfg: PcieConfig,
    pub tx: AxisOut<64, 1>,
    pub rx: MacIn,
    pub link_up: Signal<In, Bit>,
    /// Nothing but time will change until an input does, or until `sleep` cycles have passed.
    pub idle: Signal<Out, Bit>,
    /// Cycles until the next timer is due; all ones if none runs.
    pub sleep: Signal<Out, Bits<32>>,
    /// Cycles that a simulator left out before this one, while the card was idle. A board ties
    /// this to zero.
    pub skipped: Signal<In, Bits<32>>,
}

impl Card {
    pub fn new(_sizes: Sizes) -> Self {
        Self::default()
    }
}

impl Logic for Card {
    #[hdl_gen]
    fn update(&mut self) {
        self.cq.tready.next = self.link_up.val();
        self.rc.tready.next = true;
        self.cc.tdata.next = ZERO.val();
        self.cc.tkeep.next = ZERO.val();
        self.cc.tlast.next = ZERO.val();
        self.cc.tuser.next = ZERO.val();
        self.cc.tvalid.next = ZERO.val();
        self.rq.tdata.next = ZERO.val();
        self.rq.tkeep.next = ZERO.val();
        self.rq.tlast.next = ZERO.val();
        self.rq.tuser.next = ZERO.val();
        self.rq.tvalid.next = ZERO.val();
        self.tx.tdata.next = ZERO.val();
        self.tx.tkeep.next = ZERO.val();
        self.tx.tlast.next = ZERO.val();
        self.tx.tuser.next = ZERO.val();
        self.tx.tvalid.next = ZERO.val();
        self.idle.next = true;
        self.sleep.next = 0xFFFF_FFFF_u64.into();
    }
}
