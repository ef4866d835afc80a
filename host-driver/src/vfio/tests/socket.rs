//! Making an agent's socket, and finding it.

use std::path::Path;

use rustix::fs::{CWD, FileType, Mode, mknodat};

use super::*;
use crate::channel::is_served;
use crate::runtime::OpenError;

/// What an agent that was killed leaves.
fn leave_stale(path: &Path) {
    mknodat(CWD, path, FileType::Socket, Mode::RWXU, 0).unwrap();
}

#[test]
fn a_stale_socket_is_replaced_and_a_live_one_is_not() {
    let folder = scratch();
    let path = folder.path().join("card");
    leave_stale(&path);
    let socket = Socket::bind(&path).unwrap();
    assert_says(Socket::bind(&path).unwrap_err(), &["another agent"]);
    assert!(is_served(&path).unwrap());
    drop(socket);
    assert!(!path.exists());
}

#[test]
fn no_other_file_is_replaced_or_removed() {
    let folder = scratch();
    let path = folder.path().join("new/folder/card");
    let socket = Socket::bind(&path).unwrap();
    fs::remove_file(&path).unwrap();
    fs::write(&path, "notes").unwrap();
    drop(socket);
    assert_says(Socket::bind(&path).unwrap_err(), &["is no socket"]);
    let below = Socket::bind(&path.join("card")).unwrap_err();
    assert_says(below, &["cannot make the socket", "--socket"]);
    assert_eq!(fs::read_to_string(&path).unwrap(), "notes");
}

#[test]
fn a_program_that_names_no_card_gets_the_only_one_that_is_served() {
    let folder = scratch();
    let (path, only) = (
        |name| folder.path().join(name),
        || only_socket(folder.path()),
    );
    assert!(matches!(only_socket(&path("none")), Err(OpenError::NoCard)));
    leave_stale(&path("a"));
    fs::write(path("b"), "").unwrap();
    assert!(matches!(only(), Err(OpenError::NoCard)));
    let _first = Socket::bind(&path("c")).unwrap();
    assert_eq!(only().unwrap(), path("c"));
    let _second = Socket::bind(&path("d")).unwrap();
    assert_says(only().unwrap_err(), &["set VIADUCT_NIC", "/c\"", "/d\""]);
}
