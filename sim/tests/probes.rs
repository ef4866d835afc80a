//! What the build says when the RTL no longer has a signal that a probe names.

#[path = "../build/probes.rs"]
#[expect(dead_code, reason = "no model is built here")]
mod probes;
#[path = "../src/probes/stages.rs"]
#[expect(dead_code, reason = "only the probes matter here")]
mod stages;

use probes::Probes;
use viaduct_hw::emit::Module;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// The design, with `from` replaced in the name of every block and signal.
fn renamed(module: &Module, from: &str, to: &str) -> Module {
    let mut nets = module.nets.clone();
    (nets.iter_mut()).for_each(|net| net.name = net.name.replace(from, to));
    Module {
        name: module.name.replace(from, to),
        nets,
        children: Vec::from_iter(module.children.iter().map(|it| renamed(it, from, to))),
        code: module.code.clone(),
    }
}

#[test]
fn a_renamed_block_stream_or_signal_is_named_with_the_file_to_mend() {
    let top = viaduct_boards::U50.design().top;
    assert!(Probes::find(&top).is_ok());
    for (name, term) in [
        ("dispatcher", "`send.dispatcher.coming`"),
        ("arrivals", "`receive.sequencer.arrivals`"),
        ("batch_valid", "`send.scheduler.batch_valid`"),
    ] {
        let error = Probes::find(&renamed(&top, name, "other")).map(drop);
        let message = error.unwrap_err().to_string();
        let start = format!("sim/src/probes/stages.rs watches {term}, but ");
        assert!(message.starts_with(&start), "{message}");
    }
}
