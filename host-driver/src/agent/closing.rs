//! Taking everything from a client: first its connections, then what the card can reach, and only
//! then its memory and its numbers.

use super::client::Client;
use super::commands::Command;
use super::{Agent, Caller, Then};
use crate::{Device, Page};

impl<D: Device> Agent<D> {
    pub(super) fn close(&mut self, page: Page, caller: Option<Caller>) {
        self.end_connections_of(page);
        let client = self.client(page);
        client.closing += 1;
        client.closers.push(caller);
        self.go_on_closing(page);
    }

    /// Does nothing unless the client is closing, and its last VI has stopped.
    pub(super) fn go_on_closing(&mut self, page: Page) {
        let client = self.client(page);
        if client.closers.is_empty() || client.connections > 0 {
            return;
        }
        let closers = std::mem::take(&mut client.closers);
        for handle in std::mem::take(&mut client.regions).into_keys() {
            self.handles.slots.give_back(handle.index());
            self.submit(Command::ClearRegion(handle.index()), Then::Nothing);
        }
        let pools = Vec::from_iter(self.client(page).pools.keys().copied());
        for pool in pools {
            self.submit(Command::StopPool(pool.0), Then::Nothing);
        }
        for caller in closers {
            self.submit(Command::FENCE, Then::Reclaim(page, caller));
        }
    }

    /// Frees what a client held, now that the card has let go of it.
    pub(super) fn reclaim(&mut self, page: Page) {
        let client = self.client(page);
        let emptied = Client {
            gone: client.gone,
            closing: client.closing - 1,
            unanswered: client.unanswered,
            ..Client::default()
        };
        let finished = emptied.gone && emptied.closing == 0;
        let held = std::mem::replace(client, emptied);
        if held.loopback.is_some() {
            self.set_loopback(None);
        }
        held.vis.keys().for_each(|vi| self.free_vi(*vi));
        held.cqs.keys().for_each(|cq| self.cqs.give_back(cq.0));
        held.pools
            .keys()
            .for_each(|pool| self.pools.give_back(pool.0));
        held.tags.keys().for_each(|tag| self.tags.give_back(tag.0));
        for (iova, reservation) in held.reservations {
            self.unmap(iova, reservation.bytes);
        }
        if finished {
            self.clients.remove(&page);
            self.pages.give_back(page.0.into());
        }
    }
}
