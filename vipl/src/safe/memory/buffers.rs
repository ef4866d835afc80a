//! The buffers of one piece of work.

use std::ops::{Deref, DerefMut};
use std::{fmt, mem, slice};

use crate::safe::Buffer;

/// The buffers of one piece of work, in the order in which they are gathered or scattered.
///
/// It is made from a [`Buffer`], an array of them or a `Vec`, and derefs to a slice. A list of one
/// needs no allocation, and a completion's list can be posted again as it is.
#[derive(Default)]
pub struct Buffers(List);

enum List {
    One(Buffer),
    Any(Vec<Buffer>),
}

impl Default for List {
    fn default() -> Self {
        Self::Any(Vec::new())
    }
}

impl Buffers {
    /// Takes the last buffer out.
    #[inline]
    pub fn pop(&mut self) -> Option<Buffer> {
        if let List::Any(buffers) = &mut self.0 {
            return buffers.pop();
        }
        match mem::take(&mut self.0) {
            List::One(buffer) => Some(buffer),
            List::Any(_) => None,
        }
    }
}

impl From<Buffer> for Buffers {
    #[inline]
    fn from(buffer: Buffer) -> Self {
        Self(List::One(buffer))
    }
}

impl From<Vec<Buffer>> for Buffers {
    #[inline]
    fn from(buffers: Vec<Buffer>) -> Self {
        Self(List::Any(buffers))
    }
}

impl<const N: usize> From<[Buffer; N]> for Buffers {
    #[inline]
    fn from(buffers: [Buffer; N]) -> Self {
        let mut buffers = buffers.into_iter();
        match buffers.next() {
            Some(only) if N == 1 => only.into(),
            first => Vec::from_iter(first.into_iter().chain(buffers)).into(),
        }
    }
}

impl From<Buffers> for Vec<Buffer> {
    fn from(buffers: Buffers) -> Self {
        match buffers.0 {
            List::One(buffer) => vec![buffer],
            List::Any(buffers) => buffers,
        }
    }
}

impl Deref for Buffers {
    type Target = [Buffer];

    #[inline]
    fn deref(&self) -> &[Buffer] {
        match &self.0 {
            List::One(buffer) => slice::from_ref(buffer),
            List::Any(buffers) => buffers,
        }
    }
}

impl DerefMut for Buffers {
    #[inline]
    fn deref_mut(&mut self) -> &mut [Buffer] {
        match &mut self.0 {
            List::One(buffer) => slice::from_mut(buffer),
            List::Any(buffers) => buffers,
        }
    }
}

impl fmt::Debug for Buffers {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self[..].fmt(formatter)
    }
}
