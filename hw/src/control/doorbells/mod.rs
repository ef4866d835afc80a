//! The doorbell pages, which processes write: `pages` serves the rings of VIs, and `pools` the rest.
//!
//! Both give the card's own numbers, and none from beyond the window of the function that rang.

pub(super) mod pages;
pub(super) mod pools;
