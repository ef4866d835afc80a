//! The findings, printed as they are made.

use std::fmt::Display;
use std::io::{self, Write};

use anyhow::{Context, Result, bail};
use viaduct_driver::vfio::{PciAddress, Problem};

use crate::report::one_line;

/// What is wrong, and what to do about it.
#[derive(Debug, thiserror::Error)]
#[error("{cause}; {mend}")]
pub struct Fault {
    cause: String,
    mend: String,
}

impl Fault {
    pub fn new(cause: impl Into<String>, mend: impl Into<String>) -> Self {
        let (cause, mend) = (cause.into(), mend.into());
        Self { cause, mend }
    }

    /// Takes one of Viaduct's messages apart, which give the mend after a semicolon.
    pub fn of_message(message: &str) -> Self {
        let (cause, mend) = message.split_once("; ").unwrap_or((message, "try again"));
        Self::new(cause, mend)
    }
}

impl From<Problem> for Fault {
    fn from(problem: Problem) -> Self {
        Self::new(problem.cause(), problem.mend())
    }
}

/// What a check found to be so, or why it failed.
pub type Finding = Result<String, Fault>;

pub struct Chart<'a> {
    out: &'a mut dyn Write,
    /// A failure to print must not stop a trial half way, so it is reported last.
    printed: io::Result<()>,
    first_failure: Option<(&'static str, Fault)>,
}

impl<'a> Chart<'a> {
    pub fn new(out: &'a mut dyn Write) -> Self {
        Self {
            out,
            printed: Ok(()),
            first_failure: None,
        }
    }

    pub fn begin(&mut self, card: PciAddress) {
        self.print(&card.to_string());
    }

    /// Returns whether the check has passed.
    pub fn record(&mut self, check: &'static str, finding: Finding) -> bool {
        let has_passed = finding.is_ok();
        match finding {
            Ok(fact) => self.pass(check, fact),
            Err(fault) => self.fail(check, fault),
        }
        has_passed
    }

    pub fn pass(&mut self, check: &str, fact: impl Display) {
        self.row("ok", check, fact);
    }

    pub fn fail(&mut self, check: &'static str, fault: Fault) {
        self.row("FAILED", check, &fault.cause);
        self.row("", "", format!("To mend it: {}", fault.mend));
        self.first_failure.get_or_insert((check, fault));
    }

    /// Tells of a fault that matters only once the card is shared.
    pub fn note(&mut self, check: &str, fault: &Fault) {
        self.row("note", check, &fault.cause);
        self.row("", "", format!("Before you share it: {}", fault.mend));
    }

    /// Fails if any check has.
    pub fn finish(self) -> Result<()> {
        match self.first_failure {
            Some((check, fault)) => bail!("{check}: {fault}"),
            None => self.printed.context("cannot print the findings"),
        }
    }

    fn row(&mut self, verdict: &str, check: &str, text: impl Display) {
        self.print(&format!("  {verdict:<7} {check:<20} {text}"));
    }

    fn print(&mut self, line: &str) {
        if self.printed.is_ok() {
            self.printed = writeln!(self.out, "{}", one_line(line));
        }
    }
}
