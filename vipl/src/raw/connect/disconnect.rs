//! Making a VI idle again, however it was connected.

use viaduct_driver::protocol::{Answer, Call, RequestId};

use crate::error::Result;
use crate::raw::{Queue, Vi, ViState};

impl Vi {
    /// Makes the VI idle, whatever its state, and flushes the descriptors that are not finished.
    ///
    /// Afterwards neither the card nor the library touches them or their buffers. They stay in
    /// their queues until they are taken back. An attempt to connect the VI ends with
    /// [`Error::InvalidState`](crate::Error::InvalidState).
    pub fn disconnect(&self) -> Result<()> {
        let id = self.begin_disconnect()?;
        self.end_disconnect(self.0.session.finish(id, None))
    }

    pub(in crate::raw) fn begin_disconnect(&self) -> Result<RequestId> {
        let mut work = self.work()?;
        let call = match work.queues[Queue::Send as usize].posted.is_empty() {
            true => Call::DisconnectDrained,
            false => Call::Disconnect,
        };
        let id = self.0.session.begin(call(self.0.number))?;
        work.disconnecting += 1;
        Ok(id)
    }

    pub(in crate::raw) fn end_disconnect(&self, outcome: Result<Answer>) -> Result<()> {
        let mut work = self.work()?;
        work.disconnecting -= 1;
        outcome?;
        work.peer = None;
        self.0.session.forget_connection(self.id());
        self.stopped(&mut work, ViState::Idle);
        Ok(())
    }
}
