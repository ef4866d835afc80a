//! The queue in front of the card's command register, which takes one command at a time.

use std::collections::VecDeque;
use std::time::Duration;

use viaduct_abi::Psn;
use viaduct_abi::commands::{self, CqSetup, PoolSetup, Region, ViSetup, ViSnapshot, command};
use viaduct_abi::queues::{CompletionEntry, kind};
use viaduct_abi::registers::register;

use crate::Device;
use crate::protocol::Snapshot;

/// No operation has this number, so the card refuses it and changes nothing.
const PROBE: u8 = 0;
const FIRST_PROBE_WAIT: Duration = Duration::from_micros(100);

/// What the argument registers hold, as far as that is known. Only words that change are written.
type Argument = [Option<u64>; ARGUMENT_WORDS];
const ARGUMENT_WORDS: usize = 8;

/// A command with its index and argument.
#[derive(Clone, Copy, Debug)]
pub(super) enum Command {
    StartVi(u16, ViSetup),
    StopVi(u16),
    UpdateVi(u16, ViSetup),
    InspectVi(u16),
    /// Completes what comes before this PSN.
    AcknowledgeVi(u16, Psn),
    SetRegion(u16, Region),
    ClearRegion(u16),
    SetCq(u16, CqSetup),
    StartPool(u16, PoolSetup),
    StopPool(u16),
    /// Takes the mark.
    ArmPool(u16, u16),
}

impl Command {
    /// Changes nothing, as VI 0 never runs. Its answer shows that all earlier commands are done,
    /// and that no access which began before them is under way.
    pub const FENCE: Self = Self::StopVi(0);

    fn pack(&self) -> Packed {
        let (operation, index, argument): (_, _, &[u8]) = match *self {
            Self::StartVi(vi, setup) => (command::START_VI, vi, &setup.to_bytes()),
            Self::StopVi(vi) => (command::STOP_VI, vi, &[]),
            Self::UpdateVi(vi, setup) => (command::UPDATE_VI, vi, &setup.to_bytes()),
            Self::InspectVi(vi) => (command::INSPECT_VI, vi, &[]),
            Self::AcknowledgeVi(vi, psn) => {
                let setup = ViSetup {
                    send_psn: psn.get(),
                    ..ViSetup::default()
                };
                (command::ACKNOWLEDGE_VI, vi, &{ setup }.to_bytes())
            }
            Self::SetRegion(slot, region) => (command::SET_REGION, slot, &region.to_bytes()),
            Self::ClearRegion(slot) => (command::CLEAR_REGION, slot, &[]),
            Self::SetCq(cq, setup) => (command::SET_CQ, cq, &setup.to_bytes()),
            Self::StartPool(pool, setup) => (command::START_POOL, pool, &setup.to_bytes()),
            Self::StopPool(pool) => (command::STOP_POOL, pool, &[]),
            Self::ArmPool(pool, mark) => {
                let setup = PoolSetup {
                    mark,
                    ..PoolSetup::default()
                };
                (command::ARM_POOL, pool, &{ setup }.to_bytes())
            }
        };
        let mut packed = Packed {
            operation,
            index,
            words: argument.len().div_ceil(8) as u8,
            argument: Default::default(),
        };
        packed.argument.as_flattened_mut()[..argument.len()].copy_from_slice(argument);
        packed
    }
}

/// A command as the registers take it, so that the wake which issues it has little to do.
#[derive(Debug)]
struct Packed {
    operation: u8,
    index: u16,
    /// How many words of the argument count.
    words: u8,
    argument: [[u8; 8]; ARGUMENT_WORDS],
}

impl Packed {
    /// Starts the command, and gives the index that its answer will carry.
    fn issue(&self, device: &mut impl Device, held: &mut Argument) -> u16 {
        let words = &self.argument[..self.words.into()];
        for ((offset, word), held) in (register::ARGUMENT..).step_by(8).zip(words).zip(held) {
            let word = u64::from_le_bytes(*word);
            if held.replace(word) != Some(word) {
                device.write(offset, word);
            }
        }
        launch(device, self.operation, self.index);
        self.index
    }
}

