//! A connected endpoint: a VI with flow control, at the level Reliable Reception.

use std::net::SocketAddrV4;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use vipl::raw::{Queue, Reliability, ViAttributes, ViOptions, ViState};

use crate::alarm::Alarm;
use crate::cq::Cq;
use crate::domain::Domain;
use crate::eq::{Eq, Identity, Subject};
use crate::error::{Errno, Result, ensure};
use crate::info::{Info, depth};
use crate::ledger::{Ledger, Rules};
use crate::link::{Link, Phase};
use crate::lock;
use crate::passive::Request;
use crate::shared::Shared;
use crate::sys::*;
use crate::work::{Kind, PIECE_BYTES, RMA_BYTES, Work};

const QUEUES: [Queue; 2] = [Queue::Send, Queue::Receive];

/// How long the end of a connection waits for sends that have no completion, such as injects.
const LINGER: Duration = Duration::from_secs(5);

pub struct Endpoint {
    info: Info,
    /// The one that it was made to accept.
    request: Option<Arc<Request>>,
    bindings: Mutex<Bindings>,
    enabled: OnceLock<Enabled>,
    domain: Arc<Domain>,
}

#[derive(Clone, Default)]
struct Bindings {
    eq: Option<(Arc<Eq>, Identity)>,
    /// These two are indexed by [`Queue`].
    cqs: [Option<Arc<Cq>>; 2],
    selective: [bool; 2],
    shared: Option<Arc<Shared>>,
}

/// The VI is made only once all its bindings are known.
struct Enabled {
    link: Arc<Link>,
    bindings: Bindings,
}

impl Endpoint {
    pub fn open(domain: Arc<Domain>, info: Info) -> Result<Self> {
        ensure(info.excess(RMA_BYTES).is_none(), FI_EINVAL)?;
        domain.fabric.address(info.source)?;
        let request = (info.handle != 0).then(|| domain.fabric.request(info.handle));
        Ok(Self {
            request: request.transpose()?,
            info,
            bindings: Mutex::default(),
            enabled: OnceLock::new(),
            domain,
        })
    }

    pub fn bind_eq(&self, eq: Arc<Eq>, who: Identity) -> Result<()> {
        ensure(Arc::ptr_eq(&eq.fabric, &self.domain.fabric), FI_EINVAL)?;
        self.bind(|bindings| {
            ensure(bindings.eq.is_none(), FI_EINVAL)?;
            bindings.eq = Some((eq, who));
            Ok(())
        })
    }

    pub fn bind_cq(&self, cq: Arc<Cq>, flags: u64) -> Result<()> {
        ensure(Arc::ptr_eq(&cq.domain, &self.domain), FI_EDOMAIN)?;
        let ways = flags & !FI_SELECTIVE_COMPLETION;
        ensure(ways != 0 && ways & !(FI_SEND | FI_RECV) == 0, FI_EBADFLAGS)?;
        let named = || (0..2).filter(|queue| ways & [FI_SEND, FI_RECV][*queue] != 0);
        self.bind(|bindings| {
            ensure(
                named().all(|queue| bindings.cqs[queue].is_none()),
                FI_EINVAL,
            )?;
            for queue in named() {
                bindings.cqs[queue] = Some(cq.clone());
                bindings.selective[queue] = flags != ways;
            }
            Ok(())
        })
    }

    pub fn bind_shared(&self, shared: Arc<Shared>) -> Result<()> {
        ensure(Arc::ptr_eq(&shared.domain, &self.domain), FI_EDOMAIN)?;
        self.bind(|bindings| {
            ensure(bindings.shared.is_none(), FI_EINVAL)?;
            bindings.shared = Some(shared);
            Ok(())
        })
    }

    fn bind(&self, change: impl FnOnce(&mut Bindings) -> Result<()>) -> Result<()> {
        let mut bindings = lock(&self.bindings);
        ensure(self.enabled.get().is_none(), FI_EOPBADSTATE)?;
        change(&mut bindings)
    }

    pub fn enable(&self) -> Result<()> {
        let bindings = lock(&self.bindings);
        if self.enabled.get().is_none() {
            let enabled = Enabled::new(&self.domain, &self.info, bindings.clone())?;
            self.enabled.get_or_init(|| enabled);
        }
        Ok(())
    }

