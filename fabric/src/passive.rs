//! A passive endpoint, and the connection requests that come to it.

use std::net::SocketAddrV4;
use std::sync::{Arc, Mutex};

use vipl::raw::{Listener, PortRequest};

use crate::abi::RequestHead;
use crate::eq::{Eq, Identity, Subject};
use crate::error::{Errno, Result, ensure};
use crate::fabric::Fabric;
use crate::info::Info;
use crate::lock;
use crate::sys::*;

/// Each rank of a job may ask at the same moment.
const DEFAULT_BACKLOG: usize = 4096;

pub struct Passive {
    info: Arc<Info>,
    state: Mutex<State>,
    fabric: Arc<Fabric>,
}

struct State {
    address: SocketAddrV4,
    backlog: usize,
    listener: Option<Listener>,
    eq: Option<(Arc<Eq>, Identity)>,
}

pub struct Request {
    head: RequestHead,
    /// The `fid` of its passive endpoint.
    listener: Address,
    info: Arc<Info>,
    pub raw: PortRequest,
}

impl Passive {
    pub fn open(fabric: Arc<Fabric>, info: Info) -> Result<Self> {
        ensure(info.endpoint.r#type <= FI_EP_MSG, FI_EINVAL)?;
        Ok(Self {
            state: Mutex::new(State {
                address: fabric.address(info.source)?,
                backlog: DEFAULT_BACKLOG,
                listener: None,
                eq: None,
            }),
            info: Arc::new(info),
            fabric,
        })
    }

    pub fn bind(&self, eq: Arc<Eq>, who: Identity) -> Result<()> {
        let mut state = lock(&self.state);
        ensure(
            state.eq.is_none() && Arc::ptr_eq(&eq.fabric, &self.fabric),
            FI_EINVAL,
        )?;
        eq.attach(who, Subject::Listener(self.info.clone()));
        state.eq = Some((eq, who));
        Ok(())
    }

    /// A port that was left to the provider is 0 until it listens.
    pub fn name(&self) -> SocketAddrV4 {
        lock(&self.state).address
    }

    pub fn set_name(&self, address: SocketAddrV4) -> Result<()> {
        let mut state = lock(&self.state);
        ensure(state.listener.is_none(), FI_EOPBADSTATE)?;
        state.address = self.fabric.address(Some(address))?;
        Ok(())
    }

    pub fn set_backlog(&self, backlog: i32) -> Result<()> {
        let mut state = lock(&self.state);
        ensure(state.listener.is_none(), FI_EOPBADSTATE)?;
        ensure(backlog > 0, FI_EINVAL)?;
        state.backlog = backlog as usize;
        Ok(())
    }

    pub fn listen(&self) -> Result<()> {
        let mut state = lock(&self.state);
        ensure(state.listener.is_none(), FI_EOPBADSTATE)?;
        let (eq, who) = state.eq.as_ref().ok_or(Errno(FI_ENOEQ))?;
        let (nic, port) = (&self.fabric.nic, state.address.port());
        let listener = nic.listen(port, state.backlog, &eq.raw, who.fid as u64)?;
        (state.address, state.listener) = (listener.address(), Some(listener));
        Ok(())
    }

    pub fn reject(&self, handle: Address, data: &[u8]) -> Result<()> {
        let request = self.fabric.request(handle)?;
        request.raw.reject(data)?;
        self.fabric.retire(&request);
        Ok(())
    }
}

impl Drop for Passive {
    fn drop(&mut self) {
        let mut state = lock(&self.state);
        state.listener = None;
        if let Some((eq, who)) = &state.eq {
            eq.detach(who.fid);
            lock(&self.fabric.requests).retain(|_, request| request.listener != who.fid);
        }
    }
}

impl Request {
    /// Gives a request its handle. One from an unreliable VI is rejected, as nothing could accept it.
    pub fn admit(
        fabric: &Fabric,
        listener: Address,
        info: &Arc<Info>,
        raw: PortRequest,
    ) -> Option<Arc<Self>> {
        let request = Arc::new(Self {
            head: RequestHead::new(),
            listener,
            info: info.clone(),
            raw: Some(raw).filter(PortRequest::is_reliable)?,
        });
        lock(&fabric.requests).insert(request.handle(), request.clone());
        Some(request)
    }

    pub fn handle(&self) -> Address {
        &raw const self.head as Address
    }

    /// What the program makes the accepting endpoint from.
    pub fn info(&self) -> Info {
        let ends = self.raw.endpoints();
        Info {
            source: Some(ends.local),
            destination: Some(ends.peer),
            handle: self.handle(),
            ..Info::clone(&self.info)
        }
    }
}
