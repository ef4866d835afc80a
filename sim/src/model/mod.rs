//! The Verilated cards. `shim.cpp` is compiled once for each board, and fills in [`Functions`].

mod ports;
#[cfg(test)]
mod tests;

pub(crate) use ports::{MacPorts, Ports, Word, clocks};

use crate::time::Picoseconds;
use crate::world::lock;
use std::ffi::{CStr, c_char, c_void};
use std::sync::Mutex;
use viaduct_boards::Board;

#[repr(C)]
struct Functions {
    create: unsafe extern "C" fn(
        cards: usize,
        seed: i32,
        traced: bool,
        nodes: *const usize,
    ) -> *mut c_void,
    destroy: unsafe extern "C" fn(model: *mut c_void),
    settle: unsafe extern "C" fn(model: *mut c_void, card: usize, high: u8, ports: *mut Ports),
    set_clocks: unsafe extern "C" fn(model: *mut c_void, card: usize, high: u8),
    drive_mac: unsafe extern "C" fn(model: *mut c_void, card: usize, ports: *const MacPorts),
    sample_mac: unsafe extern "C" fn(model: *mut c_void, card: usize, ports: *mut MacPorts),
    find_signal: unsafe extern "C" fn(
        model: *mut c_void,
        card: usize,
        scope: *const c_char,
        signal: *const c_char,
    ) -> *const u8,
    open_waves: unsafe extern "C" fn(model: *mut c_void, path: *const c_char),
    dump_waves: unsafe extern "C" fn(model: *mut c_void, time: Picoseconds),
    close_waves: unsafe extern "C" fn(model: *mut c_void),
}

/// One bit inside a card, and the level that it must have.
struct Tap {
    scope: &'static CStr,
    signal: &'static CStr,
    bit: usize,
    level: bool,
}

/// The taps of each probe.
type Taps = &'static [&'static [Tap]];

/// A board's name, its functions and its taps.
type Entry = (&'static str, extern "C" fn() -> &'static Functions, Taps);

// Defines `MODELS`: an entry for each board that was built.
include!(concat!(env!("OUT_DIR"), "/models.rs"));

/// Seeding one model restarts the random numbers of all, so they are made one at a time.
/// This counts them.
static CONSTRUCTION: Mutex<usize> = Mutex::new(0);

/// The boards that this build can simulate.
pub fn boards() -> impl Iterator<Item = Board> {
    MODELS.iter().filter_map(|(name, ..)| Board::named(name))
}

/// A probe in one card of a [`Model`].
pub(crate) struct Condition {
    /// That of its model.
    serial: usize,
    /// For each tap: its byte, the bit in that, and its level.
    taps: Vec<(*const u8, u8, bool)>,
}

// SAFETY: its pointers are followed only by their model, which has one owner.
unsafe impl Send for Condition {}

/// The cards of one cluster. They share a file of waves and nothing else.
pub(crate) struct Model {
    functions: &'static Functions,
    model: *mut c_void,
    cards: usize,
    taps: Taps,
    /// No other model of this process has the same.
    serial: usize,
}

// SAFETY: the C++ object has one owner, and names its context anew in each call that needs one.
unsafe impl Send for Model {}

impl Model {
    /// `board` is one of [`boards`]. Every register and RAM starts with a value drawn from `random`.
    /// There is a card for each of `nodes`, which names it in the waves.
    pub fn new(
        board: &Board,
        nodes: &[usize],
        random: &mut fastrand::Rng,
        waves: Option<&CStr>,
    ) -> Self {
        let found = MODELS.iter().find(|(name, ..)| *name == board.name);
        let &(_, functions, taps) = found.expect("the configuration has been checked");
        let functions = functions();
        let mut made = lock(&CONSTRUCTION);
        *made += 1;
        // Verilator takes a seed of 0 as a request for an unrepeatable one.
        let (cards, seed) = (nodes.len(), random.i32(1..));
        // SAFETY: there is a node for each card, and all are read before the call returns.
        let model = unsafe { (functions.create)(cards, seed, waves.is_some(), nodes.as_ptr()) };
        if let Some(path) = waves {
            // SAFETY: the model is live, and the path is copied before the call returns.
            unsafe { (functions.open_waves)(model, path.as_ptr()) };
        }
        Self {
            functions,
            model,
            cards,
            taps,
            serial: *made,
        }
    }

    /// Applies the inputs of `ports`, with the [`clocks`] of `high` high, and fills in the outputs.
    pub fn settle(&mut self, card: usize, high: u8, ports: &mut Ports) {
        assert!(card < self.cards);
        // SAFETY: the model is live, the card exists, and `Ports` has the shim's layout.
        unsafe { (self.functions.settle)(self.model, card, high, ports) }
    }

    /// Makes the [`clocks`] of `high` high and the others low.
    pub fn set_clocks(&mut self, card: usize, high: u8) {
        assert!(card < self.cards);
        // SAFETY: the model is live and the card exists.
        unsafe { (self.functions.set_clocks)(self.model, card, high) }
    }

    /// Sets the inputs of `ports`. The card's logic sees them in the next of the calls above.
    pub fn drive_mac(&mut self, card: usize, ports: &MacPorts) {
        assert!(card < self.cards);
        // SAFETY: the model is live, the card exists, and `MacPorts` has the shim's layout.
        unsafe { (self.functions.drive_mac)(self.model, card, ports) }
    }

    /// Fills in the outputs of `ports`.
    pub fn sample_mac(&mut self, card: usize, ports: &mut MacPorts) {
        assert!(card < self.cards);
        // SAFETY: as for `drive_mac`.
        unsafe { (self.functions.sample_mac)(self.model, card, ports) }
    }

    /// Finds each probe in a card.
    pub fn conditions(&self, card: usize) -> impl Iterator<Item = Condition> {
        assert!(card < self.cards);
        let find = move |tap: &Tap| {
            let (scope, signal) = (tap.scope.as_ptr(), tap.signal.as_ptr());
            // SAFETY: the model is live, the card exists, and both names end in a zero.
            let bytes = unsafe { (self.functions.find_signal)(self.model, card, scope, signal) };
            assert!(!bytes.is_null(), "Verilator has not kept {:?}", tap.signal);
            // Its words are little-endian, as the shim's copies of the streams assume too.
            (
                bytes.wrapping_add(tap.bit / 8),
                1 << (tap.bit % 8),
                tap.level,
            )
        };
        self.taps.iter().map(move |taps| Condition {
            serial: self.serial,
            taps: taps.iter().map(find).collect(),
        })
    }

    /// Whether each tap of one of this model's [`conditions`](Self::conditions) has its level.
    pub fn holds(&self, condition: &Condition) -> bool {
        assert_eq!(condition.serial, self.serial);
        // SAFETY: each byte lies in a signal of this model, as the build has checked its width.
        let has_level =
            |&(byte, bit, level): &(*const u8, u8, bool)| (unsafe { *byte } & bit != 0) == level;
        condition.taps.iter().all(has_level)
    }

    /// Adds every signal's value to the waves, if they are open.
    pub fn dump_waves(&mut self, time: Picoseconds) {
        // SAFETY: the model is live.
        unsafe { (self.functions.dump_waves)(self.model, time) }
    }

    /// Completes the file of waves, which cannot be read before.
    pub fn close_waves(&mut self) {
        // SAFETY: the model is live.
        unsafe { (self.functions.close_waves)(self.model) }
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        let _alone = lock(&CONSTRUCTION);
        // SAFETY: the model is live, and is not used again.
        unsafe { (self.functions.destroy)(self.model) }
    }
}
