//! `viaduct run` and `viaduct sim`, and the C examples under them, as a user runs them.

mod attached;
mod examples;
mod options;
mod processes;
mod rules;
mod scratch;
