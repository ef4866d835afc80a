//! Where the programs find the libfabric provider.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

/// The folders in which libfabric looks for providers, with colons between them.
pub const VARIABLE: &str = "FI_PROVIDER_PATH";

/// The provider as `make install` names it, and as cargo does.
const FILES: [&str; 2] = ["libviaduct-fi.so", "libviaduct_fi.so"];

/// The value of [`VARIABLE`] that leads to the provider: the user's folders, and then ours.
pub fn search_path() -> Result<OsString> {
    let mut path = env::var_os(VARIABLE).unwrap_or_default();
    // A leading @ only tells libfabric how to choose among providers of one name.
    let folders = path.as_bytes().strip_prefix(b"@");
    let folders = folders.unwrap_or(path.as_bytes());
    let mut theirs = env::split_paths(OsStr::from_bytes(folders));
    if theirs.any(|folder| folder != Path::new("") && has_provider(&folder)) {
        return Ok(path);
    }
    let Some(ours) = own_folder() else {
        bail!(
            "the libfabric provider is missing; run `make install`, or name the folder of {} in \
             {VARIABLE}",
            FILES[0]
        );
    };
    if ours.as_os_str().as_bytes().contains(&b':') {
        bail!("libfabric cannot search {ours:?}; install Viaduct in a path that has no colon");
    }
    if !folders.is_empty() {
        path.push(":");
    }
    path.push(ours);
    Ok(path)
}

/// Where the provider of this command is, be it installed or in a build tree.
fn own_folder() -> Option<PathBuf> {
    let command = env::current_exe().ok()?;
    let beside = command.parent()?;
    // Every build renews the file in `deps`, but only some copy it to the folder above.
    let folders = [beside.parent()?.join("lib/libfabric"), beside.join("deps")];
    folders.into_iter().find(|folder| has_provider(folder))
}

fn has_provider(folder: &Path) -> bool {
    FILES.iter().any(|file| folder.join(file).is_file())
}
