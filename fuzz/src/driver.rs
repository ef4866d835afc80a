//! Runs a fuzzer's cases, and says how to replay one that fails.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{env, thread};

use crate::{Rng, Tally};

const SECONDS: &str = "VIADUCT_FUZZ_SECONDS";
const CASE: &str = "VIADUCT_FUZZ_CASE";
/// No case takes a hundredth of this on an idle machine.
const HUNG: Duration = Duration::from_secs(300);
/// That of a process's main thread, on which the command reads its files.
const STACK_BYTES: usize = 8 << 20;

/// One test that feeds the product spoilt input.
#[derive(Clone, Copy)]
pub struct Fuzzer {
    /// The name of the test's function.
    pub name: &'static str,
    /// What selects its test program, such as `--lib`.
    pub target: &'static str,
    /// Every run has the cases whose seeds are 1 to this.
    pub cases: u64,
    /// So many tests make up one fuzzer, and share its time.
    pub parts: u32,
    /// What those cases must count, to show that their inputs get past the first checks.
    pub reaches: &'static [&'static str],
    /// Draws all its choices from the generator, and panics if the product misbehaves.
    pub case: fn(&mut Rng, &Tally),
}

#[derive(Clone, Copy)]
enum Plan {
    /// The fixed cases, and then fresh ones until this time has passed.
    Search(Duration),
    Replay(u64),
}

impl Fuzzer {
    /// Runs the fixed cases, and then fresh ones for `VIADUCT_FUZZ_SECONDS`; or only the one that
    /// `VIADUCT_FUZZ_CASE` names.
    pub fn run(self) {
        let time = Duration::from_secs(number_in(SECONDS).unwrap_or(0)) / self.parts;
        let plan = number_in(CASE).map_or(Plan::Search(time), Plan::Replay);
        if let Err(complaint) = self.follow(plan, HUNG) {
            panic!("{complaint}");
        }
    }

    fn follow(self, plan: Plan, patience: Duration) -> Result<(), String> {
        let (name, tally, start) = (self.name, Tally::default(), Instant::now());
        let time = match plan {
            Plan::Replay(seed) => return self.try_case(seed, &tally, patience),
            Plan::Search(time) => time,
        };
        (1..=self.cases).try_for_each(|seed| self.try_case(seed, &tally, patience))?;
        let missed = Vec::from_iter(self.reaches.iter().filter(|it| !tally.has(it)));
        if !missed.is_empty() {
            return Err(format!(
                "no input of {name} reached {missed:?}; it counted:\n{tally}"
            ));
        }
        let (first, mut fresh) = (fastrand::u64(1 << 32..1 << 48), 0);
        if !time.is_zero() {
            println!("{name}: fresh seeds count up from {first}");
        }
        while start.elapsed() < time {
            self.try_case(first + fresh, &tally, patience)?;
            fresh += 1;
        }
        let (cases, seconds) = (self.cases + fresh, start.elapsed().as_secs_f64());
        println!("{name}: {cases} cases passed in {seconds:.1} s\n{tally}");
        Ok(())
    }

    /// The case has a thread that is named after it, so even a stack overflow tells which it was.
    fn try_case(self, seed: u64, tally: &Tally, patience: Duration) -> Result<(), String> {
        let (tally, (passed, outcome)) = (tally.clone(), mpsc::channel());
        let thread = thread::Builder::new().name(format!("{CASE}={seed}"));
        let body = move || {
            (self.case)(&mut Rng::with_seed(seed), &tally);
            let _ = passed.send(());
        };
        (thread.stack_size(STACK_BYTES).spawn(body)).expect("a thread can start");
        let Self { name, target, .. } = self;
        outcome.recv_timeout(patience).map_err(|error| {
            let fate = match error {
                RecvTimeoutError::Timeout => "hangs",
                RecvTimeoutError::Disconnected => "fails",
            };
            format!(
                "case {seed} {fate}; replay it with: {CASE}={seed} cargo test --workspace {target} {name}"
            )
        })
    }
}

fn number_in(variable: &str) -> Option<u64> {
    let text = env::var_os(variable).filter(|text| !text.is_empty())?;
    let number = text.to_str().and_then(|text| text.trim().parse().ok());
    Some(number.unwrap_or_else(|| panic!("{variable} cannot be {text:?}; give a whole number")))
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIXED: Plan = Plan::Search(Duration::ZERO);

    fn fuzzer(case: fn(&mut Rng, &Tally)) -> Fuzzer {
        Fuzzer {
            name: "sample",
            target: "--lib",
            cases: 5,
            parts: 1,
            reaches: &["deep"],
            case,
        }
    }

    #[test]
    fn a_case_that_fails_is_named_with_the_command_that_replays_it() {
        let fuzzer = fuzzer(|random, _| assert_ne!(random.get_seed(), 3));
        let complaint = "case 3 fails; replay it with: \
                         VIADUCT_FUZZ_CASE=3 cargo test --workspace --lib sample";
        for plan in [FIXED, Plan::Replay(3)] {
            assert_eq!(fuzzer.follow(plan, HUNG).unwrap_err(), complaint);
        }
        assert_eq!(fuzzer.follow(Plan::Replay(4), HUNG), Ok(()));
    }

    #[test]
    fn so_is_one_that_hangs() {
        let fuzzer = fuzzer(|_, _| thread::sleep(HUNG));
        let complaint = fuzzer.follow(FIXED, Duration::ZERO).unwrap_err();
        assert!(complaint.starts_with("case 1 hangs; replay"), "{complaint}");
    }

    #[test]
    fn a_fuzzer_whose_inputs_all_bounce_off_fails() {
        let outcome = fuzzer(|_, tally| tally.add("deep", 0)).follow(FIXED, HUNG);
        assert!(outcome.unwrap_err().contains("reached [\"deep\"]"));
        let outcome = fuzzer(|_, tally| tally.count("deep")).follow(FIXED, HUNG);
        assert_eq!(outcome, Ok(()));
    }

    #[test]
    fn a_longer_run_goes_on_to_other_seeds() {
        let fuzzer = fuzzer(|random, tally| {
            assert!(random.get_seed() <= 5);
            tally.count("deep");
        });
        assert_eq!(fuzzer.follow(FIXED, HUNG), Ok(()));
        assert!(fuzzer.follow(Plan::Search(HUNG), HUNG).is_err());
    }
}
