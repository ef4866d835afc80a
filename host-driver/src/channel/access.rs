//! Who may use a real card. The kernel says who is at the other end of a socket.

use std::ffi::{CStr, CString};
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::{io, ptr};

use rustix::net::sockopt;

/// Linux lets a process have this many supplementary groups.
const MAX_GROUPS: usize = 1 << 16;
/// Room for the record of a group, which lists its members.
const GROUP_RECORD_BYTES: usize = 4 << 20;

/// Admits root, one user, and the members of one group.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Access {
    pub user: u32,
    pub group: Option<Group>,
}

/// A group of users.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Group {
    pub name: String,
    pub id: u32,
}

impl Access {
    /// For this process's user.
    pub fn new(group: Option<Group>) -> Self {
        let user = rustix::process::geteuid().as_raw();
        Self { user, group }
    }

    pub(super) fn admits(&self, socket: BorrowedFd) -> io::Result<bool> {
        let peer = sockopt::socket_peercred(socket)?;
        Ok(match &self.group {
            _ if peer.uid.is_root() || peer.uid.as_raw() == self.user => true,
            Some(Group { id, .. }) => peer.gid.as_raw() == *id || groups_of(socket)?.contains(id),
            None => false,
        })
    }
}

impl Group {
    /// The group that has this name, or else this number.
    pub fn find(name: &str) -> Option<Self> {
        let named = CString::new(name).ok().and_then(|name| group_id(&name));
        let id = named.or(name.parse().ok())?;
        let name = name.into();
        Some(Self { name, id })
    }
}

fn group_id(name: &CStr) -> Option<u32> {
    let (mut record, mut found) = (MaybeUninit::uninit(), ptr::null_mut());
    let mut room = vec![0; GROUP_RECORD_BYTES];
    // SAFETY: every pointer is to memory of the size that the call expects or is told. It leaves
    // `found` null, or fills `record` and points `found` there.
    unsafe {
        let (record, text) = (record.as_mut_ptr(), room.as_mut_ptr());
        libc::getgrnam_r(name.as_ptr(), record, text, room.len(), &mut found);
        found.as_ref().map(|group| group.gr_gid)
    }
}

/// The supplementary groups that the peer had when it connected.
fn groups_of(socket: BorrowedFd) -> io::Result<Vec<u32>> {
    let mut groups = vec![0_u32; MAX_GROUPS];
    let mut bytes = size_of_val(&groups[..]) as libc::socklen_t;
    let (socket, room) = (socket.as_raw_fd(), groups.as_mut_ptr().cast());
    let (level, option) = (libc::SOL_SOCKET, libc::SO_PEERGROUPS);
    // SAFETY: the call writes at most `bytes` bytes to `room`, which has that many.
    if unsafe { libc::getsockopt(socket, level, option, room, &mut bytes) } != 0 {
        return Err(io::Error::last_os_error());
    }
    groups.truncate(bytes as usize / size_of::<u32>());
    Ok(groups)
}
