//! The socket of a real card's agent, as a file.

use std::fs::{self, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use super::PciAddress;
use crate::channel::{Listener, is_served};
use crate::runtime::OpenError;

/// Where agents have their sockets, unless they are told otherwise.
pub const RUN_FOLDER: &str = "/run/viaduct";

/// The usual socket of a card's agent.
pub fn socket_of(card: PciAddress) -> PathBuf {
    Path::new(RUN_FOLDER).join(card.to_string())
}

/// The one socket in `folder` that an agent serves.
pub(crate) fn only_socket(folder: &Path) -> Result<PathBuf, OpenError> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let paths = entries.map(|entry| entry.path());
    // An attempt to open one that cannot be tried says why.
    let mut live: Vec<_> = paths.filter(|it| is_served(it).unwrap_or(true)).collect();
    live.sort();
    match live.len() {
        0 | 1 => live.pop().ok_or(OpenError::NoCard),
        _ => Err(OpenError::Several(live)),
    }
}

/// Why an agent cannot have its socket.
#[derive(Debug, thiserror::Error)]
pub enum SocketError {
    #[error("another agent or program serves {0:?}; stop it, or give --socket another path")]
    Served(PathBuf),
    #[error("{0:?} exists and is no socket; give --socket another path")]
    Taken(PathBuf),
    #[error("cannot make the socket {0:?} ({1}); give --socket a path that this user may write")]
    Unmade(PathBuf, io::Error),
}

/// A socket that anyone may connect to, as the agent asks the kernel who did. Dropping it removes
/// its file.
#[derive(Debug)]
pub struct Socket {
    pub(super) listener: Listener,
    path: PathBuf,
    /// Tells the file from one that has taken its place.
    file: Metadata,
}

impl Socket {
    /// Makes the socket and its folder. It replaces only a socket that nothing serves.
    pub fn bind(path: &Path) -> Result<Self, SocketError> {
        let unmade = |error| SocketError::Unmade(path.into(), error);
        match fs::symlink_metadata(path) {
            Ok(old) if !old.file_type().is_socket() => return Err(SocketError::Taken(path.into())),
            Ok(_) if is_served(path).map_err(unmade)? => {
                return Err(SocketError::Served(path.into()));
            }
            Ok(_) => fs::remove_file(path).map_err(unmade)?,
            Err(_) => make_folders_for(path).map_err(unmade)?,
        }
        let socket = Self {
            listener: Listener::bind(path).map_err(unmade)?,
            path: path.into(),
            file: fs::symlink_metadata(path).map_err(unmade)?,
        };
        fs::set_permissions(path, Permissions::from_mode(0o666)).map_err(unmade)?;
        Ok(socket)
    }
}

/// Makes the missing folders above `path`, so that anyone may enter them whatever the umask.
pub(super) fn make_folders_for(path: &Path) -> io::Result<()> {
    let is_missing = |folder: &&Path| !folder.as_os_str().is_empty() && !folder.exists();
    if let Some(folder) = path.parent().filter(is_missing) {
        make_folders_for(folder)?;
        // Another card's agent may be starting too.
        fs::create_dir_all(folder)?;
        fs::set_permissions(folder, Permissions::from_mode(0o755))?;
    }
    Ok(())
}

impl Drop for Socket {
    fn drop(&mut self) {
        let identity = |file: &Metadata| (file.dev(), file.ino());
        if fs::symlink_metadata(&self.path).is_ok_and(|it| identity(&it) == identity(&self.file)) {
            // One that stays is stale, and the next agent replaces it.
            let _ = fs::remove_file(&self.path);
        }
    }
}
