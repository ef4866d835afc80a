//! The queue in front of the card's command register, which takes one command at a time.

use std::collections::VecDeque;

use viaduct_abi::commands::{self, CqSetup, Region, ViSetup, command};
use viaduct_abi::registers::register;

use crate::Device;

/// A command with its index and argument.
#[derive(Clone, Copy, Debug)]
pub(super) enum Command {
    StartVi(u16, ViSetup),
    StopVi(u16),
    SetRegion(u16, Region),
    ClearRegion(u16),
    SetCq(u16, CqSetup),
}

impl Command {
    /// Changes nothing, as VI 0 never runs. Its answer shows that all earlier commands are done.
    pub const FENCE: Self = Self::StopVi(0);

    fn issue(&self, device: &mut impl Device) {
        let (operation, index, argument): (_, _, &[u8]) = match self {
            Self::StartVi(vi, setup) => (command::START_VI, vi, &setup.to_bytes()),
            Self::StopVi(vi) => (command::STOP_VI, vi, &[]),
            Self::SetRegion(slot, region) => (command::SET_REGION, slot, &region.to_bytes()),
            Self::ClearRegion(slot) => (command::CLEAR_REGION, slot, &[]),
            Self::SetCq(cq, setup) => (command::SET_CQ, cq, &setup.to_bytes()),
        };
        for (offset, word) in (register::ARGUMENT..)
            .step_by(8)
            .zip(argument.as_chunks().0)
        {
            device.write(offset, u64::from_le_bytes(*word));
        }
        let command = commands::Command {
            operation,
            index: *index,
            ..Default::default()
        };
        device.write(register::COMMAND, u64::from_le_bytes(command.to_bytes()));
    }
}

/// Runs commands in order. Each comes with a `T` that says what is to follow its answer.
#[derive(Debug)]
pub(super) struct CommandQueue<T> {
    /// The card is working on the first.
    queue: VecDeque<(Command, T)>,
}

impl<T> CommandQueue<T> {
    pub fn new() -> Self {
        Self {
            queue: VecDeque::new(),
        }
    }

    pub fn submit(&mut self, device: &mut impl Device, command: Command, then: T) {
        if self.queue.is_empty() {
            command.issue(device);
        }
        self.queue.push_back((command, then));
    }

    /// Notes that the card has answered, and starts the next command.
    pub fn answered(&mut self, device: &mut impl Device) -> Option<T> {
        let (_, then) = self.queue.pop_front()?;
        if let Some((next, _)) = self.queue.front() {
            next.issue(device);
        }
        Some(then)
    }
}
