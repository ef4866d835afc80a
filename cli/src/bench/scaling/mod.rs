//! The benchmarks of `docs/scale.md`, each of which gives several kinds of figure.
//!
//! Both sides run one program, and keep in step over a VI of their own.

mod clock;
pub mod connect;
mod fleet;
pub mod overlap;
mod pair;
pub mod register;
pub mod scale;
mod side;
#[cfg(test)]
mod tests;

use anyhow::{Result, bail};

use super::Options;
use super::load::format_size;
use super::output::plot;

/// What the user has asked for. Both sides must have the same.
#[derive(Clone, Copy, Debug, Default)]
struct Plan {
    size: Option<usize>,
    messages: Option<usize>,
    vis: Option<usize>,
}

/// What a benchmark takes.
struct Rules {
    name: &'static str,
    takes_vis: bool,
    /// The most that `--messages` may be, if it takes that.
    most_messages: Option<usize>,
    /// The most that `--size` may be, if that is less than the longest message.
    most_bytes: Option<usize>,
}

impl Rules {
    fn plan(&self, options: &Options) -> Result<Plan> {
        let (name, size, messages, vis) = (self.name, options.size, options.messages, options.vis);
        let unwanted = (options.traffic.any_given())
            .or((vis.is_some() && !self.takes_vis).then_some("--vis"))
            .or((messages.is_some() && self.most_messages.is_none()).then_some("--messages"));
        if let Some(option) = unwanted {
            bail!("`{name}` does not take {option}; leave it out");
        }
        if let Some(most) = self.most_bytes.filter(|most| size > Some(*most)) {
            let most = format_size(most);
            bail!("`{name}` takes messages of at most {most}; give a smaller --size");
        }
        if let Some((count, most)) = messages.zip(self.most_messages)
            && !(1..=most).contains(&count)
        {
            bail!("`{name}` cannot have {count} messages; give --messages 1 to {most}");
        }
        options.plot.as_deref().map(plot::check).transpose()?;
        Ok(Plan {
            size,
            messages,
            vis,
        })
    }
}

impl Plan {
    fn sizes(self, sweep: &[usize]) -> Vec<usize> {
        self.size.map_or(sweep.into(), |size| vec![size])
    }
}

pub fn parse_vis(text: &str) -> Result<usize, &'static str> {
    let count = text.parse().ok().filter(|count| *count > 0);
    count.ok_or("give a whole number of VIs, from 1 to as many as the card has")
}
