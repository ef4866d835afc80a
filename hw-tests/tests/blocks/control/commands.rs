//! Commands, with stand-ins for the tables and the two paths that the tokens take.

use fastrand::Rng;
use viaduct_abi::commands::command::*;
use viaduct_abi::commands::reserved::{NO_CQ, RAW_VI};
use viaduct_abi::commands::{Command, CqSetup, PoolSetup, Region, ViSetup, level};
use viaduct_abi::queues::limit;
use viaduct_abi::registers::register;
use viaduct_hw_tests::{Value, rng};

use super::{BOTH, Bar, HIGH, LOW, Layout};

type Argument = [u8; 64];

/// What a command made the block do.
#[derive(Debug, PartialEq)]
pub(super) enum Effect {
    Update(Value),
    Launch(Value),
    /// A window with its count of used slots.
    Count(u64),
    Fence,
    Answer(Value),
}

impl Bar {
    /// Queues the writes of a command. Half of the argument goes 4 bytes at a time.
    pub(super) fn post_command(&self, command: Command, function: u8, argument: &Argument) {
        let post = |address, halves, data| {
            let access = self.write_access(address, halves, data);
            self.accesses.push(access.with("function", function));
        };
        for (word, bytes) in (0..).zip(argument.as_chunks().0) {
            let (address, data) = (register::ARGUMENT + 8 * word, u64::from_le_bytes(*bytes));
            if word % 2 == 0 {
                post(address, BOTH, data);
            } else {
                post(address, HIGH, data ^ 1);
                post(address, LOW, data ^ 1 << 32);
            }
        }
        let data = u64::from_le_bytes(command.to_bytes());
        post(register::COMMAND, BOTH, data);
    }

    /// Plays the block's neighbours, with random delays, until a command has been answered.
    pub(super) fn serve_command(&mut self, rng: &mut Rng) -> Vec<Effect> {
        self.flush();
        let (mut effects, mut order) = (Vec::new(), None);
        // The cycle in which each pulse is due.
        let mut pulses: Vec<(&str, u64)> = Vec::new();
        let deadline = self.bench.cycle() + 1000;
        loop {
            let cycle = self.bench.cycle();
            assert!(cycle < deadline, "no answer after {effects:?}");
            assert!(!self.bench.flag("idle"));
            let waiting = pulses.iter().any(|(_, due)| *due >= cycle);
            if self.bench.flag("regions_update_valid") {
                assert!(!self.bench.flag("launch"));
                effects.push(Effect::Update(self.bench.value("regions_update")));
            }
            if self.bench.flag("launch") {
                order = Some(self.bench.value("order"));
                effects.push(Effect::Launch(self.bench.value("order")));
                pulses.push(("send_drained", cycle + rng.u64(1..8)));
                pulses.push(("receive_drained", cycle + rng.u64(1..8)));
            }
            if self.bench.flag("setting.topic") {
                assert!(
                    !waiting,
                    "a slot counted as used before its tokens were out"
                );
                effects.push(Effect::Count(self.bench.get("setting.value")));
            }
            if self.bench.flag("fence") {
                assert!(!waiting, "the fence came before a token");
                effects.push(Effect::Fence);
                pulses.push(("fenced", cycle + rng.u64(..8)));
            }
            if let Some(order) = &order {
                assert_eq!(self.bench.value("order"), *order);
            }
            if self.bench.flag("answers_answer_valid") {
                assert!(!waiting, "the answer came too soon");
                effects.push(Effect::Answer(self.take_answer(rng)));
                self.bench.run_until(3, |bench| {
                    if bench.flag("setting.topic") {
                        effects.push(Effect::Count(bench.get("setting.value")));
                    }
                    bench.flag("idle")
                });
                return effects;
            }
            for port in ["send_drained", "receive_drained", "fenced"] {
                self.bench.set(port, pulses.contains(&(port, cycle)));
            }
            self.bench.tick();
        }
    }

    /// Meanwhile another command is written, which must change nothing.
    fn take_answer(&mut self, rng: &mut Rng) -> Value {
        self.bench.set("fenced", false);
        let (answer, order) = (
            self.bench.value("answers_answer"),
            self.bench.value("order"),
        );
        let argument = (register::ARGUMENT + 8 * rng.u32(..8), rng.u64(..));
        for (address, data) in [argument, (register::COMMAND, STOP_VI.into())] {
            let access = self.write_access(address, BOTH, data);
            self.accesses
                .push(access.with("function", answer.get("function")));
        }
        self.flush();
        self.bench.run(rng.u64(1..4));
        assert!(self.bench.flag("answers_answer_valid"));
        assert_eq!(self.bench.value("answers_answer"), answer);
        assert_eq!(self.bench.value("order"), order);
        self.bench.set("answers_answered", true);
        self.bench.tick();
        self.bench.set("answers_answered", false);
        assert!(!self.bench.flag("answers_answer_valid"));
        answer
    }

