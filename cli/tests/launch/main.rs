//! `viaduct run`, `mpirun` and `sim`, and the examples under them, as a user runs them.

mod adapters;
mod attached;
mod examples;
mod hardware;
mod inspect;
mod mpi;
mod network;
mod options;
mod outside;
mod processes;
mod recordings;
mod rules;
mod rust;
mod scratch;
mod selftest;
mod shared;
mod threads;
mod vfio_user;