    fn enabled(&self) -> Result<&Enabled> {
        self.enabled.get().ok_or(Errno(FI_EOPBADSTATE))
    }

    pub fn connect(&self, to: Option<SocketAddrV4>, data: &[u8]) -> Result<()> {
        let to = to.or(self.info.destination).ok_or(Errno(FI_EINVAL))?;
        self.begin(Phase::Connecting, |link, eq, context| {
            link.alarm.name_peer(*to.ip());
            Ok(link.vi.connect_port(to, data, None, &eq.raw, context)?)
        })
    }

    pub fn accept(&self, data: &[u8]) -> Result<()> {
        let request = self.request.as_ref().ok_or(Errno(FI_EOPBADSTATE))?;
        self.begin(Phase::Accepting, |link, eq, context| {
            link.alarm.name_peer(*request.raw.endpoints().peer.ip());
            Ok(request.raw.accept(&link.vi, data, &eq.raw, context)?)
        })?;
        self.domain.fabric.retire(request);
        Ok(())
    }

    fn begin(&self, next: Phase, ask: impl FnOnce(&Link, &Eq, u64) -> Result<()>) -> Result<()> {
        self.enable()?;
        let Enabled { link, bindings } = self.enabled()?;
        let (eq, who) = bindings.eq.as_ref().ok_or(Errno(FI_ENOEQ))?;
        // The lock keeps the outcome, which another thread may read, from coming first.
        let mut phase = lock(&link.phase);
        ensure(*phase != Phase::Connected, FI_EISCONN)?;
        ensure(*phase == Phase::Idle, FI_EOPBADSTATE)?;
        ask(link, eq, who.fid as u64)?;
        *phase = next;
        Ok(())
    }

    pub fn shutdown(&self) -> Result<()> {
        let enabled = self.enabled()?;
        ensure(enabled.link.phase() != Phase::Idle, FI_ENOTCONN)?;
        enabled.linger();
        enabled.link.advance(Phase::Ended);
        Ok(enabled.link.vi.disconnect()?)
    }

    /// Its own address and, if it has one, its peer's.
    pub fn names(&self) -> Result<(SocketAddrV4, Option<SocketAddrV4>)> {
        let connected = self.enabled.get().map(|it| it.link.vi.endpoints());
        let asked = self.request.as_ref().map(|it| it.raw.endpoints());
        match connected.transpose()?.flatten().or(asked) {
            Some(ends) => Ok((ends.local, Some(ends.peer))),
            None => Ok((self.domain.fabric.address(None)?, None)),
        }
    }

    /// # Safety
    /// The buffers must stay allocated until the work completes or the endpoint is closed. Those
    /// of an inject must only be readable now.
    pub unsafe fn post(&self, work: &Work) -> Result<()> {
        let Enabled { link, bindings } = self.enabled()?;
        let queue = match work.kind {
            Kind::Receive => Queue::Receive,
            _ => Queue::Send,
        };
        let cq = bindings.cqs[queue as usize]
            .as_ref()
            .ok_or(Errno(FI_ENOCQ))?;
        match (queue, link.phase()) {
            (Queue::Receive, _) if link.is_pooled => return Err(Errno(FI_EOPBADSTATE)),
            (Queue::Send, Phase::Idle) | (_, Phase::Ended) => return Err(Errno(FI_ENOTCONN)),
            (Queue::Send, Phase::Connecting) => match link.vi.query()?.state {
                ViState::Connected => {}
                ViState::ConnectPending => return Err(Errno(FI_EAGAIN)),
                ViState::Idle | ViState::Error => return Err(Errno(FI_ENOTCONN)),
            },
            _ => {}
        }
        // SAFETY: the caller vouches for the buffers, and the ledger outlives the VI.
        let post = || unsafe {
            link.ledger(queue)
                .post(work, |descriptor, region| match queue {
                    Queue::Send => link.vi.post_send(descriptor, region),
                    Queue::Receive => link.vi.post_receive(descriptor, region),
                })
        };
        match post() {
            // A program that only injects has no reason to read its completion queue.
            Err(Errno(FI_EAGAIN)) => cq.progress().and_then(|()| post()),
            outcome => outcome,
        }
    }
}

