//! Checks the places of the recordings, before any of them is overwritten.

use super::unwritable;
use crate::{Config, Error};
use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// Refuses two recordings in one file, and waves in anything but a regular file.
pub(super) fn check(config: &Config) -> Result<(), Error> {
    let refuse = |path, reason: &str| Err(unwritable(path, &io::Error::other(reason)));
    // Verilator deletes whatever has that name, and makes a file in its place.
    if let Some(path) = config.trace.as_deref().filter(|it| is_special(it)) {
        return refuse(path, "waves need a regular file");
    }
    let paths = [&config.pcap, &config.trace, &config.log];
    let paths: Vec<_> = paths.into_iter().flatten().collect();
    for (index, path) in paths.iter().enumerate() {
        if !is_special(path) && paths[..index].iter().any(|it| is_same_file(it, path)) {
            return refuse(path, "another recording goes there too");
        }
        // Opening a pipe would wait for its reader, and closing it would end that.
        if !is_special(path) || path.is_dir() {
            let mut options = fs::File::options();
            let opened = options.append(true).create(true).open(path);
            opened.map_err(|error| unwritable(path, &error))?;
        }
    }
    Ok(())
}

/// The file that Verilator is to replace: the end of any symbolic links. It must exist.
pub(super) fn of_waves(path: &Path) -> Result<PathBuf, Error> {
    fs::canonicalize(path).map_err(|error| unwritable(path, &error))
}

fn is_special(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|it| !it.is_file())
}

/// The first must exist.
fn is_same_file(first: &Path, second: &Path) -> bool {
    let identity = |path| fs::metadata(path).map(|it| (it.dev(), it.ino())).ok();
    identity(first) == identity(second)
}
