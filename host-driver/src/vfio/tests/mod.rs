//! The back end on made-up machines and a fake function. The guest's tests give it a real kernel.

mod card;
mod fake;
mod fuzz;
mod host;
mod recovery;
mod serving;
mod socket;

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::thread;

use rustix::process::{Gid, Uid, geteuid};
use tempfile::TempDir;

use super::tree::Tree;
use super::*;

const NOBODY: u32 = 65534;

fn address() -> PciAddress {
    Tree::CARD.parse().unwrap()
}

/// A folder that any user may enter.
fn scratch() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::set_permissions(&folder, Permissions::from_mode(0o755)).unwrap();
    folder
}

#[track_caller]
fn assert_says(message: impl ToString, parts: &[&str]) {
    let message = message.to_string();
    for part in parts {
        assert!(message.contains(part), "{message:?} lacks {part:?}");
    }
}

/// Runs `body` without root's powers. Under root, that is as nobody, with one supplementary group.
fn unprivileged<T: Send>(body: impl FnOnce() -> T + Send) -> T {
    let run = || {
        if geteuid().is_root() {
            let (user, group) = (Uid::from_raw(NOBODY), Gid::from_raw(NOBODY));
            rustix::thread::set_thread_groups(&[Gid::from_raw(NOBODY - 1)]).unwrap();
            rustix::thread::set_thread_res_gid(group, group, group).unwrap();
            rustix::thread::set_thread_res_uid(user, user, user).unwrap();
        }
        body()
    };
    thread::scope(|scope| scope.spawn(run).join().unwrap())
}
