//! Where the programs find the libfabric provider.

use std::env;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

/// The folders in which libfabric looks for providers, with colons between them.
pub const VARIABLE: &str = "FI_PROVIDER_PATH";

/// The provider as `make install` names it, and as cargo does.
const FILES: [&str; 2] = ["libviaduct-fi.so", "libviaduct_fi.so"];

/// Where the usual systems keep libraries, in the order in which they search them.
const LIBRARIES: [&str; 6] = [
    "/usr/local/lib",
    "/usr/local/lib64",
    "/usr/lib/x86_64-linux-gnu",
    "/usr/lib/aarch64-linux-gnu",
    "/usr/lib64",
    "/usr/lib",
];

/// The value of [`VARIABLE`] that leads to the provider: the user's folders and then ours, or else
/// ours and then libfabric's usual ones.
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
            "the libfabric provider is missing; run `make install` or install the Debian package \
             (`cargo install` gives only the command), or name the folder of {} in {VARIABLE}",
            FILES[0]
        );
    };
    if ours.as_os_str().as_bytes().contains(&b':') {
        bail!("libfabric cannot search {ours:?}; install Viaduct in a path that has no colon");
    }
    if folders.is_empty() {
        path.push(&ours);
        for folder in usual_folders().filter(|folder| *folder != ours) {
            path.push(":");
            path.push(folder);
        }
    } else {
        path.push(":");
        path.push(ours);
    }
    Ok(path)
}

/// The folders with providers that libfabric searches only while [`VARIABLE`] names none: those of
/// libraries, and the one beside libfabric itself.
fn usual_folders() -> impl Iterator<Item = PathBuf> {
    let users = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let mut folders = Vec::from_iter(env::split_paths(&users).chain(LIBRARIES.map(PathBuf::from)));
    let home = folders.iter().find(|it| it.join("libfabric.so.1").exists());
    folders.extend(home.map(|home| home.join("libfabric")));
    folders.into_iter().filter(|folder| {
        let mut files = fs::read_dir(folder).into_iter().flatten().flatten();
        files.any(|file| file.file_name().as_bytes().ends_with(b"-fi.so"))
    })
}

/// Where the provider of this command is, be it installed or in a build tree.
fn own_folder() -> Option<PathBuf> {
    let command = env::current_exe().ok()?;
    let beside = command.parent()?;
    let libraries = beside.parent()?.join("lib");
    let folders = [
        // The Debian package has its libraries in the folder of their architecture.
        libraries.join(format!("{}-linux-gnu/libfabric", env::consts::ARCH)),
        libraries.join("libfabric"),
        // Every build renews the file in `deps`, but only some copy it to the folder above.
        beside.join("deps"),
    ];
    folders.into_iter().find(|folder| has_provider(folder))
}

fn has_provider(folder: &Path) -> bool {
    FILES.iter().any(|file| folder.join(file).is_file())
}
