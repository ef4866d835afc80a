//! The core's top level, which joins the blocks. It is the same on every board.
//!
//! Its only logic of its own watches them: `stalls` for the counters, and `lull` for a simulator.

mod lull;
mod stalls;

use viaduct_abi::counters::counter;

pub(crate) use self::lull::Lull;
use self::stalls::Stalls;
pub use crate::bundles::Sizes;
use crate::bundles::formats::{BusStatus, PortControl, PortStatus, WorkEntry};
use crate::bundles::*;
use crate::completion::CompletionWriter;
use crate::control::Control;
use crate::dma::Dma;
use crate::net::{Network, PauseTimer};
use crate::pcie::Target;
use crate::prelude::*;
use crate::receive::ReceivePath;
use crate::reset::{FrameGuard, ResetSequencer};
use crate::send::SendPath;
use crate::shaper::Shaper;
use crate::tpt::Tpt;

/// The whole card, between the PCIe block's four streams and the MAC's two.
///
/// A write to `RESET`, or `flr`, resets all but the blocks that keep those streams in order. While
/// the card is shared, `control` resets only the function that asks.
#[derive(LogicBlock)]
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
    /// What `BUS` reads as.
    pub bus: Signal<In, BusStatus>,
    /// A function-level reset has begun.
    pub flr: Signal<In, Bit>,
    /// It is over. Stays high until `flr` falls.
    pub flr_done: Signal<Out, Bit>,
    pub adapters: Signal<In, AdapterConfig>,
    /// Each stays high until its bit of `adapters.flr` falls.
    pub adapters_flr_done: Signal<Out, Bits<8>>,
    /// `tuser` with `tlast` ends a frame that was cut short, and that must not arrive.
    pub tx: AxisOut<64, 1>,
    pub rx: MacIn,
    /// A frame was dropped on its way to `rx`, for want of room.
    pub rx_lost: Signal<In, Bit>,
    pub link_up: Signal<In, Bit>,
    /// What `PORT` reads as.
    pub port: Signal<In, PortStatus>,
    /// From registers. Acting on `fec` and `loopback` is left to what surrounds the card.
    pub port_control: Signal<Out, PortControl>,
    /// So is acting on this: no frame may begin on the wire.
    pub paused: Signal<Out, Bit>,
    /// The MAC has yet to finish a frame.
    pub sending: Signal<In, Bit>,
    /// Nothing but time will change until an input does, or until `sleep` cycles have passed.
    pub idle: Signal<Out, Bit>,
    /// Cycles until the next timer is due; all ones if none runs.
    pub sleep: Signal<Out, Bits<32>>,
    /// Cycles that a simulator left out before this one, while the card was idle. A board ties
    /// this to zero.
    pub skipped: Signal<In, Bits<32>>,
    target: Target,
    control: Control,
    send: SendPath,
    receive: ReceivePath,
    shaper: Shaper,
    completion: CompletionWriter,
    tpt: Tpt,
    dma: Dma,
    net: Network,
    pause: PauseTimer,
    lull: Lull,
    stalls: Stalls,
    resets: ResetSequencer,
    restart: Restart,
    /// The latest cycle was one of such a reset.
    restarted: Reg<Bit>,
    guard: FrameGuard,
}

impl Card {
    pub fn new(sizes: Sizes) -> Self {
        Self {
            control: Control::new(sizes),
            send: SendPath::new(sizes.vis),
            shaper: Shaper::default(),
            receive: ReceivePath::new(sizes.vis, sizes.pools),
            completion: CompletionWriter::new(sizes.vis, sizes.cqs),
            tpt: Tpt::new(sizes.regions),
            clock: Default::default(),
            cq: Default::default(),
            cc: Default::default(),
            rq: Default::default(),
            rc: Default::default(),
            cfg: Default::default(),
            bus: Default::default(),
            flr: Default::default(),
            flr_done: Default::default(),
            tx: Default::default(),
            rx: Default::default(),
            rx_lost: Default::default(),
            link_up: Default::default(),
            port: Default::default(),
            port_control: Default::default(),
            paused: Default::default(),
            sending: Default::default(),
            adapters: Default::default(),
            adapters_flr_done: Default::default(),
            idle: Default::default(),
            sleep: Default::default(),
            skipped: Default::default(),
            target: Default::default(),
            dma: Default::default(),
            net: Default::default(),
            pause: Default::default(),
            lull: Default::default(),
            stalls: Default::default(),
            resets: Default::default(),
            restart: Default::default(),
            restarted: Default::default(),
            guard: Default::default(),
        }
    }
}

