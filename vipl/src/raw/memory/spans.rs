//! Finds a region that holds a range, in logarithmic time, however the regions overlap.

use std::cmp::Reverse;
use std::collections::BTreeSet;

/// The bytes of a region. A span sorts ahead of all others that it covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Span {
    pub start: u64,
    pub end: Reverse<u64>,
    pub handle: u32,
}

#[derive(Debug, Default)]
pub(super) struct Spans {
    all: BTreeSet<Span>,
    /// Those that no earlier one covers. Their starts and their ends both rise.
    outer: BTreeSet<Span>,
}

impl Spans {
    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// Of the spans that hold these bytes, one that reaches furthest.
    pub fn find(&self, start: u64, end: u64) -> Option<Span> {
        let last_with_this_start = Span {
            start,
            end: Reverse(0),
            handle: u32::MAX,
        };
        let nearest = self.outer.range(..=last_with_this_start).next_back();
        nearest.filter(|span| span.end.0 >= end).copied()
    }

    pub fn insert(&mut self, span: Span) {
        self.all.insert(span);
        if self.reach_before(span) >= span.end.0 {
            return;
        }
        let is_covered = |later: &&Span| later.end.0 <= span.end.0;
        while let Some(&covered) = self.outer.range(span..).next().filter(is_covered) {
            self.outer.remove(&covered);
        }
        self.outer.insert(span);
    }

    /// The time that this takes grows with the number of spans that `span` alone covered.
    pub fn remove(&mut self, span: Span) {
        self.all.remove(&span);
        if !self.outer.remove(&span) {
            return;
        }
        let next = self.outer.range(span..).next().copied();
        let mut reach = self.reach_before(span);
        for inner in self.all.range(span..) {
            if Some(*inner) == next || reach == span.end.0 {
                break;
            } else if inner.end.0 > reach {
                reach = inner.end.0;
                self.outer.insert(*inner);
            }
        }
    }

    /// The furthest end of the spans that sort ahead of this one.
    fn reach_before(&self, span: Span) -> u64 {
        let earlier = self.outer.range(..span).next_back();
        earlier.map_or(0, |earlier| earlier.end.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_finds_what_a_search_of_every_span_does() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut spans, mut list) = (Spans::default(), Vec::new());
        for handle in 0..4000 {
            if random.usize(..24) < list.len() {
                spans.remove(list.swap_remove(random.usize(..list.len())));
            } else {
                let start = random.u64(..20);
                let end = Reverse(start + random.u64(1..8));
                list.push(Span { start, end, handle });
                spans.insert(Span { start, end, handle });
            }
            for (start, end) in (0..28).flat_map(|at| (1..8).map(move |more| (at, at + more))) {
                let holds = |span: &Span| span.start <= start && end <= span.end.0;
                let ends = list.iter().filter(|it| holds(it)).map(|it| it.end.0);
                let found = spans.find(start, end);
                assert_eq!(found.map(|span| span.end.0), ends.max());
                assert!(found.is_none_or(|span| holds(&span) && list.contains(&span)));
            }
        }
    }
}