    /// Gives a function's first `count` VIs a context.
    pub(super) fn use_vis(&mut self, function: u8, count: u16) {
        for index in 0..count {
            let command = Command {
                operation: STOP_VI,
                index,
                ..Command::default()
            };
            self.post_command(command, function, &[0; 64]);
            self.serve_command(&mut rng());
        }
    }
}

/// The slots of each table that have been used.
#[derive(Default)]
struct Used {
    vis: u16,
    regions: u16,
    cqs: u16,
    /// Which pools run.
    pools: [bool; 8],
    /// No pool from this one up has been named.
    named_pools: u16,
}

/// A value that is in range, or now and then one that is not, which clears `valid`.
fn pick<T: Copy>(rng: &mut Rng, valid: &mut bool, good: &[T], bad: &[T]) -> T {
    let spoil = rng.u8(..12) == 0;
    *valid &= !spoil;
    *rng.choice(if spoil { bad } else { good }).unwrap()
}

fn ring(rng: &mut Rng, valid: &mut bool) -> u64 {
    rng.u64(..) & !63 | pick(rng, valid, &[0], &[1, 2, 4, 8, 16, 32])
}

/// A random argument for an operation, and whether all its fields are in range.
fn random_argument(rng: &mut Rng, operation: u8, used: &Used) -> (Argument, bool) {
    let (mut argument, mut valid) = ([0; 64], true);
    rng.fill(&mut argument);
    let ok = &mut valid;
    match operation {
        START_VI => {
            let cqs: Vec<_> = (0..used.cqs).chain([NO_CQ]).collect();
            let absent = [used.cqs, 0x8000, NO_CQ - 1];
            let (depth, bytes) = (limit::LOG_WORK_DEPTH as u8, limit::MESSAGE_BYTES);
            let setup = ViSetup {
                send_ring: ring(rng, ok),
                receive_ring: ring(rng, ok),
                send_cq: pick(rng, ok, &cqs, &absent),
                receive_cq: pick(rng, ok, &cqs, &absent),
                log_send_depth: pick(rng, ok, &[0, 7, depth], &[depth + 1]),
                log_receive_depth: pick(rng, ok, &[0, 7, depth], &[depth + 1]),
                log_mtu: pick(rng, ok, &[8, 9, 10, 11, 12], &[0, 7, 13, 15]),
                max_transfer: pick(rng, ok, &[0, bytes - 1, bytes], &[bytes + 1, 1 << 31]),
                level: pick(rng, ok, &[0, 1, 2], &[3]),
                flow_control: rng.u8(..4) == 0,
                has_pool: rng.u8(..3) == 0,
                pool: [0, 1, 7, 7, 8, 56][rng.usize(..6)],
                ..ViSetup::from_bytes(&argument)
            };
            *ok &= !(setup.flow_control && setup.level == level::UNRELIABLE);
            let running = used.pools.get(usize::from(setup.pool)) == Some(&true);
            *ok &= !setup.has_pool || (running && setup.receive_cq != NO_CQ);
            argument = setup.to_bytes();
        }
        SET_REGION => {
            let length = (rng.u64(..) >> rng.u32(..64)).max(2);
            let (fits, wraps) = ([0, u64::MAX - length], [u64::MAX - length + 1, u64::MAX]);
            let region = Region {
                base: pick(rng, ok, &fits, &wraps),
                length,
                iova: pick(rng, ok, &fits, &wraps),
                ..Region::split(&argument).unwrap().0
            };
            argument[..Region::BYTES].copy_from_slice(&region.to_bytes());
        }
        SET_CQ => {
            let depth = limit::LOG_CQ_DEPTH as u8;
            let setup = CqSetup {
                ring: ring(rng, ok),
                log_depth: pick(rng, ok, &[0, 15, depth], &[depth + 1, 31]),
                reserved: 0,
            };
            argument[..CqSetup::BYTES].copy_from_slice(&setup.to_bytes());
        }
        START_POOL => {
            let depth = limit::LOG_WORK_DEPTH as u8;
            let setup = PoolSetup {
                ring: ring(rng, ok),
                log_depth: pick(rng, ok, &[0, 7, depth], &[depth + 1]),
                ..PoolSetup::split(&argument).unwrap().0
            };
            argument[..PoolSetup::BYTES].copy_from_slice(&setup.to_bytes());
        }
        _ => {}
    }
    (argument, valid)
}

