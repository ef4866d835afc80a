//! What the provider offers, and how that is fitted to a program's hints.

use std::net::{Ipv4Addr, SocketAddrV4};

use vipl::raw::{Nic, NicAttributes, PORT_DATA_BYTES, ViOptions};

use crate::abi::log;
use crate::error::{Errno, Result};
use crate::sys::*;
use crate::work::{INJECT_BYTES, IOV_LIMIT, PIECE_BYTES, RECEIVE_FLAGS, RMA_BYTES, SEND_FLAGS};

/// Of the provider, its fabric and its domain.
pub const NAME: &std::ffi::CStr = c"viaduct";
const MR_MODES: u32 = FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
/// The version that brought `mr_mode` its bits, and error entries their last field.
pub const API_1_5: u32 = 1 << 16 | 5;

const DEFAULT_DEPTH: usize = 256;
const MSG_WAYS: u64 = FI_SEND | FI_RECV;
const RMA_WAYS: u64 = FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE;
const REACH: u64 = FI_LOCAL_COMM | FI_REMOTE_COMM;
const CAPS: u64 = FI_MSG | FI_RMA | MSG_WAYS | RMA_WAYS | REACH | FI_REMOTE_CQ_DATA;
const TX_CAPS: u64 = FI_MSG | FI_RMA | FI_SEND | FI_READ | FI_WRITE;
const RX_CAPS: u64 = FI_MSG | FI_RMA | FI_RECV | FI_REMOTE_READ | FI_REMOTE_WRITE;
/// Only a Read can be overtaken, by a later Send or Write.
const ORDER: u64 = (FI_ORDER_RAR | FI_ORDER_RAW | FI_ORDER_RAS)
    | (FI_ORDER_WAW | FI_ORDER_WAS | FI_ORDER_SAW | FI_ORDER_SAS)
    | (FI_ORDER_RMA_RAR | FI_ORDER_RMA_RAW | FI_ORDER_RMA_WAW);
/// libfabric adds this flag when a layer, such as `ofi_rxm`, asks for a core provider.
const FOR_A_LAYER: u64 = 1 << 59;

/// An `fi_info` as plain data. In hints, zero asks for nothing.
#[derive(Clone, Default)]
pub struct Info {
    pub caps: u64,
    pub mode: u64,
    pub source: Option<SocketAddrV4>,
    pub destination: Option<SocketAddrV4>,
    pub handle: Address,
    pub tx: fi_tx_attr,
    pub rx: fi_rx_attr,
    pub endpoint: fi_ep_attr,
    pub domain: fi_domain_attr,
    pub fabric: fi_fabric_attr,
}

/// The arguments of `fi_getinfo`.
pub struct Query<'a> {
    pub version: u32,
    pub node: Option<&'a str>,
    pub service: Option<&'a str>,
    pub flags: u64,
    pub hints: Info,
}

/// Says why there is no offer, to whoever has asked libfabric for its log.
pub fn no_offer(reason: impl std::fmt::Display) -> Errno {
    log(FI_LOG_INFO, &format_args!("no offer: {reason}"));
    Errno(FI_ENODATA)
}

/// The depth of a queue for which a program has asked for `size`.
pub fn depth(size: usize) -> usize {
    if size == 0 { DEFAULT_DEPTH } else { size }
}

/// The card's address with the port of `asked`, if that names this card or none.
pub fn own_address(card: Ipv4Addr, asked: Option<SocketAddrV4>) -> Option<SocketAddrV4> {
    let asked = asked.unwrap_or(SocketAddrV4::new(card, 0));
    let is_own = asked.ip().is_unspecified() || *asked.ip() == card;
    is_own.then(|| SocketAddrV4::new(card, asked.port()))
}

impl Info {
    /// The hints of a program that gives none: it accepts every mode.
    pub fn anything() -> Self {
        let mut hints = Self::default();
        (hints.mode, hints.domain.mr_mode) = (!FI_LOCAL_MR, MR_MODES);
        hints
    }

