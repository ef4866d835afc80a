//! The waits that RNR NAKs ask for, as alarms.

use viaduct_abi::registers::identity;
use viaduct_abi::wire::{not_ready_wait_us, syndrome};

use crate::bundles::tuning;
use crate::prelude::*;
use crate::send::items::Wait;

const CYCLES_PER_US: u32 = (1000 / identity::CYCLE_NS) as u32;
const LONGEST: u32 = 3;

/// For each timer code, the shortest alarm that is long enough, or enough of the longest.
#[derive(Default)]
pub struct Waits;

impl Mapping for Waits {
    type Key = Bits<5>;
    type Value = Wait;

    fn entries() -> impl Iterator<Item = (Bits<5>, Wait)> {
        let alarm_cycles = |length: u32| tuning::SHORTEST_ALARM_CYCLES << (2 * length);
        (0..=syndrome::TIMER_MASK).map(move |code| {
            let cycles = not_ready_wait_us(code) * CYCLES_PER_US;
            let length = (0..LONGEST).find(|length| alarm_cycles(*length) >= cycles);
            let length = length.unwrap_or(LONGEST);
            let wait = Wait {
                length: length.to_bits(),
                repeats: (cycles.div_ceil(alarm_cycles(length)) - 1).to_bits(),
            };
            (code.to_bits(), wait)
        })
    }
}
