//! Where a command puts text for which the user may name a file.

use std::fs;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use viaduct_driver::durable;

use super::emit;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Destination<'a> {
    Output,
    Errors,
    /// It is replaced atomically.
    File(&'a Path),
}

impl<'a> Destination<'a> {
    /// A name such as `/dev/stdout` may lead to a log, which must not be replaced.
    pub fn new(file: Option<&'a Path>) -> Self {
        match file.filter(|file| *file != Path::new("-")) {
            Some(file) if is_open_as(file, io::stdout()) => Self::Output,
            Some(file) if is_open_as(file, io::stderr()) => Self::Errors,
            Some(file) => Self::File(file),
            None => Self::Output,
        }
    }

    /// Says whether anything may still read more.
    pub fn put(self, text: &str) -> Result<bool> {
        let written = match self {
            Self::Output => return emit(text),
            Self::Errors => {
                (io::stderr().write_all(text.as_bytes())).context("cannot write to standard error")
            }
            Self::File(file) => durable::replace(file, text).map_err(|error| {
                anyhow!(
                    "cannot write {file:?} ({error}); name a file in a folder that you may write to"
                )
            }),
        };
        written.map(|()| true)
    }
}

fn is_open_as(file: &Path, stream: impl AsFd) -> bool {
    let identity = |file: fs::Metadata| (file.dev(), file.ino());
    let open = stream.as_fd().try_clone_to_owned();
    let open = open.and_then(|it| fs::File::from(it).metadata());
    open.is_ok_and(|open| fs::metadata(file).is_ok_and(|it| identity(it) == identity(open)))
}