impl Drop for Endpoint {
    fn drop(&mut self) {
        if let Some(request) = &self.request {
            self.domain.fabric.retire(request);
        }
    }
}

impl Enabled {
    fn new(domain: &Arc<Domain>, info: &Info, bindings: Bindings) -> Result<Self> {
        let (eq, who) = bindings.eq.clone().ok_or(Errno(FI_ENOEQ))?;
        let [send_cq, receive_cq] = bindings
            .cqs
            .each_ref()
            .map(|cq| cq.as_ref().map(|cq| &cq.raw));
        let is_pooled = bindings.shared.is_some();
        ensure(
            receive_cq.is_some() || send_cq.is_some() && !is_pooled,
            FI_ENOCQ,
        )?;
        ensure(
            is_pooled || info.endpoint.rx_ctx_cnt != FI_SHARED_CONTEXT,
            FI_EOPBADSTATE,
        )?;

        let sends = Rules {
            depth: depth(info.tx.size).max(RMA_BYTES / PIECE_BYTES),
            injects: true,
            op_flags: info.tx.op_flags,
            selective: bindings.selective[Queue::Send as usize],
        };
        let own = Rules {
            depth: depth(info.rx.size),
            injects: false,
            op_flags: info.rx.op_flags,
            selective: bindings.selective[Queue::Receive as usize],
        };
        let options = ViOptions::new().flow_control(true).send_depth(sends.depth);
        let (options, receives) = match &bindings.shared {
            Some(shared) => (
                options.receive_depth(0).pool(&shared.pool),
                shared.ledger.clone(),
            ),
            None => (
                options.receive_depth(own.depth),
                Arc::new(Ledger::new(domain, own)?),
            ),
        };
        let attributes = ViAttributes {
            reliability: Reliability::Reception,
            tag: Some(domain.tag),
            remote_write: true,
            remote_read: true,
            ..ViAttributes::default()
        };
        // Only a layer is offered longer messages.
        let is_layers = info.endpoint.max_msg_size > PIECE_BYTES;
        let alarmed = bindings.cqs.iter().flatten().last().filter(|_| is_layers);
        let link = Arc::new(Link {
            alarm: Alarm::new(alarmed.map(Arc::downgrade).unwrap_or_default()),
            sends: Ledger::new(domain, sends)?,
            vi: (domain.nic()).create_vi_with(&attributes, &options, send_cq, receive_cq)?,
            phase: Mutex::new(Phase::Idle),
            receives,
            is_pooled,
        });
        eq.attach(who, Subject::Endpoint(link.clone()));
        let enabled = Self { link, bindings };
        (enabled.cqs()).try_for_each(|(queue, cq)| cq.attach(&enabled.link, queue))?;
        Ok(enabled)
    }

    fn cqs(&self) -> impl Iterator<Item = (Queue, &Arc<Cq>)> {
        let cqs = QUEUES.into_iter().zip(&self.bindings.cqs);
        cqs.filter_map(|(queue, cq)| Some((queue, cq.as_ref()?)))
    }

    /// A disconnect does not wait for sends, and a program cannot wait for those with no completion.
    fn linger(&self) {
        if let Some(cq) = &self.bindings.cqs[Queue::Send as usize] {
            let nic = cq.domain.nic();
            let deadline = nic.now() + LINGER;
            while self.link.sends.holds_untold() && cq.progress().is_ok() && nic.now() < deadline {
                std::thread::yield_now();
            }
        }
    }
}

/// What has finished keeps its entries, and the rest is discarded. These calls fail only if the
/// agent has gone, and then the ledgers leak their memory.
impl Drop for Enabled {
    fn drop(&mut self) {
        self.linger();
        self.cqs().for_each(|(_, cq)| _ = cq.progress());
        *lock(&self.link.phase) = Phase::Closing;
        let _ = self.link.vi.disconnect();
        for (queue, cq) in self.cqs() {
            let _ = cq.progress();
            cq.detach(&self.link, queue);
        }
        if let Some((eq, who)) = &self.bindings.eq {
            eq.detach(who.fid);
        }
        let _ = self.link.vi.destroy();
    }
}
