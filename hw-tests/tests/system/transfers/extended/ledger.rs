//! The history of a counter to which many VIs add random numbers.

use std::collections::HashMap;

/// The most doubtful additions that are looked for between two certain ones.
const LONGEST_GAP: usize = 4;

#[derive(Default)]
pub struct Ledger {
    /// What was added to each former value that came back.
    certain: HashMap<u64, u64>,
    /// Additions that a disconnect cut short, which may have been carried out once.
    doubtful: Vec<u64>,
}

impl Ledger {
    pub fn record(&mut self, former: u64, addend: u64) {
        let other = self.certain.insert(former, addend);
        assert_eq!(other, None, "two atomics saw {former:#x}");
    }

    pub fn doubt(&mut self, addend: u64) {
        self.doubtful.push(addend);
    }

    /// The additions must form one chain from `first` to `last`, which has every certain one.
    pub fn audit(mut self, first: u64, last: u64) {
        let mut value = first;
        while value != last {
            value = match self.certain.remove(&value) {
                Some(addend) => value.wrapping_add(addend),
                None => (1..=LONGEST_GAP)
                    .find_map(|steps| self.bridge(value, last, steps, 0))
                    .unwrap_or_else(|| panic!("no atomic explains what followed {value:#x}")),
            };
        }
        assert_eq!(self.certain, HashMap::new(), "these left no trace");
    }

    /// Uses up so many doubtful additions, from index `from` on, if they lead to a known value.
    fn bridge(&mut self, value: u64, last: u64, steps: usize, from: usize) -> Option<u64> {
        if steps == 0 {
            return (value == last || self.certain.contains_key(&value)).then_some(value);
        }
        (from..self.doubtful.len()).find_map(|index| {
            let next = value.wrapping_add(self.doubtful[index]);
            let end = self.bridge(next, last, steps - 1, index + 1)?;
            self.doubtful.remove(index);
            Some(end)
        })
    }
}
