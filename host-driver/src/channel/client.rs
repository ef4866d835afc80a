//! The [`Runtime`] of a process that reaches its agent through a socket.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Link;
use crate::Mapping;
use crate::protocol::{Message, Request};
use crate::runtime::{Gone, Join, Runtime};
use crate::vfio::DoorbellPage;

/// Those methods of [`Runtime`] that differ between a real card and a simulated one.
pub(crate) trait Backend: Send + Sync + 'static {
    fn pause(&self, link: &Link);

    fn write_doorbell(&self, link: &Link, offset: u32, words: &[u64]);

    fn doorbell_page(&self) -> Option<Arc<DoorbellPage>> {
        None
    }

    /// # Safety
    /// As for [`Runtime::map`].
    unsafe fn map(&self, link: &Link, mapping: Mapping) -> io::Result<()>;

    fn send(&self, link: &Link, request: Request) -> Result<(), Gone>;
}

pub(crate) struct Client<B> {
    link: Link,
    backend: B,
    opened: Instant,
    /// `None` for a scale of 1, which spares a real card's waits the arithmetic.
    time_scale: Option<f64>,
}

impl<B: Backend> Client<B> {
    /// A second of its clock lasts `time_scale` seconds of wall-clock time.
    pub fn boxed(link: Link, time_scale: f64, backend: B) -> Box<dyn Runtime> {
        Box::new(Self {
            link,
            backend,
            opened: Instant::now(),
            time_scale: Some(time_scale).filter(|scale| *scale != 1.0),
        })
    }

    /// The wall-clock time until `deadline`.
    fn time_left(&self, deadline: Option<Duration>) -> Duration {
        let left = deadline.and_then(|deadline| {
            let left = deadline.saturating_sub(self.now()).as_secs_f64();
            Duration::try_from_secs_f64(left * self.time_scale.unwrap_or(1.0)).ok()
        });
        left.unwrap_or(Duration::MAX)
    }
}

impl<B: Backend> Runtime for Client<B> {
    fn now(&self) -> Duration {
        let wall = self.opened.elapsed();
        self.time_scale.map_or(wall, |scale| wall.div_f64(scale))
    }

    fn events(&self) -> u64 {
        self.link.events()
    }

    fn wake(&self) {
        self.link.wake();
    }

    fn wait(&self, seen: u64, deadline: Option<Duration>) {
        self.link.wait(seen, self.time_left(deadline));
    }

    fn doze(&self, seen: u64, deadline: Option<Duration>) {
        self.link.doze(seen, self.time_left(deadline));
    }

    fn spawn(&self, body: Box<dyn Fn() + Send>) -> io::Result<Join> {
        self.link.spawn(body)
    }

    fn pause(&self) {
        self.backend.pause(&self.link);
    }

    fn write_doorbell(&self, offset: u32, words: &[u64]) {
        self.backend.write_doorbell(&self.link, offset, words);
    }

    fn doorbell_page(&self) -> Option<Arc<DoorbellPage>> {
        self.backend.doorbell_page()
    }

    unsafe fn map(&self, mapping: Mapping) -> io::Result<()> {
        // SAFETY: the caller promises the same.
        unsafe { self.backend.map(&self.link, mapping) }
    }

    fn send(&self, request: Request) -> Result<(), Gone> {
        self.backend.send(&self.link, request)
    }

    fn receive(&self) -> Result<Option<Message>, Gone> {
        self.link.receive()
    }
}
