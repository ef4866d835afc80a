//! Listening in VIA's way: each call waits for one request that seeks its discriminator.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::Peer;
use super::calls::check_discriminator;
use super::incoming::Knock;
use crate::Device;
use crate::agent::wire::cm::reason;
use crate::agent::wire::via::Greeting;
use crate::agent::{Agent, Caller, LATER, Outcome};
use crate::protocol::{Answer, Refusal};

/// Each listener is a blocked thread, so only a faulty client reaches this.
const MAX_LISTENERS: usize = 4096;

/// Each has a number, which gives the order in which they came.
#[derive(Debug, Default)]
pub(super) struct Listeners {
    by_discriminator: BTreeMap<(Vec<u8>, u64), Caller>,
    by_caller: BTreeMap<(Caller, u64), Vec<u8>>,
    last: u64,
}

impl Listeners {
    /// Takes away the first listener that is among these callers.
    pub fn remove(&mut self, callers: RangeInclusive<Caller>) -> Option<Caller> {
        let keys = (*callers.start(), 0)..=(*callers.end(), u64::MAX);
        let (&(caller, number), _) = self.by_caller.range(keys).next()?;
        let discriminator = self.by_caller.remove(&(caller, number))?;
        self.by_discriminator.remove(&(discriminator, number))
    }
}

impl<D: Device> Agent<D> {
    pub(in crate::agent) fn listen(&mut self, caller: Caller, discriminator: Vec<u8>) -> Outcome {
        check_discriminator(&discriminator)?;
        let listeners = &mut self.connections.listeners;
        if listeners.by_caller.len() == MAX_LISTENERS {
            return Err(Refusal::Exhausted);
        }
        listeners.last += 1;
        let number = listeners.last;
        listeners
            .by_caller
            .insert((caller, number), discriminator.clone());
        listeners
            .by_discriminator
            .insert((discriminator, number), caller);
        LATER
    }

    /// Hands a request to the listener that has waited longest for it.
    pub(super) fn listener_knocked(
        &mut self,
        knock: &Knock,
        greeting: Greeting,
    ) -> Result<(), u16> {
        let mut key = (greeting.sought, 0);
        let oldest = self
            .connections
            .listeners
            .by_discriminator
            .range(&key..)
            .next();
        let oldest = oldest.filter(|((awaited, _), _)| *awaited == key.0);
        let (&(_, number), &caller) = oldest.ok_or(reason::NO_LISTENER)?;
        let peer = Peer::new(knock.message.sender, &knock.request.end, greeting.service);
        let connection = self.record_offer(caller.page, knock, peer)?;
        key.1 = number;
        let listeners = &mut self.connections.listeners;
        listeners.by_discriminator.remove(&key);
        listeners.by_caller.remove(&(caller, number));
        let incoming = Answer::Incoming {
            connection,
            host: knock.from.ip,
            discriminator: greeting.own,
            service: greeting.service,
        };
        self.reply(caller, Ok(incoming));
        Ok(())
    }
}
