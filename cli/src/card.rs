//! Questions to a card's agent.

use anyhow::{Result, anyhow, bail};
use viaduct_abi::ViNumber;
use viaduct_driver::Runtime;
use viaduct_driver::adapters::Change;
use viaduct_driver::protocol::{
    self, Answer, Call, FunctionReport, Loopback, Message, PoolNumber, PoolReport, Refusal,
    Request, RequestId, Usage, ViReport,
};
use viaduct_driver::runtime::{self, OpenError};

/// The most questions that are asked before any answer is awaited.
const LARGEST_BATCH: u32 = 1024;

/// A client that holds nothing but its doorbell page.
pub struct Card(Box<dyn Runtime>);

type Reply = Result<Answer, Refusal>;

impl From<Box<dyn Runtime>> for Card {
    fn from(runtime: Box<dyn Runtime>) -> Self {
        Self(runtime)
    }
}

impl Card {
    pub fn open() -> Result<Self> {
        match runtime::open() {
            Err(OpenError::NoCard) => {
                bail!(
                    "VIADUCT_NIC is not set; give it a value that `viaduct sim` prints, \
                     or start `viaduct agent` for a real card"
                )
            }
            opened => Ok(Self(opened?)),
        }
    }

    pub fn describe(&self) -> Result<protocol::Card> {
        match self.ask(Call::Describe)? {
            Ok(Answer::Card(card)) => Ok(card),
            other => Err(unexpected(&other)),
        }
    }

    /// What the other clients hold.
    pub fn usage(&self) -> Result<Usage> {
        match self.ask(Call::Usage)? {
            Ok(Answer::Usage(usage)) => Ok(Usage {
                clients: usage.clients - 1,
                ..usage
            }),
            other => Err(unexpected(&other)),
        }
    }

    /// Turns the card's frames round, until this client goes.
    pub fn loop_back(&self, turn: Loopback) -> Result<()> {
        match self.ask(Call::LoopBack(turn))? {
            Ok(Answer::Done) => Ok(()),
            Err(Refusal::InUse) => bail!(
                "the card has connections or another loopback test, which a loopback would cut \
                 off; stop the programs that `viaduct info` shows"
            ),
            other => Err(unexpected(&other)),
        }
    }

    /// The agent's own function, and then each adapter that it manages.
    pub fn functions(&self) -> Result<Vec<FunctionReport>> {
        let mut functions = Vec::<FunctionReport>::new();
        loop {
            let first = functions.last().map_or(0, |last| last.function + 1);
            match self.ask(Call::NextFunction(first))? {
                Ok(Answer::Function(report)) => functions.push(*report),
                Ok(Answer::Done) if !functions.is_empty() => return Ok(functions),
                other => return Err(unexpected(&other)),
            }
        }
    }

    /// Gives the adapter as it is afterwards, unless it has been deleted.
    pub fn change(&self, change: Change, force: bool) -> Result<Option<FunctionReport>> {
        let change = Box::new(change);
        match self.ask(Call::ChangeAdapter { change, force })? {
            Ok(Answer::Function(report)) => Ok(Some(*report)),
            Ok(Answer::Done) => Ok(None),
            other => Err(unexpected(&other)),
        }
    }

    pub fn links(&self) -> Result<protocol::Links> {
        match self.ask(Call::Links)? {
            Ok(Answer::Links(links)) => Ok(links),
            other => Err(unexpected(&other)),
        }
    }

    pub fn counters(&self) -> Result<Vec<u64>> {
        match self.ask(Call::Counters)? {
            Ok(Answer::Counters(values)) => Ok(values),
            other => Err(unexpected(&other)),
        }
    }

    /// VIs mostly have neighbouring numbers, so this asks for ever more of them at once.
    pub fn vis(&self) -> Result<Vec<ViReport>> {
        let (mut vis, mut batch) = (Vec::<ViReport>::new(), 1);
        loop {
            let first = vis.last().map_or(0, |last| u32::from(last.vi.0) + 1);
            let numbers = (first..first + batch).map_while(|number| number.try_into().ok());
            let (known, mut asked) = (vis.len(), 0);
            for number in numbers {
                self.send(Call::NextVi(ViNumber(number)))?;
                asked += 1;
            }
            for _ in 0..asked {
                match self.reply()? {
                    Ok(Answer::Report(report))
                        if vis.last().is_none_or(|last| last.vi < report.vi) =>
                    {
                        vis.push(report)
                    }
                    Ok(Answer::Report(_) | Answer::Done) => {}
                    other => return Err(unexpected(&other)),
                }
            }
            match (vis.len() - known) as u32 {
                0 => return Ok(vis),
                found => batch = LARGEST_BATCH.min(2 * found),
            }
        }
    }

    pub fn pools(&self) -> Result<Vec<PoolReport>> {
        let mut pools = Vec::<PoolReport>::new();
        loop {
            let first = pools.last().map_or(0, |last| last.pool.0 + 1);
            match self.ask(Call::NextPool(PoolNumber(first)))? {
                Ok(Answer::PoolReport(report)) => pools.push(report),
                Ok(Answer::Done) => return Ok(pools),
                other => return Err(unexpected(&other)),
            }
        }
    }

    pub fn inspect(&self, vi: u16) -> Result<ViReport> {
        match self.ask(Call::InspectVi(ViNumber(vi)))? {
            Ok(Answer::Report(report)) => Ok(report),
            Err(Refusal::Invalid) => bail!("no program has VI {vi}; `viaduct info` lists the VIs"),
            other => Err(unexpected(&other)),
        }
    }

    fn ask(&self, call: Call) -> Result<Reply> {
        self.send(call)?;
        self.reply()
    }

    fn send(&self, call: Call) -> Result<()> {
        let id = RequestId(0);
        Ok(self.0.send(Request { id, call })?)
    }

    fn reply(&self) -> Result<Reply> {
        loop {
            let seen = self.0.events();
            match self.0.receive()? {
                Some(Message::Reply(_, Ok(Answer::Objection(reason)))) => bail!(reason),
                Some(Message::Reply(_, reply)) => return Ok(reply),
                _ => self.0.wait(seen, None),
            }
        }
    }
}

fn unexpected(reply: &Reply) -> anyhow::Error {
    anyhow!("the card's agent answered {reply:?}; use the `viaduct` of its own release")
}