fn launch(device: &mut impl Device, operation: u8, index: u16) {
    let command = commands::Command {
        operation,
        index,
        ..Default::default()
    };
    device.write(register::COMMAND, u64::from_le_bytes(command.to_bytes()));
}

/// Reads what the command that has just been answered found.
pub(super) fn snapshot(device: &mut impl Device) -> Snapshot {
    snapshot_from(device, 0)
}

/// The same without the four counts of entries, which fill the first word. A read holds the CPU
/// for a round trip to the card.
pub(super) fn snapshot_without_counts(device: &mut impl Device) -> Snapshot {
    snapshot_from(device, 1)
}

fn snapshot_from(device: &mut impl Device, first_word: usize) -> Snapshot {
    let mut bytes = [0; ViSnapshot::BYTES];
    let (words, _) = bytes.as_chunks_mut();
    let offsets = (register::SNAPSHOT..).step_by(8);
    for (offset, word) in offsets.zip(words).skip(first_word) {
        *word = device.read(offset).to_le_bytes();
    }
    Snapshot(bytes)
}

/// Runs commands in order. Each comes with a `T` that says what is to follow its answer.
#[derive(Debug)]
pub(super) struct CommandQueue<T> {
    queue: VecDeque<(Packed, T)>,
    /// The index of the first, once the card has it.
    running: Option<u16>,
    doubt: Option<Doubt>,
    argument: Argument,
}

/// The answer to the running command may have been lost, or may be yet to come.
///
/// A busy card ignores a probe and an idle one refuses it, so the refusal of the latest probe shows
/// that the command is over, and that no other answer will follow.
#[derive(Debug)]
struct Doubt {
    /// The index of the latest probe.
    probe: u16,
    due: Duration,
    wait: Duration,
    /// The agent checks what the card would, so a command whose answer is lost was accepted.
    accepted: bool,
}

impl<T> CommandQueue<T> {
    pub fn new() -> Self {
        Self {
            queue: VecDeque::new(),
            running: None,
            doubt: None,
            argument: Argument::default(),
        }
    }

    /// Queues a command for a later [`flush`](Self::flush).
    pub fn submit(&mut self, command: Command, then: T) {
        self.queue.push_back((command.pack(), then));
    }

    /// The commands that are not answered yet.
    pub fn backlog(&self) -> usize {
        self.queue.len()
    }

    /// Gives the card the next command if it is free, or a probe if one is due.
    pub fn flush(&mut self, device: &mut impl Device) {
        match (self.running, &mut self.doubt) {
            (None, _) => {
                let next = self.queue.front();
                self.running = next.map(|(next, _)| next.issue(device, &mut self.argument));
            }
            (Some(index), Some(doubt)) if doubt.due <= device.now() => {
                doubt.probe = doubt.probe.wrapping_add(1);
                if doubt.probe == index {
                    doubt.probe = index.wrapping_add(1);
                }
                doubt.due = device.now() + doubt.wait;
                doubt.wait = doubt.wait.saturating_mul(2);
                launch(device, PROBE, doubt.probe);
            }
            _ => {}
        }
    }

    /// When `flush` is next needed, answers aside.
    pub fn deadline(&self) -> Option<Duration> {
        self.doubt.as_ref().map(|doubt| doubt.due)
    }

    /// Notes that entries of the agent's completion queue were lost.
    pub fn overflowed(&mut self, now: Duration) {
        if let Some(index) = self.running {
            self.doubt.get_or_insert(Doubt {
                probe: index,
                due: now,
                wait: FIRST_PROBE_WAIT,
                accepted: true,
            });
        }
    }

    /// Takes an answer. If that ends the running command, says whether the card accepted it.
    pub fn answered(&mut self, answer: CompletionEntry) -> Option<(T, bool)> {
        let mut accepted = answer.kind == kind::COMMAND_DONE;
        match &mut self.doubt {
            Some(doubt) if Some(answer.vi) == self.running => {
                doubt.accepted = accepted;
                return None;
            }
            Some(doubt) if answer.vi != doubt.probe => return None,
            Some(doubt) => accepted = doubt.accepted,
            None => {}
        }
        self.doubt = None;
        self.running.take()?;
        self.queue.pop_front().map(|(_, then)| (then, accepted))
    }
}
