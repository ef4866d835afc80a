//! Commands, with stand-ins for the tables and the two paths that the tokens take.

use fastrand::Rng;
use viaduct_abi::commands::command::*;
use viaduct_abi::commands::reserved::{NO_CQ, RAW_VI};
use viaduct_abi::commands::{Command, CqSetup, PoolSetup, Region, ViSetup, level};
use viaduct_abi::queues::limit;
use viaduct_abi::registers::register;
use viaduct_hw_tests::{Value, rng};

use super::{BOTH, Bar, HIGH, LOW, SIZES};

type Argument = [u8; 64];

/// What a command made the block do.
#[derive(Debug, PartialEq)]
pub(super) enum Effect {
    Update(Value),
    Launch(Value),
    Fence,
    Answer(Value),
}

impl Bar {
    /// Queues the writes of a command. Half of the argument goes 4 bytes at a time.
    pub(super) fn post_command(&self, command: Command, function: u8, argument: &Argument) {
        for (word, bytes) in (0..).zip(argument.as_chunks().0) {
            let (address, data) = (register::ARGUMENT + 8 * word, u64::from_le_bytes(*bytes));
            if word % 2 == 0 {
                self.post(address, BOTH, data);
            } else {
                self.post(address, HIGH, data ^ 1);
                self.post(address, LOW, data ^ 1 << 32);
            }
        }
        let data = u64::from_le_bytes(command.to_bytes());
        let access = self.write_access(register::COMMAND, BOTH, data);
        self.accesses.push(access.with("function", function));
    }

    /// Plays the block's neighbours, with random delays, until a command has been answered.
    pub(super) fn serve_command(&mut self, rng: &mut Rng) -> Vec<Effect> {
        self.flush();
        let (mut effects, vis) = (Vec::new(), self.bench.get("vi_count"));
        let mut order = None;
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
            if self.bench.flag("fence") {
                assert!(!waiting, "the fence came before a token");
                effects.push(Effect::Fence);
                pulses.push(("fenced", cycle + rng.u64(..8)));
            } else if !effects.contains(&Effect::Fence) {
                assert_eq!(self.bench.get("vi_count"), vis);
            }
            if let Some(order) = &order {
                assert_eq!(self.bench.value("order"), *order);
            }
            if self.bench.flag("answers_answer_valid") {
                assert!(!waiting, "the answer came too soon");
                effects.push(Effect::Answer(self.take_answer(rng)));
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
        self.post(register::ARGUMENT + 8 * rng.u32(..8), BOTH, rng.u64(..));
        self.post(register::COMMAND, BOTH, STOP_VI.into());
        self.flush();
        self.bench.run(rng.u64(1..4));
        assert!(self.bench.flag("answers_answer_valid"));
        assert_eq!(self.bench.value("answers_answer"), answer);
        assert_eq!(self.bench.value("order"), order);
        self.bench.set("answers_answered", true);
        self.bench.tick();
        self.bench.set("answers_answered", false);
        assert!(self.bench.flag("idle") && !self.bench.flag("answers_answer_valid"));
        answer
    }

    /// Gives the first `count` VIs a context.
    pub(super) fn use_vis(&mut self, count: u16) {
        for index in 0..count {
            let command = Command {
                operation: STOP_VI,
                index,
                ..Command::default()
            };
            self.post_command(command, 0, &[0; 64]);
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
    pools: [bool; SIZES.pools],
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
                pool: [0, 1, 7, 7, 8, 63][rng.usize(..6)],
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
fn run_random_command(card: &mut Bar, rng: &mut Rng, used: &mut Used) -> bool {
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
    let mut pools = SIZES.pools as u16;
    let (count, size) = match operation {
        SET_REGION | CLEAR_REGION => (&mut used.regions, SIZES.regions),
        SET_CQ => (&mut used.cqs, SIZES.cqs),
        _ if names_pool => (&mut pools, SIZES.pools),
        _ => (&mut used.vis, SIZES.vis),
    };
    let last = (*count).min(size as u16 - 1);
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
    let function = rng.u8(..16);
    card.post_command(command, function, &argument);
    let effects = card.serve_command(rng);

    let blank = |port| {
        card.bench
            .value(port)
            .with("", 0)
            .with("function", function)
    };
    let mut expected = Vec::new();
    if accepted && matches!(operation, SET_REGION | CLEAR_REGION) {
        let update = (blank("regions_update").with("index", index))
            .with("fill", operation == SET_REGION)
            .with("region", &argument[..Region::BYTES]);
        expected.push(Effect::Update(update));
    }
    if accepted && !matches!(operation, SET_REGION | SET_CQ) {
        let vi = if operation == CLEAR_REGION || names_pool {
            0
        } else {
            index
        };
        let order = (blank("order").with("command", command.to_bytes()))
            .with("vi", vi)
            .with("fresh", vi == vis)
            .with("stop", matches!(operation, START_VI | STOP_VI))
            .with("update", matches!(operation, START_VI | UPDATE_VI))
            .with("acknowledge", operation == ACKNOWLEDGE_VI)
            .with("start", operation == START_VI)
            .with("start_pool", operation == START_POOL)
            .with("stop_pool", operation == STOP_POOL)
            .with("arm_pool", operation == ARM_POOL)
            .with("pool_setup", &argument[..PoolSetup::BYTES])
            .with("setup", argument);
        expected.extend([Effect::Launch(order), Effect::Fence]);
    }
    let answer = (blank("answers_answer").with("index", index))
        .with("refused", !accepted)
        .with("set_cq", accepted && operation == SET_CQ)
        .with("setup", &argument[..CqSetup::BYTES]);
    expected.push(Effect::Answer(answer));
    assert_eq!(effects, expected, "{command:?}");

    *count += u16::from(accepted && index == *count);
    assert_eq!(card.bench.get("vi_count"), u64::from(used.vis));
    card.bench.set("regions_used", used.regions);
    card.bench.set("answers_used", used.cqs);
    accepted
}

#[test]
fn commands_in_any_order_take_their_steps_or_are_refused_without_effect() {
    for stall in [0.0, 0.0, 0.0, 0.5] {
        let (mut card, mut rng, mut used) = (Bar::new(stall), rng(), Used::default());
        let outcomes = (0..600).map(|_| run_random_command(&mut card, &mut rng, &mut used));
        let accepted = outcomes.filter(|accepted| *accepted).count();
        assert!((200..500).contains(&accepted), "{accepted}");
        let full = [SIZES.vis, SIZES.regions, SIZES.cqs];
        assert_eq!([used.vis, used.regions, used.cqs].map(usize::from), full);
    }
}
