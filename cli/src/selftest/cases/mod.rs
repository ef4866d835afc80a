//! The cases, and the choice among them. What each expects is what VIA or an extension promises, not
//! what the card does.

mod calls;
mod descriptors;
mod extensions;
mod operations;
mod protection;
mod reliability;
mod states;
mod streams;

use anyhow::{Result, ensure};
use vipl::raw::Reliability;

use super::check::Check;
use super::side::Side;

const LEVELS: &[Reliability] = &[
    Reliability::Unreliable,
    Reliability::Delivery,
    Reliability::Reception,
];
const RELIABLE: &[Reliability] = &[Reliability::Delivery, Reliability::Reception];

/// What both sides of a case run.
pub type Program = fn(&Side) -> Check;

pub struct Case {
    /// Words joined by `/`, of which the first is the group and the last may be the level.
    pub name: String,
    pub level: Reliability,
    pub run: Box<dyn Fn(&Side) -> Check + Send + Sync>,
    is_quick: bool,
}

/// Gathers cases.
#[derive(Default)]
pub struct Suite(Vec<Case>);

impl Suite {
    /// Adds a case at Reliable Delivery, for a rule that has nothing to do with the level.
    pub fn add(&mut self, name: &str, run: impl Fn(&Side) -> Check + Send + Sync + 'static) {
        self.0.push(Case {
            name: name.to_owned(),
            level: Reliability::Delivery,
            run: Box::new(run),
            is_quick: true,
        });
    }

    /// Adds a case that `--quick` leaves out.
    fn add_slow(&mut self, name: &str, run: impl Fn(&Side) -> Check + Send + Sync + 'static) {
        self.add(name, run);
        self.0
            .last_mut()
            .into_iter()
            .for_each(|case| case.is_quick = false);
    }

    /// Adds a case for each level. `--quick` has one of them, and takes the levels in turn.
    fn add_at(
        &mut self,
        levels: &[Reliability],
        name: &str,
        run: impl Fn(&Side) -> Check + Clone + Send + Sync + 'static,
    ) {
        let turn = self.0.iter().filter(|case| case.is_quick).count();
        self.add_sampled(levels, name, Some(turn % levels.len()), run);
    }

    /// Adds a case for each level. `--quick` has the one at the index `quick`.
    fn add_sampled(
        &mut self,
        levels: &[Reliability],
        name: &str,
        quick: Option<usize>,
        run: impl Fn(&Side) -> Check + Clone + Send + Sync + 'static,
    ) {
        self.0.extend(levels.iter().enumerate().map(|(at, &level)| {
            let word = match level {
                Reliability::Unreliable => "unreliable",
                Reliability::Delivery => "delivery",
                Reliability::Reception => "reception",
            };
            Case {
                name: format!("{name}/{word}"),
                level,
                run: Box::new(run.clone()),
                is_quick: quick == Some(at),
            }
        }));
    }

    pub fn whole() -> Self {
        let mut suite = Self::default();
        calls::add_to(&mut suite);
        operations::add_to(&mut suite);
        descriptors::add_to(&mut suite);
        protection::add_to(&mut suite);
        states::add_to(&mut suite);
        reliability::add_to(&mut suite);
        extensions::add_to(&mut suite);
        suite
    }

    /// Takes the case that `filter` names, or else all whose names contain it, in any letter case.
    pub fn select(self, filter: Option<&str>, quick: bool) -> Result<Plan> {
        let text = filter.unwrap_or_default().trim();
        let is_named = |case: &Case| case.name.eq_ignore_ascii_case(text);
        let (mut cases, lowered) = (self.0, text.to_lowercase());
        match cases.iter().any(is_named) {
            true => cases.retain(is_named),
            false => cases.retain(|case| case.name.to_lowercase().contains(&lowered)),
        }
        ensure!(
            !cases.is_empty(),
            "no case has {text:?} in its name; see `viaduct selftest --list`"
        );
        cases.retain(|case| case.is_quick || !quick);
        ensure!(
            !cases.is_empty(),
            "no quick case has {text:?} in its name; leave out --quick"
        );
        let kind = if quick { "quick" } else { "all" };
        let selection = match text {
            "" => format!("{kind} cases ({})", cases.len()),
            _ => format!("{kind} cases with {text:?} ({})", cases.len()),
        };
        Ok(Plan {
            version: env!("CARGO_PKG_VERSION").to_owned(),
            selection,
            cases,
        })
    }
}

/// The cases of one run.
pub struct Plan {
    pub version: String,
    /// How they were chosen, in words.
    pub selection: String,
    pub cases: Vec<Case>,
}

impl Plan {
    /// Stands for the names of the cases.
    pub fn digest(&self) -> u32 {
        let names = Vec::from_iter(self.cases.iter().map(|case| case.name.as_str()));
        crc32fast::hash(names.join(" ").as_bytes())
    }
}
