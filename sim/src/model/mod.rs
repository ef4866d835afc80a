//! The Verilated cards. `shim.cpp` declares the same structs and functions.

use crate::stream::Stream;
use std::ffi::{CStr, c_char, c_void};

/// The pins of one card, in one cycle.
#[derive(Clone, Default)]
#[repr(C)]
pub(crate) struct Ports {
    pub cq: Stream,
    pub cc: Stream,
    pub rq: Stream,
    pub rc: Stream,
    pub tx: Stream,
    pub rx: Stream,
    pub skipped: u32,
    pub sleep: u32,
    /// As in configuration space: 128 bytes times 2 to this power.
    pub max_payload: u8,
    /// Likewise.
    pub max_read_request: u8,
    pub extended_tags: bool,
    pub bus_master: bool,
    pub reset: bool,
    pub idle: bool,
}

unsafe extern "C" {
    safe fn viaduct_model_new(cards: usize, seed: i32, traced: bool) -> *mut c_void;
    fn viaduct_model_free(model: *mut c_void);
    fn viaduct_model_settle(model: *mut c_void, card: usize, ports: *mut Ports);
    fn viaduct_model_clock(model: *mut c_void, card: usize);
    fn viaduct_model_open_waves(model: *mut c_void, path: *const c_char);
    fn viaduct_model_dump_waves(model: *mut c_void, nanoseconds: u64);
    fn viaduct_model_close_waves(model: *mut c_void);
}

/// The cards of one cluster. They share a file of waves and nothing else.
pub(crate) struct Model {
    model: *mut c_void,
    cards: usize,
}

// SAFETY: the C++ object has one owner, and names its context anew in each call that needs one.
unsafe impl Send for Model {}

impl Model {
    /// Every register and RAM starts with a value drawn from `random`.
    pub fn new(cards: usize, random: &mut fastrand::Rng, waves: Option<&CStr>) -> Self {
        // Verilator takes a seed of 0 as a request for an unrepeatable one.
        let model = viaduct_model_new(cards, random.i32(1..), waves.is_some());
        if let Some(path) = waves {
            // SAFETY: the model is live, and the path is copied before the call returns.
            unsafe { viaduct_model_open_waves(model, path.as_ptr()) };
        }
        Self { model, cards }
    }

    /// Lowers a card's clock, applies the inputs of `ports` and fills in the outputs.
    pub fn settle(&mut self, card: usize, ports: &mut Ports) {
        assert!(card < self.cards);
        // SAFETY: the model is live, the card exists, and `Ports` has the shim's layout.
        unsafe { viaduct_model_settle(self.model, card, ports) }
    }

    /// Raises a card's clock.
    pub fn clock(&mut self, card: usize) {
        assert!(card < self.cards);
        // SAFETY: the model is live and the card exists.
        unsafe { viaduct_model_clock(self.model, card) }
    }

    /// Adds every signal's value to the waves, if they are open.
    pub fn dump_waves(&mut self, nanoseconds: u64) {
        // SAFETY: the model is live.
        unsafe { viaduct_model_dump_waves(self.model, nanoseconds) }
    }

    /// Completes the file of waves, which cannot be read before.
    pub fn close_waves(&mut self) {
        // SAFETY: the model is live.
        unsafe { viaduct_model_close_waves(self.model) }
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        // SAFETY: the model is live, and is not used again.
        unsafe { viaduct_model_free(self.model) }
    }
}
