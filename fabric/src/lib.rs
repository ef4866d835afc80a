//! The libfabric provider `viaduct`: connected endpoints, over [`vipl::raw`].
//!
//! `sys` declares libfabric's types, so building needs neither its headers nor its library. `abi`
//! has all that libfabric calls, and turns pointers into values. Each other module is one kind of
//! object, or a part of one. An object keeps alive those that it needs, so they close in any order.

mod abi;
mod alarm;
mod cq;
mod domain;
mod endpoint;
mod eq;
mod error;
mod fabric;
mod info;
mod ledger;
mod link;
mod passive;
mod region;
mod shared;
mod sys;
mod wait;
mod work;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A panic becomes an error of its call, and later calls go on.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
