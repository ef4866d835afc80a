//! The entries of a completion queue, in order, wherever they lie.

use viaduct_abi::ViNumber;
use viaduct_abi::queues::{CompletionEntry, kind};

use super::feed::Feed;
use super::inboxes::Pooled;
use super::unread::Unread;
use crate::error::{Error, Result};
use crate::raw::{Completion, Queue, ViId};

pub(super) struct Entries {
    /// Entries that are older than any in a ring. Those of flushed descriptors go here, so a flush
    /// cannot overflow the queue.
    pub unread: Unread,
    pub feed: Feed,
    /// It is there while VIs with a pool feed the queue.
    pub pooled: Option<Pooled>,
    /// Entries have been lost, and the application has not been told yet.
    pub overflowed: bool,
    /// The queue has a file descriptor, and that is readable.
    pub signalled: bool,
    pub destroyed: bool,
}

impl Entries {
    pub fn new(feed: Feed) -> Self {
        Self {
            unread: Unread::default(),
            feed,
            pooled: None,
            overflowed: false,
            signalled: false,
            destroyed: false,
        }
    }

    #[inline]
    pub fn take(&mut self) -> Result<Option<Completion>> {
        let is_empty = self.unread.is_empty();
        if self.feed.successor.is_some() || is_empty && self.pooled.is_some() {
            self.gather();
        } else if is_empty {
            let next = self.feed.ring.take(&mut self.overflowed).map(completion_of);
            if !self.overflowed {
                return Ok(next);
            }
            next.inspect(|next| self.unread.push(*next));
        }
        match std::mem::take(&mut self.overflowed) {
            true => Err(Error::CqOverflow),
            false => Ok(self.unread.pop()),
        }
    }

    /// Empties the rings into `unread`.
    pub fn gather(&mut self) -> &mut Unread {
        let keep = |entry| self.unread.push(completion_of(entry));
        self.feed.drain(&mut self.overflowed, keep);
        if let Some(pooled) = &mut self.pooled {
            pooled.sort(&mut self.unread, &mut self.overflowed);
        }
        &mut self.unread
    }
}

#[inline]
fn completion_of(entry: CompletionEntry) -> Completion {
    Completion {
        vi: ViId(ViNumber(entry.vi)),
        queue: match entry.kind {
            kind::RECEIVE => Queue::Receive,
            _ => Queue::Send,
        },
    }
}
