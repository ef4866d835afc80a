//! The load of `latency --under-load`: each side keeps writing to the other, on a second VI.

use std::time::Duration;

use anyhow::Result;

use crate::bench::endpoint::{Endpoint, Target};
use crate::bench::load::{KIB, Load};
use crate::bench::traffic::{Op, Traffic};

/// All its messages are posted at any time, and last the wire 85 µs.
pub const LOAD: Load = Load {
    size: 64 * KIB,
    messages: 16,
    traffic: Traffic::of(Op::Write),
};

pub struct Background<'a> {
    endpoint: &'a mut Endpoint,
    target: Target,
    start: Duration,
    posted: usize,
}

impl<'a> Background<'a> {
    /// Returns once the load, if there is to be one, has filled the path.
    pub fn start(endpoint: Option<&'a mut Endpoint>) -> Result<Option<Self>> {
        let Some(endpoint) = endpoint else {
            return Ok(None);
        };
        endpoint.expect_signals(1)?;
        let mut background = Self {
            target: endpoint.greet()?,
            start: endpoint.now(),
            posted: 0,
            endpoint,
        };
        (0..LOAD.messages).try_for_each(|_| background.post())?;
        background.replace_oldest()?;
        Ok(Some(background))
    }

    /// Posts a Write for each that is Done.
    pub fn top_up(&mut self) -> Result<()> {
        while self.endpoint.has_finished_send()? {
            self.post()?;
        }
        Ok(())
    }

    pub fn replace_oldest(&mut self) -> Result<()> {
        self.endpoint.finish_send()?;
        self.post()
    }

    /// Checks what the peer wrote last. Returns the bytes that this side wrote, and in what time.
    pub fn stop(self) -> Result<(u64, Duration)> {
        self.endpoint.signal()?;
        self.endpoint.finish_sends()?;
        let elapsed = self.endpoint.now() - self.start;
        self.endpoint.await_signal()?;
        self.endpoint.check_all()?;
        Ok(((self.posted * LOAD.size) as u64, elapsed))
    }

    fn post(&mut self) -> Result<()> {
        let message = self.posted % LOAD.messages;
        self.posted += 1;
        self.endpoint.write(message, self.target)
    }
}