    /// Names the first thing that this asks for and no card has.
    pub fn excess(&self, longest: usize) -> Option<&'static str> {
        let (tx, rx, endpoint, domain) = (&self.tx, &self.rx, &self.endpoint, &self.domain);
        let within = |asked: u64, offered: u64| asked & !offered == 0;
        let fits = [
            ("caps", within(self.caps | tx.caps | rx.caps, CAPS)),
            ("domain caps", within(domain.caps, REACH)),
            ("endpoint type", endpoint.r#type <= FI_EP_MSG),
            ("protocol", endpoint.protocol <= FI_PROTO_RDMA_CM_IB_RC),
            ("protocol_version", endpoint.protocol_version <= 1),
            ("max_msg_size", endpoint.max_msg_size <= longest),
            ("max_order_raw_size", endpoint.max_order_raw_size <= longest),
            ("max_order_waw_size", endpoint.max_order_waw_size <= longest),
            ("max_order_war_size", endpoint.max_order_war_size == 0),
            ("tx_ctx_cnt", endpoint.tx_ctx_cnt <= 1),
            (
                "rx_ctx_cnt",
                matches!(endpoint.rx_ctx_cnt, 0 | 1 | FI_SHARED_CONTEXT),
            ),
            (
                "auth_key",
                endpoint.auth_key_size | domain.auth_key_size == 0,
            ),
            ("tx op_flags", within(tx.op_flags, SEND_FLAGS)),
            ("rx op_flags", within(rx.op_flags, RECEIVE_FLAGS)),
            ("msg_order", within(tx.msg_order | rx.msg_order, ORDER)),
            ("tx comp_order", within(tx.comp_order, FI_ORDER_STRICT)),
            (
                "rx comp_order",
                within(rx.comp_order, FI_ORDER_STRICT | FI_ORDER_DATA),
            ),
            ("inject_size", tx.inject_size <= INJECT_BYTES),
            ("size", tx.size.max(rx.size) <= ViOptions::MAX_DEPTH),
            ("iov_limit", tx.iov_limit.max(rx.iov_limit) <= IOV_LIMIT),
            ("rma_iov_limit", tx.rma_iov_limit <= 1),
            ("mr_iov_limit", domain.mr_iov_limit <= 1),
            ("cq_data_size", domain.cq_data_size <= size_of::<u32>()),
            ("max_ep_tx_ctx", domain.max_ep_tx_ctx <= 1),
            ("max_ep_rx_ctx", domain.max_ep_rx_ctx <= 1),
            ("max_ep_stx_ctx", domain.max_ep_stx_ctx == 0),
            ("cntr_cnt", domain.cntr_cnt == 0),
            ("max_err_data", domain.max_err_data <= PORT_DATA_BYTES),
        ];
        fits.iter().find(|(_, fits)| !fits).map(|(name, _)| *name)
    }
}

