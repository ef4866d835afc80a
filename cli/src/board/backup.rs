//! The copy of a card's flash that is made before it is written.

use std::fs::File;
use std::io::{self, Write};
use std::path::{self, Path, PathBuf};

use anyhow::{Result, anyhow, bail};
use tempfile::NamedTempFile;

/// A place for a backup, known to be free and writable before the card is touched.
pub struct Backup {
    path: PathBuf,
    draft: NamedTempFile,
}

impl Backup {
    pub fn reserve(path: &Path) -> Result<Self> {
        if path.is_dir() || path.to_string_lossy().ends_with('/') {
            bail!("{path:?} names a directory; give --backup a file, such as factory.bin");
        }
        if path.symlink_metadata().is_ok() {
            bail!(
                "{path:?} exists, and may be the only copy of a factory image; give --backup a new name"
            );
        }
        let draft = super::draft_of(path).map_err(|error| unwritable(path, &error))?;
        let path = path.to_owned();
        Ok(Self { path, draft })
    }

    /// Puts a flash of `bytes` on the disk for good. JTAG has no checksum, so `read` must give
    /// all of it twice, and the same both times.
    pub fn make(mut self, bytes: u32, read: impl Fn() -> Result<Vec<u8>>) -> Result<()> {
        let mend = "so the flash was not written; check the probe's wiring, and try again";
        let content = read()?;
        let found = content.len();
        if found != bytes as usize {
            bail!("the programmer read {found} of the flash's {bytes} bytes, {mend}");
        }
        if read()? != content {
            bail!("two readings of the flash differ, {mend}");
        }
        let path = self.path;
        let save = || {
            self.draft.write_all(&content)?;
            self.draft.persist_noclobber(&path)?.sync_all()?;
            File::open(path::absolute(&path)?.with_file_name(""))?.sync_all()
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
