//! A compiled block and its instances. All of the harness's `unsafe` is here.

use std::collections::BTreeMap;
use std::ffi::{c_char, c_int, c_void};
use std::ptr;
use std::sync::{Arc, Mutex, PoisonError};

use libloading::Library;
use rust_hdl_core::prelude::{AtomKind, Bit, Block, Synth};
use viaduct_hw::emit::{Net, elaborate, lint};

use super::compile;
use super::trace::Trace;
use super::value::Value;

/// The functions of `shim.cpp`.
#[derive(Clone, Copy)]
struct Shim {
    create: unsafe extern "C" fn(c_int, *const c_char, *mut *mut u8) -> *mut c_void,
    eval: unsafe extern "C" fn(*mut c_void),
    dump: unsafe extern "C" fn(*mut c_void, u64),
    destroy: unsafe extern "C" fn(*mut c_void),
}

/// A block, compiled. A test that needs many benches saves time by making them from one model.
#[derive(Clone)]
pub struct Model {
    shim: Shim,
    /// Under their names in the Verilog.
    ports: Vec<Arc<Net>>,
}

impl Model {
    /// Generates the block's Verilog, lints it, and compiles it unless an earlier run has.
    pub fn new<B: Block>(build: impl FnOnce() -> B + Send) -> Self {
        let design = elaborate("top", build);
        let findings = lint::check(&design.top);
        let lines: String = findings.iter().map(|it| format!("\n{it}")).collect();
        assert!(
            findings.is_empty(),
            "the Verilog departs from the Rust:{lines}"
        );

        let mut ports: Vec<_> = design.top.ports().cloned().collect();
        for port in &mut ports {
            port.name = port.name.replace('$', "_");
        }
        let reset = |port: &Net| {
            Some(Net {
                name: format!("{}reset", port.name.strip_suffix("clock")?),
                descriptor: Bit::descriptor(),
                ..*port
            })
        };
        ports.extend(ports.iter().filter_map(reset).collect::<Vec<_>>());

        let names: Vec<_> = ports.iter().map(|port| port.name.as_str()).collect();
        let trace = Trace::requested().is_some();
        let path = compile::shared_object(name_of::<B>(), &design.verilog, &names, trace)
            .expect("the target directory can be written");
        // SAFETY: the library was built from `shim.cpp`, whose functions have the types in `Shim`.
        // It is never unloaded, so they stay valid.
        let shim = unsafe {
            let library = Box::leak(Box::new(Library::new(path).expect("the model loads")));
            let missing = "the shim has this function";
            Shim {
                create: *library.get(b"block_create").expect(missing),
                eval: *library.get(b"block_eval").expect(missing),
                dump: *library.get(b"block_dump").expect(missing),
                destroy: *library.get(b"block_destroy").expect(missing),
            }
        };
        let ports = ports.into_iter().map(Arc::new).collect();
        Self { shim, ports }
    }
}

/// The name of a type, without its path and parameters.
fn name_of<B>() -> &'static str {
    let name = std::any::type_name::<B>();
    let name = name.split_once('<').map_or(name, |(name, _)| name);
    name.rsplit_once("::").map_or(name, |(_, name)| name)
}

/// One running copy of a model.
pub(super) struct Instance {
    shim: Shim,
    handle: *mut c_void,
    /// Verilator holds each port as a little-endian number, in at least as many bytes as it needs.
    ports: BTreeMap<String, (Arc<Net>, *mut u8)>,
    /// Whether an input has changed since the last evaluation.
    stale: bool,
    trace: Option<Trace>,
}

impl Instance {
    /// Its inputs are zero, and its registers and RAMs hold values that `seed` decides.
    pub fn new(model: &Model, seed: u32) -> Self {
        // Seeding one instance restarts Verilator's generator in every thread.
        static SEEDING: Mutex<()> = Mutex::new(());
        let _alone = SEEDING.lock().unwrap_or_else(PoisonError::into_inner);

        let trace = Trace::claim();
        let file = trace.as_ref().map_or(ptr::null(), |it| it.file.as_ptr());
        // Verilator takes a seed of 0 as leave to choose its own.
        let seed = (seed >> 1).max(1) as c_int;
        let mut addresses = vec![ptr::null_mut(); model.ports.len()];
        // SAFETY: `file` is null or a C string, and the shim was built to store one address for
        // each of the model's ports.
        let handle = unsafe { (model.shim.create)(seed, file, addresses.as_mut_ptr()) };
        let ports = model.ports.iter().zip(addresses);
        let mut instance = Self {
            shim: model.shim,
            handle,
            ports: ports
                .map(|(net, address)| (net.name.clone(), (net.clone(), address)))
                .collect(),
            stale: true,
            trace,
        };
        for port in model.ports.iter().filter(|port| is_input(port)) {
            instance.write(&port.name, Value::zero(port.clone()).raw());
        }
        instance.settle();
        instance
    }

    pub fn has(&self, port: &str) -> bool {
        self.ports.contains_key(port)
    }

    #[track_caller]
    pub fn net(&self, port: &str) -> &Arc<Net> {
        &self.port(port).0
    }

    /// An output is read after the inputs have had their effect.
    #[track_caller]
    pub fn read(&mut self, port: &str) -> Value {
        if !is_input(self.net(port)) {
            self.settle();
        }
        let (net, address) = self.port(port);
        let mut value = Value::zero(net.clone());
        let bytes = value.raw_mut();
        // SAFETY: the port lives as long as `self`, and is no smaller than a value of its net.
        unsafe { address.copy_to(bytes.as_mut_ptr(), bytes.len()) };
        value
    }

    #[track_caller]
    pub fn write(&mut self, port: &str, bytes: &[u8]) {
        let (net, address) = self.port(port);
        assert!(is_input(net), "`{port}` is an output");
        assert_eq!(bytes.len(), net.width.div_ceil(8));
        // SAFETY: the port lives as long as `self`, and the length was just checked.
        unsafe { address.copy_from(bytes.as_ptr(), bytes.len()) };
        self.stale = true;
    }

    /// Lets the inputs have their effect, and records the outcome in the waves.
    pub fn commit(&mut self, nanoseconds: u64) {
        self.settle();
        if (self.trace.as_mut()).is_some_and(|trace| trace.wants(nanoseconds)) {
            // SAFETY: the handle is live until `drop`.
            unsafe { (self.shim.dump)(self.handle, nanoseconds) };
        }
    }

    pub fn settle(&mut self) {
        if std::mem::take(&mut self.stale) {
            // SAFETY: the handle is live until `drop`.
            unsafe { (self.shim.eval)(self.handle) };
        }
    }

    #[track_caller]
    fn port(&self, name: &str) -> &(Arc<Net>, *mut u8) {
        match self.ports.get(name) {
            Some(port) => port,
            None => panic!("no port is called `{name}`: use {:?}", self.ports.keys()),
        }
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        // SAFETY: the handle came from `create`, and is not used again.
        unsafe { (self.shim.destroy)(self.handle) };
    }
}

fn is_input(port: &Net) -> bool {
    port.kind == AtomKind::InputParameter
}