impl Query<'_> {
    /// The one offer. The card is opened only for hints that it could suit.
    pub fn answer(&self) -> Result<Info> {
        let hints = &self.hints;
        // A layer moves what is long by RMA, which can be cut into pieces as a Send cannot.
        let longest = match self.flags & FOR_A_LAYER {
            0 => PIECE_BYTES,
            _ => RMA_BYTES,
        };
        if let Some(name) = hints.excess(longest) {
            return Err(no_offer(format_args!("unsupported {name}")));
        }
        let caps = caps(hints.caps);
        let (mode, mr_mode) = self.modes(caps)?;
        let nic = crate::fabric::open_card().map_err(no_offer)?;
        let (source, destination) = self.addresses(&nic)?;
        Ok(Info {
            caps,
            mode,
            source: Some(source),
            destination,
            tx: fi_tx_attr {
                caps: caps & TX_CAPS,
                mode: mode & !FI_RX_CQ_DATA,
                op_flags: hints.tx.op_flags,
                msg_order: ORDER,
                comp_order: FI_ORDER_STRICT,
                inject_size: INJECT_BYTES,
                size: depth(hints.tx.size),
                iov_limit: IOV_LIMIT,
                rma_iov_limit: 1,
                tclass: 0,
            },
            rx: fi_rx_attr {
                caps: caps & RX_CAPS,
                mode,
                op_flags: hints.rx.op_flags,
                msg_order: ORDER,
                comp_order: FI_ORDER_STRICT | FI_ORDER_DATA,
                total_buffered_recv: 0,
                size: depth(hints.rx.size),
                iov_limit: IOV_LIMIT,
            },
            endpoint: fi_ep_attr {
                r#type: FI_EP_MSG,
                protocol: FI_PROTO_RDMA_CM_IB_RC,
                protocol_version: 1,
                max_msg_size: longest,
                max_order_raw_size: longest,
                max_order_waw_size: longest,
                tx_ctx_cnt: 1,
                rx_ctx_cnt: hints.endpoint.rx_ctx_cnt.max(1),
                ..Default::default()
            },
            domain: self.domain(nic.attributes(), mode, mr_mode)?,
            ..Default::default()
        })
    }

    /// The `mode` and the `mr_mode` that the program must keep to, if it has said that it can.
    fn modes(&self, caps: u64) -> Result<(u64, u32)> {
        let Info {
            mode, rx, domain, ..
        } = &self.hints;
        let cq_data = if rx.mode == 0 { *mode } else { rx.mode } & FI_RX_CQ_DATA;
        if cq_data == 0 && domain.cq_data_size > 0 && caps & FI_RMA != 0 {
            return Err(no_offer("CQ data with RMA needs the mode FI_RX_CQ_DATA"));
        }
        let is_old = self.version < API_1_5 && matches!(domain.mr_mode, 0 | MR_MODES);
        if (is_old || domain.mr_mode == FI_MR_BASIC) && mode & FI_LOCAL_MR != 0 {
            return Ok((cq_data | FI_LOCAL_MR, FI_MR_BASIC));
        }
        let needed = match caps & FI_RMA {
            0 => FI_MR_LOCAL | FI_MR_ALLOCATED,
            _ => MR_MODES,
        };
        match domain.mr_mode & needed == needed {
            true => Ok((cq_data, domain.mr_mode & MR_MODES)),
            false => Err(no_offer(
                "mr_mode needs FI_MR_LOCAL and ALLOCATED, and for RMA VIRT_ADDR and PROV_KEY",
            )),
        }
    }

    fn domain(&self, card: &NicAttributes, mode: u64, mr_mode: u32) -> Result<fi_domain_attr> {
        let asked = &self.hints.domain;
        let contexts = asked.ep_cnt.max(asked.tx_ctx_cnt).max(asked.rx_ctx_cnt);
        if contexts.max(asked.max_ep_srx_ctx) > card.max_vis
            || asked.cq_cnt > card.max_cqs
            || asked.mr_cnt > card.max_regions
        {
            return Err(no_offer("the card has too few endpoints, CQs or regions"));
        }
        let or = |asked, default| if asked == 0 { default } else { asked };
        let has_cq_data = mode & FI_RX_CQ_DATA != 0 || caps(self.hints.caps) & FI_RMA == 0;
        Ok(fi_domain_attr {
            threading: or(asked.threading, FI_THREAD_SAFE),
            control_progress: or(asked.control_progress, FI_PROGRESS_AUTO),
            data_progress: or(asked.data_progress, FI_PROGRESS_AUTO),
            resource_mgmt: or(asked.resource_mgmt, FI_RM_ENABLED),
            av_type: asked.av_type,
            mr_mode,
            mr_key_size: size_of::<u32>(),
            cq_data_size: usize::from(has_cq_data) * size_of::<u32>(),
            cq_cnt: card.max_cqs,
            ep_cnt: card.max_vis,
            tx_ctx_cnt: card.max_vis,
            rx_ctx_cnt: card.max_vis,
            max_ep_tx_ctx: 1,
            max_ep_rx_ctx: 1,
            max_ep_srx_ctx: card.max_vis,
            mr_iov_limit: 1,
            caps: REACH,
            max_err_data: PORT_DATA_BYTES,
            mr_cnt: card.max_regions,
            ..Default::default()
        })
    }

    fn addresses(&self, nic: &Nic) -> Result<(SocketAddrV4, Option<SocketAddrV4>)> {
        let (mut source, mut destination) = (self.hints.source, self.hints.destination);
        let port = self.service.map_or(Ok(0), str::parse);
        let port = port.map_err(|_| no_offer("the service is not a port number"))?;
        let host = self.node.map(|node| match self.flags & FI_NUMERICHOST {
            0 => nic.host_by_name(node).map_err(no_offer),
            _ => node.parse().map_err(no_offer),
        });
        match (host.transpose()?, self.flags & FI_SOURCE) {
            (None, _) if self.service.is_none() => {}
            (Some(host), 0) => destination = Some(SocketAddrV4::new(host, port)),
            (host, _) => source = Some(SocketAddrV4::new(host.unwrap_or(0.into()), port)),
        }
        if destination.is_some_and(|address| address.ip().is_loopback()) {
            return Err(no_offer("no card has a loopback address"));
        }
        let source = own_address(nic.attributes().address, source);
        let source = source.ok_or_else(|| no_offer("the source is not the card's address"))?;
        Ok((source, destination))
    }
}

/// Those that were asked for. To name no kind of transfer, or no direction, is to ask for all.
fn caps(asked: u64) -> u64 {
    let among = |all| if asked & all == 0 { all } else { asked & all };
    let kinds = among(FI_MSG | FI_RMA);
    let ways = |kind, ways| if kinds & kind == 0 { 0 } else { among(ways) };
    kinds | ways(FI_MSG, MSG_WAYS) | ways(FI_RMA, RMA_WAYS) | REACH
}