impl Logic for Card {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, target, guard, lull, resets, restart);
        dff_setup!(self, clock, restarted);
        self.control.clock.next = self.restart.inner_clock.val();
        self.send.clock.next = self.restart.inner_clock.val();
        self.receive.clock.next = self.restart.inner_clock.val();
        self.shaper.clock.next = self.restart.inner_clock.val();
        self.completion.clock.next = self.restart.inner_clock.val();
        self.tpt.clock.next = self.restart.inner_clock.val();
        self.dma.clock.next = self.restart.inner_clock.val();
        self.net.clock.next = self.restart.inner_clock.val();
        self.pause.clock.next = self.restart.inner_clock.val();
        self.stalls.clock.next = self.restart.inner_clock.val();

        // Reset while the link stays up.
        self.resets.asked.next = self.control.reset_asked.val();
        self.control.flr.next = self.flr.val();
        self.resets.flr.next = self.flr.val() && !self.control.takes_flr.val();
        self.flr_done.next = self.resets.flr_done.val() || self.control.flr_done.val();
        self.resets.awaiting.next = self.dma.awaiting.val();
        self.resets.busy.next = self.dma.mid_tlp.val() || self.control.mid_read.val();
        self.control.keep_vectors.next = self.resets.keep_vectors.val();
        self.restarted.d.next = self.resets.now.val();
        self.control.keep_adapter_vectors.next = self.restarted.q.val();
        self.restart.restart.next = self.resets.now.val();
        self.guard.restart.next = self.resets.now.val();

        // The outer ports.
        AxisIn::<16, 183>::link(&mut self.cq, &mut self.target.cq);
        AxisOut::<16, 81>::link(&mut self.cc, &mut self.target.cc);
        AxisOut::<16, 137>::link(&mut self.rq, &mut self.dma.rq);
        self.dma.rc.tdata.next = self.rc.tdata.val();
        self.dma.rc.tkeep.next = self.rc.tkeep.val();
        self.dma.rc.tlast.next = self.rc.tlast.val();
        self.dma.rc.tuser.next = self.rc.tuser.val();
        self.dma.rc.tvalid.next = self.rc.tvalid.val();
        self.rc.tready.next = self.dma.rc.tready.val() && !self.resets.now.val();
        self.dma.cfg.max_payload.next = self.cfg.max_payload.val();
        self.dma.cfg.max_read_req.next = self.cfg.max_read_req.val();
        self.dma.cfg.extended_tags.next = self.cfg.extended_tags.val();
        self.dma.cfg.msix_enable.next = self.cfg.msix_enable.val();
        self.dma.cfg.msix_mask.next = self.cfg.msix_mask.val();
        self.dma.cfg.bus_master.next = self.cfg.bus_master.val() && !self.resets.closed.val();
        PcieConfig::link(&mut self.cfg, &mut self.control.cfg);
        self.control.bus.next = self.bus.val();
        AxisOut::<64, 1>::join(&mut self.net.tx, &mut self.guard.core_tx);
        AxisOut::<64, 1>::link(&mut self.tx, &mut self.guard.tx);
        self.guard.rx_valid.next = self.rx.tvalid.val();
        self.guard.rx_last.next = self.rx.tlast.val();
        self.net.rx.tvalid.next = self.guard.core_rx_valid.val();
        self.net.rx.tdata.next = self.rx.tdata.val();
        self.net.rx.tkeep.next = self.rx.tkeep.val();
        self.net.rx.tlast.next = self.rx.tlast.val();
        self.net.rx.tuser.next = self.rx.tuser.val();
        self.net.link_up.next = self.link_up.val() && !self.pause.storm.val();
        self.control.link_up.next = self.link_up.val();
        self.control.port.next = self.port.val();
        self.port_control.next = self.control.port_control.val();
        self.net.port_control.next = self.control.port_control.val();

        // Registers and doorbells.
        self.control.access.data.next = self.target.access.data.val();
        self.control.access.valid.next = self.target.access.valid.val();
        self.target.access.ready.next = self.control.access.ready.val() && !self.resets.now.val();
        Source::<Bits<64>>::join(&mut self.control.reply, &mut self.target.reply);
        Source::<Doorbell>::join(&mut self.control.doorbells, &mut self.send.doorbells);
        Source::<WorkEntry>::join(&mut self.control.pushed, &mut self.send.pushed);
        Source::<ReceiveDoorbell>::join(
            &mut self.control.receive_doorbells,
            &mut self.receive.doorbells,
        );
        Source::<PoolDoorbell>::join(
            &mut self.control.pool_doorbells,
            &mut self.receive.pool_doorbells,
        );

        // The functions that share the card.
        self.control.adapters.next = self.adapters.val();
        self.adapters_flr_done.next = self.control.adapters_flr_done.val();
        self.send.sharing.next = self.control.sharing.val();
        self.receive.sharing.next = self.control.sharing.val();
        self.net.sharing.next = self.control.sharing.val();
        self.dma.sharing.next = self.control.sharing.val();
        self.net.setting.next = self.control.setting.val();
        self.dma.setting.next = self.control.setting.val();
        self.tpt.setting.next = self.control.setting.val();
        self.completion.setting.next = self.control.setting.val();
        self.control.offender.next = self.tpt.offender.val();
        self.control.completer.next = self.completion.completer.val();
        self.dma.patience.next = self.control.patience.val();
        self.dma.masters.next = self.adapters.val().bus_master;
        self.control.stalled.next = self.dma.stalled.val();
        self.control.sent.next = self.net.sent.val();
        self.control.received.next = self.net.received.val();
        self.control.forged.next = self.net.forged.val();
        self.control.resender.next = self.send.resender.val();
        self.control.failed_reader.next = self.dma.failed_reader.val();
        self.receive.received.next = self.net.received.val();
        self.shaper.sharing.next = self.control.sharing.val();
        self.shaper.setting.next = self.control.setting.val();
        self.shaper.wants.next = self.send.wants.val() | self.receive.wants.val();
        self.shaper.granted.next = self.net.granted.val();
        self.shaper.acknowledged.next = self.net.acknowledged.val();
        self.shaper.refused.next = (self.send.fragments.valid.val()
            && !self.net.fragments[0].ready.val())
            || (self.receive.fragments.valid.val() && !self.net.fragments[1].ready.val());
        self.send.held.next = self.shaper.held.val();
        self.receive.held.next = self.shaper.held.val();

        // Commands.
        self.send.order.next = self.control.order.val();
        self.send.launch.next = self.control.launch.val();
        self.control.send_drained.next = self.send.drained.val();
        self.receive.order.next = self.control.order.val();
        self.receive.launch.next = self.control.launch.val();
        self.control.receive_drained.next = self.receive.drained.val();
        self.control.snapshot.next = self.send.snapshot.val() | self.receive.snapshot.val();
        self.dma.fence.next = self.control.fence.val();
        self.control.fenced.next = self.dma.fenced.val();
        RegionClient::join(&mut self.control.regions, &mut self.tpt.regions);
        AnswerClient::join(&mut self.control.answers, &mut self.completion.answers);

        // Packets out.
        Source::<Fragment>::join(&mut self.send.fragments, &mut self.net.fragments[0]);
        Source::<Fragment>::join(&mut self.receive.fragments, &mut self.net.fragments[1]);
        Source::<Acknowledgement>::join(
            &mut self.receive.acknowledgements,
            &mut self.net.acknowledgements,
        );
        self.send.departure.next = self.net.departure.val();
        self.receive.departure.next = self.net.departure.val();

        // Packets in.
        Source::<Incoming>::join(&mut self.net.requests, &mut self.receive.requests);
        Source::<Incoming>::join(&mut self.net.responses, &mut self.send.responses);
        self.dma.fill.next = self.net.fill.val();
        self.net.released.next = self.dma.released.val();
        self.send.released.next = self.dma.released.val();
        self.receive.released.next = self.dma.released.val();

        // Congestion.
        self.receive.notified.next = self.send.notified.val();
        self.pause.request.next = self.net.pause.val();
        self.pause.gbps.next = self.port.val().gbps;
        self.pause.sending.next = self.sending.val();
        self.pause.link_up.next = self.link_up.val();
        self.paused.next = self.pause.paused.val();
        self.send.paused.next = self.pause.paused.val() && !self.pause.storm.val();

        // Translation and protection.
        TptClient::join(&mut self.send.gather_tpt, &mut self.tpt.clients[0]);
        TptClient::join(&mut self.send.response_tpt, &mut self.tpt.clients[1]);
        TptClient::join(&mut self.receive.scatter_tpt, &mut self.tpt.clients[2]);
        TptClient::join(&mut self.receive.read_tpt, &mut self.tpt.clients[3]);
        TptClient::join(&mut self.completion.tpt, &mut self.tpt.clients[4]);

        // DMA. The last reader is the one for payloads.
        ReadClient::join(&mut self.send.ring_dma, &mut self.dma.readers[0]);
        ReadClient::join(&mut self.send.segment_dma, &mut self.dma.readers[1]);
        ReadClient::join(&mut self.receive.ring_dma, &mut self.dma.readers[2]);
        ReadClient::join(&mut self.receive.segment_dma, &mut self.dma.readers[3]);
        ReadClient::join(&mut self.receive.pool_dma, &mut self.dma.readers[4]);
        ReadClient::join(&mut self.net.dma, &mut self.dma.readers[5]);
        Source::<WriteRequest>::join(&mut self.send.writes, &mut self.dma.writers[0]);
        Source::<WriteRequest>::join(&mut self.receive.writes, &mut self.dma.writers[1]);
        Source::<WriteRequest>::join(&mut self.completion.writes, &mut self.dma.writers[2]);
        Source::<WriteRequest>::join(&mut self.control.writes, &mut self.dma.writers[3]);

        // Completions.
        Source::<Completion>::join(
            &mut self.send.completions,
            &mut self.completion.completions[0],
        );
        Source::<Completion>::join(
            &mut self.receive.completions,
            &mut self.completion.completions[1],
        );
        Source::<Completion>::join(
            &mut self.receive.faults,
            &mut self.completion.completions[2],
        );
        self.control.news.next = self.completion.news.val();

        // Time.
        self.control.skipped.next = self.skipped.val();
        self.send.now.next = self.control.now.val();
        self.receive.now.next = self.control.now.val();
        self.pause.now.next = self.control.now.val();
        self.sleep.next = self.send.sleep.val();
        self.lull.disturbed.next = self.skipped.val().any()
            || self.cq.tvalid.val()
            || self.rx.tvalid.val()
            || self.rx_lost.val()
            || self.tx.tvalid.val()
            || !(self.target.idle.val()
                && self.resets.idle.val()
                && self.control.idle.val()
                && self.send.idle.val()
                && self.receive.idle.val()
                && self.shaper.idle.val()
                && self.completion.idle.val()
                && self.tpt.idle.val()
                && self.dma.idle.val()
                && self.pause.idle.val()
                && self.net.idle.val());
        self.idle.next = self.lull.idle.val();

        // Counters.
        self.control.events[counter::TX_BYTES].next = self.net.tx_bytes.val();
        self.control.events[counter::RX_BYTES].next = self.net.rx_bytes.val();
        self.control.events[counter::TX_FRAMES].next =
            bit_cast::<8, 1>(self.net.tx_frames.val().into());
        self.control.events[counter::RX_FRAMES].next =
            bit_cast::<8, 1>(self.net.rx_frames.val().into());
        self.control.events[counter::RX_BAD_FCS].next =
            bit_cast::<8, 1>(self.net.rx_bad_fcs.val().into());
        self.control.events[counter::RX_BAD_ICRC].next =
            bit_cast::<8, 1>(self.net.rx_bad_icrc.val().into());
        self.control.events[counter::RX_BAD_HEADER].next =
            bit_cast::<8, 1>(self.net.rx_bad_header.val().into());
        self.control.events[counter::RX_NOT_OURS].next =
            bit_cast::<8, 1>(self.net.rx_not_ours.val().into());
        self.control.events[counter::RX_OVERFLOW].next =
            bit_cast::<8, 1>(self.net.rx_overflow.val().into())
                + bit_cast::<8, _>(self.receive.rx_shed.val())
                + bit_cast::<8, 1>(self.rx_lost.val().into());
        self.control.events[counter::RX_NO_CONNECTION].next =
            bit_cast::<8, 1>(self.net.rx_no_connection.val().into())
                + bit_cast::<8, 1>(self.send.rx_no_connection.val().into())
                + bit_cast::<8, 1>(self.receive.rx_no_connection.val().into());
        self.control.events[counter::RX_DUPLICATE].next =
            bit_cast::<8, 1>(self.receive.rx_duplicate.val().into());
        self.control.events[counter::RX_OUT_OF_ORDER].next =
            bit_cast::<8, 1>(self.receive.rx_out_of_order.val().into());
        self.control.events[counter::RX_NO_RECEIVE].next =
            bit_cast::<8, 1>(self.receive.rx_no_receive.val().into());
        self.control.events[counter::RESENDS].next =
            bit_cast::<8, 1>(self.send.resends.val().into());
        self.control.events[counter::TIMEOUTS].next =
            bit_cast::<8, 1>(self.send.timeouts.val().into());
        self.control.events[counter::PUSHES].next = bit_cast::<8, 1>(self.send.pushes.val().into());
        self.control.events[counter::DOORBELLS].next =
            bit_cast::<8, 1>(self.control.doorbells_rung.val().into());
        self.control.events[counter::DOORBELLS_IGNORED].next =
            bit_cast::<8, 1>(self.control.doorbells_ignored.val().into())
                + bit_cast::<8, 1>(self.send.doorbells_ignored.val().into());
        self.control.events[counter::PROTECTION_FAULTS].next =
            bit_cast::<8, 1>(self.tpt.protection_faults.val().into());
        self.control.events[counter::DMA_READ_ERRORS].next =
            bit_cast::<8, 1>(self.dma.dma_read_errors.val().into());
        self.control.events[counter::COMPLETIONS].next =
            bit_cast::<8, 1>(self.completion.completed.val().into());
        self.control.events[counter::INTERRUPTS].next =
            bit_cast::<8, 1>(self.control.interrupts.val().into());
        self.control.events[counter::RNR_NAKS].next =
            bit_cast::<8, 1>(self.send.rnr_naks.val().into());
        self.control.events[counter::POOL_BUFFERS].next =
            bit_cast::<8, 1>(self.receive.pool_buffers.val().into());
        self.control.events[counter::ATOMICS].next =
            bit_cast::<8, 1>(self.receive.atomics.val().into());
        self.control.events[counter::TX_FORGED].next =
            bit_cast::<8, 1>(self.net.forged.val().valid.into());
        self.control.events[counter::RX_MARKED].next =
            bit_cast::<8, 1>(self.net.rx_marked.val().into());
        self.control.events[counter::TX_CNPS].next =
            bit_cast::<8, 1>(self.receive.tx_cnps.val().into());
        self.control.events[counter::RX_CNPS].next =
            bit_cast::<8, 1>(self.send.notified.val().valid.into());
        self.control.events[counter::RX_PAUSES].next =
            bit_cast::<8, 1>(self.net.pause.val().valid.into());
        self.control.events[counter::RX_PAUSES_IGNORED].next =
            bit_cast::<8, 1>(self.net.rx_pauses_ignored.val().into());
        self.control.events[counter::PAUSED_CYCLES].next =
            bit_cast::<8, 1>(self.pause.paused.val().into());
        self.control.events[counter::PAUSE_STORMS].next =
            bit_cast::<8, 1>(self.pause.storm_begins.val().into());

        // Stalls.
        self.stalls.send.next = self.send.holdups.val();
        self.stalls.receive.next = self.receive.holdups.val();
        self.stalls.net.next = self.net.holdups.val();
        self.stalls.dma.next = self.dma.holdups.val();
        self.stalls.working.next =
            !(self.send.idle.val() && self.receive.idle.val() && self.net.idle.val());
        self.control.events[counter::STALL_WIRE].next =
            bit_cast::<8, 1>(self.stalls.counted.val().ethernet.into());
        self.control.events[counter::STALL_PCIE_READS].next =
            bit_cast::<8, 1>(self.stalls.counted.val().pcie_reads.into());
        self.control.events[counter::STALL_WINDOW].next =
            bit_cast::<8, 1>(self.stalls.counted.val().window.into());
        self.control.events[counter::STALL_REQUESTER].next =
            bit_cast::<8, 1>(self.stalls.counted.val().requester.into());
        self.control.events[counter::STALL_SEND_ENTRIES].next =
            bit_cast::<8, 1>(self.stalls.counted.val().send_entries.into());
        self.control.events[counter::STALL_PCIE_WRITES].next =
            bit_cast::<8, 1>(self.stalls.counted.val().pcie_writes.into());
        self.control.events[counter::STALL_RECEIVE_ENTRIES].next =
            bit_cast::<8, 1>(self.stalls.counted.val().receive_entries.into());
        self.control.events[counter::STALL_RECEIVER].next =
            bit_cast::<8, 1>(self.stalls.counted.val().receiver.into());
        self.control.events[counter::STALL_COMPLETER].next =
            bit_cast::<8, 1>(self.stalls.counted.val().completer.into());
        self.control.events[counter::BUSY_CYCLES].next =
            bit_cast::<8, 1>(self.stalls.counted.val().busy.into());
    }
}
