//! The life of a receive pool. Its buffers are a matter between the client and the card.

use viaduct_abi::commands::PoolSetup;

use super::client::Pool;
use super::commands::Command;
use super::resources::{check_work_ring, unused};
use super::{Agent, Caller, LATER, Outcome, Then};
use crate::Device;
use crate::protocol::{Answer, Message, PoolNumber, PoolSpec, Refusal};

impl<D: Device> Agent<D> {
    pub(super) fn create_pool(&mut self, caller: Caller, spec: PoolSpec) -> Outcome {
        let client = self.client(caller.page);
        client.check_tag(spec.tag)?;
        check_work_ring(client, spec.ring)?;
        let pool = PoolNumber(self.pools.take().ok_or(Refusal::Exhausted)?);
        let client = self.client(caller.page);
        client.count_pool(&spec, 1);
        let record = Pool {
            spec,
            users: 0,
            watched: false,
        };
        client.pools.insert(pool, record);
        let setup = PoolSetup {
            ring: spec.ring.iova.0,
            log_depth: spec.ring.log_depth,
            page: caller.page.0,
            ..PoolSetup::default()
        };
        let then = Then::Answer(caller, Answer::Pool(pool));
        self.submit(Command::StartPool(pool.0, setup), then);
        LATER
    }

    pub(super) fn arm_pool(&mut self, caller: Caller, pool: PoolNumber, mark: u16) -> Outcome {
        let record = self.client(caller.page).pools.get_mut(&pool);
        let record = record.filter(|record| mark <= 1 << record.spec.ring.log_depth);
        record.ok_or(Refusal::Invalid)?.watched = mark > 0;
        let then = Then::Answer(caller, Answer::Done);
        self.submit(Command::ArmPool(pool.0, mark), then);
        LATER
    }

    pub(super) fn destroy_pool(&mut self, caller: Caller, pool: PoolNumber) -> Outcome {
        let pools = &mut self.client(caller.page).pools;
        let Pool { spec, users, .. } = *pools.get(&pool).ok_or(Refusal::Invalid)?;
        unused(users)?;
        pools.remove(&pool);
        let then = Then::PoolStopped(caller, pool, spec);
        self.submit(Command::StopPool(pool.0), then);
        LATER
    }

    /// Only now is the number free, so that no report on this pool reaches the next that has it.
    pub(super) fn pool_stopped(&mut self, caller: Caller, pool: PoolNumber, spec: &PoolSpec) {
        self.pools.give_back(pool.0);
        self.client(caller.page).count_pool(spec, -1);
        self.reply(caller, Ok(Answer::Done));
    }

    pub(super) fn pool_is_low(&mut self, pool: PoolNumber) {
        let watches = |record: &Pool| record.watched;
        let mut clients = self.clients.iter();
        if let Some((&page, _)) = clients.find(|(_, it)| it.pools.get(&pool).is_some_and(watches)) {
            self.tell(page, Message::PoolLow(pool));
        }
    }

    /// Reports were lost, and a client that waited for one of them would never refill its pool.
    pub(super) fn suspect_every_pool(&mut self) {
        (0..self.pools.capacity()).for_each(|pool| self.pool_is_low(PoolNumber(pool as u16)));
    }
}
