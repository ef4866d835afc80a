//! Feeds and drains a block's streams, with random stalls.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use fastrand::Rng;
use rust_hdl_core::prelude::{TypeDescriptor, TypeField, TypeKind};

use super::model::Instance;
use super::value::{Pack, Value, net_of};

/// The test's end of one stream.
pub(super) struct Stream {
    valid: String,
    /// Absent if the stream cannot be stalled.
    ready: Option<String>,
    /// Each port that carries a part of the item, and the path of that part.
    parts: Vec<(String, &'static str)>,
    zero: Value,
    /// Whether items go into the block.
    inward: bool,
    /// Whether an item, once offered, must stay until it is taken.
    steady: bool,
    /// Whether `valid` must stay high from a packet's first beat to its last, and whether it must now.
    gapless: bool,
    mid_packet: bool,
    /// The item that was offered in the last cycle and not taken.
    stalled: Option<Value>,
    items: VecDeque<Value>,
    cycles: Vec<u64>,
    stall: f64,
    rng: Rng,
}

impl Stream {
    #[track_caller]
    pub fn new(block: &Instance, name: &str, inward: bool, stall: f64) -> Self {
        let axi = block.has(&format!("{name}_tvalid"));
        let prefix = format!("{name}_{}", if axi { "t" } else { "" });
        let (parts, net) = if axi {
            let parts = ["tdata", "tkeep", "tlast", "tuser"];
            let parts = parts.map(|part| (format!("{name}_{part}"), part));
            let field = |(port, part): &(String, &str)| {
                Box::new(TypeField {
                    fieldname: (*part).to_owned(),
                    kind: block.net(port).descriptor.clone(),
                })
            };
            let beat = TypeDescriptor {
                name: "Beat".to_owned(),
                kind: TypeKind::Composite(parts.iter().map(field).collect()),
            };
            let width = parts.iter().map(|(port, _)| block.net(port).width).sum();
            (parts.to_vec(), net_of(beat, width))
        } else {
            let port = match block.has(name) {
                true => name.to_owned(),
                false => format!("{name}_data"),
            };
            let net = block.net(&port).clone();
            (vec![(port, "")], net)
        };
        Self {
            valid: format!("{prefix}valid"),
            ready: Some(format!("{prefix}ready")).filter(|port| block.has(port)),
            parts,
            zero: Value::zero(net),
            inward,
            steady: axi,
            gapless: false,
            mid_packet: false,
            stalled: None,
            items: VecDeque::new(),
            cycles: Vec::new(),
            stall,
            rng: crate::rng(),
        }
    }

    /// Sets the block's inputs for the cycle that starts now.
    pub fn drive(&mut self, block: &mut Instance) {
        let willing = self.rng.f64() >= self.stall;
        if !self.inward {
            if let Some(ready) = &self.ready {
                block.write(ready, &[willing.into()]);
            }
        } else if self.stalled.is_none() {
            let offer = self.items.front().filter(|_| willing).cloned();
            block.write(&self.valid, &[offer.is_some().into()]);
            let item = offer.unwrap_or_else(|| self.zero.clone().randomized(&mut self.rng));
            for (port, path) in &self.parts {
                block.write(port, &item.bytes(path));
            }
        }
    }

    /// Notes what passes at the edge that ends `cycle`.
    pub fn sample(&mut self, block: &mut Instance, cycle: u64) {
        let offer = block.read(&self.valid).flag("").then(|| {
            let gather =
                |item: Value, (port, path): &(String, &str)| item.with(path, block.read(port));
            self.parts.iter().fold(self.zero.clone(), gather)
        });
        if let Some(stalled) = self.stalled.take().filter(|_| self.steady) {
            let valid = &self.valid;
            let change = "the offer changed before it was taken";
            assert_eq!(offer, Some(stalled), "{valid}, cycle {cycle}: {change}");
        }
        let Some(item) = offer else {
            assert!(!self.mid_packet, "{}, cycle {cycle}: a gap", self.valid);
            return;
        };
        self.mid_packet = self.gapless && !item.flag("tlast");
        if (self.ready.as_ref()).is_some_and(|ready| !block.read(ready).flag("")) {
            self.stalled = Some(item);
            return;
        }
        self.cycles.push(cycle);
        if self.inward {
            self.items.pop_front();
        } else {
            self.items.push_back(item);
        }
    }

    /// Withdraws from the handshake and forgets all items, as a neighbour does in reset.
    pub fn reset(&mut self, block: &mut Instance) {
        self.stalled = None;
        self.mid_packet = false;
        self.items.clear();
        if self.inward {
            block.write(&self.valid, &[0]);
        }
    }
}

/// Offers items to a block, in order. Between items, the data is random.
#[derive(Clone)]
pub struct Driver(pub(super) Rc<RefCell<Stream>>);

impl Driver {
    /// An item of the stream's type, all zero.
    pub fn item(&self) -> Value {
        self.0.borrow().zero.clone()
    }

    /// Queues an item. It can be offered from the next cycle on.
    #[track_caller]
    pub fn push<Kind>(&self, item: impl Pack<Kind>) {
        let item = self.item().with("", item);
        self.0.borrow_mut().items.push_back(item);
    }

    /// The items that the block has yet to take.
    pub fn len(&self) -> usize {
        self.0.borrow().items.len()
    }

    /// Whether the block has taken every item.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The cycle in which each item was taken.
    pub fn cycles(&self) -> Vec<u64> {
        self.0.borrow().cycles.clone()
    }

    /// Sets the chance, from 0 to 1, that the next item is held back for a cycle.
    pub fn set_stall(&self, chance: f64) {
        self.0.borrow_mut().stall = chance;
    }
}

/// Takes items from a block, and keeps them in order.
#[derive(Clone)]
pub struct Monitor(pub(super) Rc<RefCell<Stream>>);

impl Monitor {
    /// Fails the test if the block withdraws or changes an offer. AXI streams always do this.
    #[must_use]
    pub fn steady(self) -> Self {
        self.0.borrow_mut().steady = true;
        self
    }

    /// Fails the test if an AXI stream pauses within a packet.
    #[must_use]
    pub fn gapless(self) -> Self {
        self.0.borrow_mut().gapless = true;
        self
    }

    /// Removes the oldest item kept.
    pub fn pop(&self) -> Option<Value> {
        self.0.borrow_mut().items.pop_front()
    }

    /// Removes all items kept.
    pub fn take(&self) -> Vec<Value> {
        self.0.borrow_mut().items.drain(..).collect()
    }

    /// The number of items kept.
    pub fn len(&self) -> usize {
        self.0.borrow().items.len()
    }

    /// Whether no item is kept.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The cycle in which each item came, whether it is still kept or not.
    pub fn cycles(&self) -> Vec<u64> {
        self.0.borrow().cycles.clone()
    }

    /// Sets the chance, from 0 to 1, that `ready` is low in a cycle, from the next on.
    pub fn set_stall(&self, chance: f64) {
        self.0.borrow_mut().stall = chance;
    }
}
