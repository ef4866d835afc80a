//! Runs the sides of a benchmark, load after load, whatever their cards are.

use std::sync::Mutex;

use anyhow::{Error, Result};

use super::{background, rounds};
use crate::bench::endpoint::{Endpoint, Role, Terms};
use crate::bench::load::{Load, format_size};

/// Gets the bytes that a side is about to send.
pub type Prepare = fn(Role, &mut [u8]);

pub struct Sides {
    loads: Vec<Load>,
    terms: Terms,
    prepare: Prepare,
    first_failure: FirstFailure,
}

/// A side that fails closes its connections, and so fails the others too.
#[derive(Default)]
pub struct FirstFailure(Mutex<Option<Error>>);

impl FirstFailure {
    pub fn note(&self, error: Error) {
        self.0.lock().unwrap().get_or_insert(error);
    }

    pub fn outcome(&self) -> Result<()> {
        self.0.lock().unwrap().take().map_or(Ok(()), Err)
    }
}

impl Sides {
    pub fn new(loads: &[Load], terms: Terms, prepare: Prepare) -> Self {
        Self {
            loads: loads.into(),
            terms,
            prepare,
            first_failure: FirstFailure::default(),
        }
    }

    /// Runs one side's program for each load, on connections of its own, up to the first failure.
    /// The program gets an endpoint for each of `links`, whose two ends give the same number, and
    /// then one for any background load. Each load gives the results of its rounds.
    pub fn run<T>(
        &self,
        links: &[(usize, Role)],
        program: impl Fn(&mut [Endpoint]) -> Result<T>,
    ) -> Vec<Vec<T>> {
        let is_server = links.iter().any(|(_, role)| *role == Role::Server);
        let side = if is_server { "server" } else { "client" };
        let attempt = |load: &Load| {
            let fail = |error: Error| {
                let size = format_size(load.size);
                let error = error.context(format!("the {side} failed with messages of {size}"));
                self.first_failure.note(error);
            };
            let open = |&(link, role): &(usize, Role), load| {
                let prepare = |bytes: &mut [u8]| (self.prepare)(role, bytes);
                let opened = Endpoint::open(role, link, load, self.terms, prepare);
                opened.map_err(fail).ok()
            };
            let endpoints = links.iter().map(|link| open(link, *load));
            let mut endpoints = endpoints.collect::<Option<Vec<_>>>()?;
            if load.traffic.under_load {
                endpoints.push(open(&links[0], background::LOAD)?);
            }
            if !self.terms.by_wall_clock {
                return Some(vec![program(&mut endpoints).map_err(fail).ok()?]);
            }
            let control = &mut open(&links[0], rounds::LOAD)?;
            let results = match is_server {
                true => rounds::follow(control, &mut endpoints, &program),
                false => rounds::lead(control, &mut endpoints, &program),
            };
            results.map_err(fail).ok()
        };
        self.loads.iter().map_while(attempt).collect()
    }

    /// The first failure of any side.
    pub fn outcome(&self) -> Result<()> {
        self.first_failure.outcome()
    }
}
