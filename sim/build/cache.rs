//! Keeps compiled libraries by a hash of what went into them.
//!
//! Cargo runs the build script again for each profile, for clippy, and after any edit to the RTL
//! crate. Most of those runs find the same Verilog.

use crate::Result;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

const VARIABLE: &str = "VIADUCT_MODEL_CACHE";

/// A library is deleted once no build has used it for this long.
const LIFETIME: Duration = Duration::from_secs(3 * 24 * 60 * 60);

pub struct Cache {
    folder: PathBuf,
    out: PathBuf,
}

impl Cache {
    /// `out` is Cargo's `OUT_DIR`, which lies at `TARGET/PROFILE/build/CRATE/out`.
    pub fn open(out: &Path) -> Result<Self> {
        let in_target = || out.ancestors().nth(4).unwrap_or(out).join("model-cache");
        let chosen = std::env::var_os(VARIABLE).filter(|folder| !folder.is_empty());
        let folder = chosen.map_or_else(in_target, PathBuf::from);
        fs::create_dir_all(&folder).map_err(|error| {
            format!("cannot create {folder:?}: {error}; set {VARIABLE} to a folder you can write")
        })?;
        let out = out.to_owned();
        Ok(Self { folder, out })
    }

    /// Puts the static library `name` in `OUT_DIR`. If none was built from `inputs` yet, `build`
    /// gets an empty folder and returns the path of the library that it made there.
    pub fn fetch(
        &self,
        name: &str,
        inputs: impl Hash,
        build: impl FnOnce(&Path) -> Result<PathBuf>,
    ) -> Result<()> {
        let mut hasher = DefaultHasher::new();
        inputs.hash(&mut hasher);
        let entry = self.folder.join(format!("{name}-{:016x}", hasher.finish()));
        let lock = File::create(entry.with_extension("lock"))?;
        lock.lock()?;
        lock.set_modified(SystemTime::now())?;

        let library = entry.with_extension("a");
        if !library.exists() {
            let work = self.out.join(name);
            if work.exists() {
                fs::remove_dir_all(&work)?;
            }
            fs::create_dir(&work)?;
            // A build that is stopped must not leave half a library under the final name.
            let partial = entry.with_extension("partial");
            fs::copy(build(&work)?, &partial)?;
            fs::rename(partial, &library)?;
        }
        fs::copy(library, self.out.join(format!("lib{name}.a")))?;
        self.prune(name)
    }

    fn prune(&self, name: &str) -> Result<()> {
        for entry in fs::read_dir(&self.folder)?.flatten() {
            let file = entry.file_name().to_string_lossy().into_owned();
            let used = entry.metadata().and_then(|metadata| metadata.modified());
            let stale = used.is_ok_and(|used| used.elapsed().is_ok_and(|age| age > LIFETIME));
            if stale && file.starts_with(&format!("{name}-")) && file.ends_with(".lock") {
                // Another build may be pruning too, so a file that has gone is no error.
                let _ = fs::remove_file(entry.path().with_extension("a"));
                let _ = fs::remove_file(entry.path());
            }
        }
        Ok(())
    }
}
