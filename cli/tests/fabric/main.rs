//! The libfabric provider, as libfabric's own tools and a C program see it.

mod api;
#[allow(dead_code)]
#[path = "../launch/scratch.rs"]
mod scratch;
mod stock;

use std::ffi::OsStr;
use std::process::Command;

use scratch::{Job, Scratch, VIADUCT};

/// A place where libfabric finds the provider, under the name that it is installed with.
fn scratch() -> Scratch {
    let (scratch, test) = (Scratch::new(), std::env::current_exe().unwrap());
    std::fs::create_dir(scratch.path("providers")).unwrap();
    let library = test.with_file_name("libviaduct_fi.so");
    assert!(library.exists());
    std::os::unix::fs::symlink(library, scratch.path("providers/libviaduct-fi.so")).unwrap();
    scratch
}

fn command(scratch: &Scratch, nic: impl AsRef<OsStr>, program: impl AsRef<OsStr>) -> Command {
    let mut command = scratch.command(program);
    command.env("FI_PROVIDER_PATH", scratch.path("providers"));
    command.env("VIADUCT_NIC", nic);
    command
}

fn counters<const N: usize>(scratch: &Scratch, nic: &OsStr, names: [&str; N]) -> [u64; N] {
    let page = Job::start(command(scratch, nic, VIADUCT).args(["stats", "--json"])).succeeds();
    let page: serde_json::Value = serde_json::from_str(&page).unwrap();
    names.map(|name| page["counters"][name].as_u64().unwrap())
}

/// The bytes that a card has sent, and those that it has received.
fn traffic(scratch: &Scratch, nic: &OsStr) -> [u64; 2] {
    counters(scratch, nic, ["tx_bytes", "rx_bytes"])
}
