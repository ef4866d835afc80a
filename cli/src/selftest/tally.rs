//! The results so far, shown as they come.

use std::io::{self, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::cases::Plan;
use super::session::Event;

/// How a case went.
#[derive(Debug, Default)]
pub struct Outcome {
    /// None if it passed.
    pub complaints: Vec<String>,
    pub attempts: u32,
    /// By the wall clock.
    pub time: Duration,
}

pub struct Tally {
    pub plan: Arc<Plan>,
    /// Those of the plan's first cases.
    pub outcomes: Vec<Outcome>,
    /// When the current case began, and its attempts so far.
    current: Option<(Instant, u32)>,
    /// What follows the name of a case in the advice on how to replay it.
    replay: String,
    output: Box<dyn Write + Send>,
    /// It stands in for the lines of cases that pass.
    bar: Option<ProgressBar>,
}

impl Tally {
    /// One that prints to standard output, with a bar if that is a terminal.
    pub fn printing(plan: Plan, replay: String) -> Self {
        let style = ProgressStyle::with_template("[{bar:24}] {pos}/{len} {wide_msg}");
        let style = style.expect("the template is sound").progress_chars("=> ");
        let length = Some(plan.cases.len() as u64);
        let bar = ProgressBar::with_draw_target(length, ProgressDrawTarget::stdout());
        let bar = Some(bar.with_style(style)).filter(|bar| !bar.is_hidden());
        Self::new(plan, replay, Box::new(io::stdout()), bar)
    }

    pub fn new(
        plan: Plan,
        replay: String,
        output: Box<dyn Write + Send>,
        bar: Option<ProgressBar>,
    ) -> Self {
        Self {
            plan: Arc::new(plan),
            outcomes: Vec::new(),
            current: None,
            replay,
            output,
            bar,
        }
    }

    /// The index of the first case that has no outcome.
    pub fn next(&self) -> usize {
        self.outcomes.len()
    }

    pub fn is_in_case(&self) -> bool {
        self.current.is_some()
    }

    pub fn failures(&self) -> usize {
        let failed = |outcome: &&Outcome| !outcome.complaints.is_empty();
        self.outcomes.iter().filter(failed).count()
    }

    pub fn note(&mut self, event: Event) {
        match event {
            Event::Began(index) => {
                while self.next() < index {
                    self.end(vec![
                        "the other side gave it up when the two were parted".into(),
                    ]);
                }
                self.current.get_or_insert((Instant::now(), 0)).1 += 1;
                if let Some(bar) = &self.bar {
                    bar.set_message(self.plan.cases[index].name.clone());
                }
            }
            Event::Ended(complaints) => self.end(complaints),
        }
    }

    pub fn replay(&self, name: &str) -> String {
        format!("replay with `viaduct selftest {name} {}", self.replay)
    }

    fn end(&mut self, complaints: Vec<String>) {
        let (start, attempts) = self.current.take().unwrap_or((Instant::now(), 0));
        let name = &self.plan.cases[self.next()].name.clone();
        let total = self.plan.cases.len().to_string();
        let count = format!("[{:1$}/{total}]", self.next() + 1, total.len());
        match (&complaints[..], attempts) {
            ([], _) if self.bar.is_some() => {}
            ([], 1) => self.say(&format!("{count} ok     {name}")),
            ([], _) => self.say(&format!("{count} ok     {name} (attempt {attempts})")),
            _ => {
                self.say(&format!("{count} FAILED {name}"));
                for line in complaints.iter().chain([&self.replay(name)]) {
                    self.say(&format!("    {}", crate::report::one_line(line)));
                }
            }
        }
        self.bar.iter().for_each(|bar| bar.inc(1));
        self.outcomes.push(Outcome {
            complaints,
            attempts,
            time: start.elapsed(),
        });
    }

    /// Prints a line. If nobody reads it, the exit code and the XML still count.
    pub fn say(&mut self, line: &str) {
        let mut print = || drop(writeln!(self.output, "{line}"));
        match &self.bar {
            Some(bar) => bar.suspend(print),
            None => print(),
        }
    }

    /// Prints the totals, and then `remark`.
    pub fn close(&mut self, remark: &str) {
        self.bar.take().inspect(|bar| bar.finish_and_clear());
        let (failed, left) = (self.failures(), self.plan.cases.len() - self.next());
        let mut line = format!("{} passed, {failed} failed", self.next() - failed);
        if left > 0 {
            line += &format!(", {left} not run");
        }
        let repeated = self.outcomes.iter().filter(|outcome| outcome.attempts > 1);
        if let count @ 1.. = repeated.count() {
            line += &format!("; {count} took more than one attempt");
        }
        self.say(&(line + remark));
    }
}