/// Runs a random command, checks all that it does, and says whether it was accepted.
fn run_random_command(
    card: &mut Bar,
    rng: &mut Rng,
    (function, layout): (u8, Layout),
    used: &mut Used,
) -> bool {
    let of_used_vi = [UPDATE_VI, INSPECT_VI, ACKNOWLEDGE_VI];
    let of_pool = [START_POOL, STOP_POOL, ARM_POOL];
    let known = [
        START_VI,
        STOP_VI,
        SET_REGION,
        CLEAR_REGION,
        SET_CQ,
        of_used_vi[rng.usize(..3)],
        START_POOL,
        of_pool[rng.usize(..3)],
    ];
    let mut accepted = true;
    let operation = pick(rng, &mut accepted, &known, &[0, 12, 0x81, 0xFF]);
    let (argument, in_range) = random_argument(rng, operation, used);
    let (vis, names_pool) = (used.vis, of_pool.contains(&operation));
    let (count, table) = match operation {
        SET_REGION | CLEAR_REGION => (&mut used.regions, 1),
        SET_CQ => (&mut used.cqs, 2),
        _ if names_pool => (&mut used.named_pools, 3),
        _ => (&mut used.vis, 0),
    };
    let (first, quota) = (layout.first[table], layout.count[table]);
    let last = if names_pool { quota } else { *count }.min(quota - 1);
    let (slots, beyond) = ([last, rng.u16(..=last)], [last + 1, 0x8000, 0xFFFF]);
    let index = pick(rng, &mut accepted, &slots, &beyond);
    accepted &= in_range && (operation, index) != (START_VI, 0);
    accepted &= (operation, index) != (START_VI, RAW_VI)
        || ViSetup::from_bytes(&argument).level == level::UNRELIABLE;
    accepted &= !of_used_vi.contains(&operation) || (1..vis).contains(&index);
    if accepted && names_pool {
        let running = &mut used.pools[usize::from(index)];
        accepted = operation == STOP_POOL || *running == (operation == ARM_POOL);
        if accepted {
            *running = operation != STOP_POOL;
        }
    }

    let command = Command {
        operation,
        index,
        ..Command::default()
    };
    card.post_command(command, function, &argument);
    let effects = card.serve_command(rng);

    let blank = |port| {
        card.bench
            .value(port)
            .with("", 0)
            .with("function", function)
    };
    let (slot, grows) = (first.wrapping_add(index), accepted && index >= *count);
    let counted = || {
        grows.then_some(Effect::Count(
            (u64::from(index) + 1) << 32 | u64::from(first),
        ))
    };
    let vi = if accepted && table == 0 { slot } else { 0 };
    let mut expected = Vec::new();
    if accepted && table == 1 {
        let update = (blank("regions_update").with("index", slot))
            .with("fill", operation == SET_REGION)
            .with("region", &argument[..Region::BYTES]);
        expected.push(Effect::Update(update));
    }
    if accepted && operation == SET_REGION {
        expected.extend(counted());
    } else if accepted && operation != SET_CQ {
        // Only a VI that starts looks at its pool.
        let pool = match operation {
            START_VI => layout.first[3] + u16::from(ViSetup::from_bytes(&argument).pool),
            _ => slot,
        };
        let order = (blank("order").with("command", command.to_bytes()))
            .with("command.index", slot)
            .with("vi", vi)
            .with("raw", table == 0 && index == RAW_VI)
            .with("fresh", table == 0 && index == vis)
            .with("stop", matches!(operation, START_VI | STOP_VI))
            .with("update", matches!(operation, START_VI | UPDATE_VI))
            .with("acknowledge", operation == ACKNOWLEDGE_VI)
            .with("start", operation == START_VI)
            .with("start_pool", operation == START_POOL)
            .with("stop_pool", operation == STOP_POOL)
            .with("arm_pool", operation == ARM_POOL)
            .with("pool_setup", &argument[..PoolSetup::BYTES])
            .with("setup", argument)
            .with("setup.pool", pool % 64);
        expected.push(Effect::Launch(order));
        expected.extend(counted());
        expected.push(Effect::Fence);
    }
    let answer = (blank("answers_answer").with("index", index))
        .with("vi", vi)
        .with("refused", !accepted)
        .with("set_cq", accepted && operation == SET_CQ)
        .with("setup", &argument[..CqSetup::BYTES]);
    expected.push(Effect::Answer(answer));
    if operation == SET_CQ {
        expected.extend(counted());
    }
    assert_eq!(effects, expected, "{command:?}");

    if grows {
        *count = index + 1;
    }
    accepted
}

#[test]
fn commands_in_any_order_take_their_steps_or_are_refused_without_effect() {
    for (stall, function) in [(0.0, 0), (0.0, 1), (0.0, 8), (0.5, 5)] {
        let (mut card, mut rng, mut used) = (Bar::new(stall), rng(), Used::default());
        let layout = Layout {
            first: [9, 7, 3, 3].map(|step| step * u16::from(function)),
            ..Layout::LOWEST
        };
        card.set_up(function, layout);
        let mut run = || run_random_command(&mut card, &mut rng, (function, layout), &mut used);
        let accepted = (0..600).filter(|_| run()).count();
        assert!((200..500).contains(&accepted), "{accepted}");
        assert_eq!([used.vis, used.regions, used.cqs], layout.count[..3]);
    }
}
