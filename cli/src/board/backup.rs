//! The copy of a card's flash that is made before it is written.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};
use tempfile::NamedTempFile;

/// A place for a backup, known to be free and writable before the card is touched.
pub struct Backup {
    path: PathBuf,
    draft: NamedTempFile,
}

impl Backup {
    pub fn reserve(path: &Path) -> Result<Self> {
        if path.symlink_metadata().is_ok() {
            bail!(
                "{path:?} exists, and may be the only copy of a factory image; give --backup a new name"
            );
        }
        let draft = super::draft_of(path).map_err(|error| unwritable(path, &error))?;
        let path = path.to_owned();
        Ok(Self { path, draft })
    }

    /// Puts what the programmer read on the disk for good, if it is all of a flash of `bytes`.
    pub fn keep(mut self, dump: &Path, bytes: u32) -> Result<()> {
        let found = fs::metadata(dump).map_or(0, |dump| dump.len());
        if found != u64::from(bytes) {
            bail!(
                "the programmer read {found} of the flash's {bytes} bytes, so the flash was not \
                 written; check the probe's wiring, and try again"
            );
        }
        let path = self.path;
        let save = || {
            io::copy(&mut File::open(dump)?, &mut self.draft)?;
            self.draft.persist_noclobber(&path)?.sync_all()
        };
        save().map_err(|error| unwritable(&path, &error))
    }
}

fn unwritable(path: &Path, error: &io::Error) -> anyhow::Error {
    anyhow!(
        "cannot write the backup {path:?}: {}; give --backup another file",
        error.kind()
    )
}
