//! Repeats a load on running cards, where one pass is too short to time.
//!
//! Each round uses the same memory, and all its data is checked. A connection of their own lets the
//! two sides agree on whether there is to be another.

use std::time::{Duration, Instant};

use anyhow::Result;

use crate::bench::endpoint::Endpoint;
use crate::bench::load::Load;
use crate::bench::traffic::{Op, Traffic};

/// No round starts later than this after the first.
pub const DURATION: Duration = Duration::from_secs(1);

/// That of the sides' own connection. The client's message means "again", and its signal "stop".
pub const LOAD: Load = Load {
    size: 1,
    messages: 1,
    traffic: Traffic::of(Op::Send),
};

pub fn lead<T>(
    control: &mut Endpoint,
    endpoints: &mut [Endpoint],
    program: impl Fn(&mut [Endpoint]) -> Result<T>,
) -> Result<Vec<T>> {
    control.greet()?;
    let start = Instant::now();
    let mut rounds = vec![program(endpoints)?];
    while start.elapsed() < DURATION {
        endpoints.iter_mut().try_for_each(Endpoint::renew)?;
        control.expect_signals(1)?;
        control.send(0)?;
        control.await_signal()?;
        rounds.push(program(endpoints)?);
    }
    control.signal()?;
    control.finish_sends()?;
    Ok(rounds)
}

pub fn follow<T>(
    control: &mut Endpoint,
    endpoints: &mut [Endpoint],
    program: impl Fn(&mut [Endpoint]) -> Result<T>,
) -> Result<Vec<T>> {
    control.expect_message(0)?;
    control.greet()?;
    let mut rounds = vec![program(endpoints)?];
    while control.await_any()? > 0 {
        endpoints.iter_mut().try_for_each(Endpoint::renew)?;
        control.expect_message(0)?;
        control.signal()?;
        rounds.push(program(endpoints)?);
    }
    Ok(rounds)
}
