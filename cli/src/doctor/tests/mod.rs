//! The doctor on made-up machines, with a simulated card in them.

mod card;
mod machine;
mod trial;

use std::cell::RefCell;

use anyhow::{Result, anyhow};
use tempfile::TempDir;
use viaduct_driver::protocol::Links;
use viaduct_driver::vfio::tree::Tree;
use viaduct_driver::vfio::{PciAddress, Problem};

use super::{Access, Machine, Options, examine};
use card::FaultyCard;

/// A machine, and what lies behind its card's address.
struct Patient {
    folder: TempDir,
    tree: Tree,
    agent: Option<Result<Links, &'static str>>,
    /// Without one, the test fails if the doctor opens the card.
    card: RefCell<Option<Result<FaultyCard, Problem>>>,
    options: Options,
}

struct Visit {
    printed: String,
    outcome: Result<()>,
}

impl Patient {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let tree = Tree::new(folder.path());
        let interrupts = "      CPU0\n  0:    33  IR-IO-APIC    2-edge      timer\n";
        tree.write("proc/interrupts", interrupts);
        Self {
            folder,
            tree,
            agent: None,
            card: RefCell::default(),
            options: Options::default(),
        }
    }

    fn visit(&self) -> Visit {
        let (machine, mut printed) = (Machine::at(self.folder.path()), Vec::new());
        let outcome = examine(&machine, self, &self.options, &mut printed);
        let printed = String::from_utf8(printed).unwrap();
        Visit { printed, outcome }
    }
}

impl Access for Patient {
    type Card = FaultyCard;

    fn ask_agent(&self, _: PciAddress) -> Result<Option<Links>> {
        self.agent.transpose().map_err(|message| anyhow!(message))
    }

    fn open(&self, _: PciAddress) -> Result<FaultyCard, Problem> {
        self.card.take().expect("the card is to be left alone")
    }
}

impl Visit {
    /// The checks that got this verdict, in order.
    fn checks(&self, verdict: &str) -> Vec<&str> {
        let rows = self.printed.lines().map(str::trim_start);
        let rows = rows.filter_map(|row| row.strip_prefix(verdict));
        rows.filter_map(|row| row.trim_start().split("  ").next())
            .collect()
    }

    #[track_caller]
    fn says(&self, phrases: &[&str]) -> &Self {
        for phrase in phrases {
            assert!(self.printed.contains(phrase), "{phrase}\n{}", self.printed);
        }
        self
    }

    /// Asserts that just these checks failed, and that the command's error names the first.
    #[track_caller]
    fn fails(&self, checks: &[&str]) -> &Self {
        assert_eq!(self.checks("FAILED"), checks, "\n{}", self.printed);
        let error = self.outcome.as_ref().err().map(ToString::to_string);
        let named = error.as_ref().and_then(|it| it.split(": ").next());
        assert_eq!(named, checks.first().copied());
        assert_eq!(self.printed.matches("To mend it: ").count(), checks.len());
        self
    }

    #[track_caller]
    fn passes(&self) -> &Self {
        self.fails(&[])
    }
}
