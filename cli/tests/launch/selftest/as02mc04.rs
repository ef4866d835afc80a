//! The self-test on the AS02MC04: through the gearbox and XGMII, with unrelated clocks.

use super::{list, passed, selftest};
use crate::scratch::Scratch;

const FAULTS: &str = "--loss 2% --corrupt 2% --duplicate 2% --reorder 2%";

/// Has every one of `cases` pass, and returns the output.
fn passes(cases: &str, conditions: &str) -> String {
    let arguments = format!("--board as02mc04 {cases} {conditions}");
    let output = selftest(&Scratch::new(), &arguments).succeeds();
    assert_eq!(passed(&output), list(cases));
    output
}

#[test]
fn the_quick_cases_pass_at_their_first_attempt() {
    let output = passes("--quick", "");
    assert!(!output.contains("attempt"), "{output}");
}

#[test]
fn the_quick_cases_hold_with_hostile_hosts_on_a_faulty_link() {
    passes("--quick", &format!("--hostile {FAULTS}"));
}

#[test]
#[ignore = "at 10 Gb/s, each byte takes ten times as many cycles"]
fn every_case_passes_at_its_first_attempt() {
    let output = passes("", "");
    assert!(!output.contains("attempt"), "{output}");
}
