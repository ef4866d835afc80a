//! The Rust examples and the guide's two programs, between real processes and through the RTL.

use std::fs;
use std::path::{Path, PathBuf};

use crate::scratch::{Job, Scratch};

fn checkout(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

/// Builds a program against the `vipl` crate alone.
fn build(scratch: &Scratch, source: &Path, program: &str) {
    let library = std::env::current_exe()
        .unwrap()
        .with_file_name("libvipl.rlib");
    let mut rustc = std::process::Command::new("rustc");
    rustc.args(["--edition=2024", "-Dwarnings", "--extern"]);
    rustc.arg(format!("vipl={}", library.display()));
    rustc.arg("-L").arg(library.parent().unwrap());
    Job::start(rustc.arg(source).arg("-o").arg(scratch.path(program))).succeeds();
}

fn with_example(name: &str) -> Scratch {
    let scratch = Scratch::new();
    build(&scratch, &checkout(&format!("examples/{name}.rs")), "rust");
    scratch
}

#[test]
fn pingpong_runs_with_itself_and_with_the_c_one_at_either_end() {
    let scratch = with_example("pingpong");
    scratch.build("examples/pingpong.c");
    let output = scratch
        .viaduct(&["run", "-n", "2", "--", "./rust"])
        .succeeds();
    assert!(output.starts_with("100 round trips with node1"), "{output}");
    for (listener, caller) in [("rust", "pingpong"), ("pingpong", "rust")] {
        let script = format!(
            "if [ $VIADUCT_RANK = 0 ]; then ./{listener} --listen; else ./{caller} --peer node0; fi"
        );
        let output = scratch.script("2", &script).succeeds();
        assert!(output.starts_with("100 round trips with node0"), "{output}");
    }
    scratch.assert_clean();
}

#[test]
fn rdma_runs_by_rank_and_by_name() {
    let scratch = with_example("rdma");
    for (nodes, script, peers) in [
        ("2", "./rust", ["node0", "node1"]),
        (
            "3",
            "[ $VIADUCT_RANK = 1 ] || ./rust --peer node$((2 - VIADUCT_RANK))",
            ["node0", "node2"],
        ),
    ] {
        let output = scratch.script(nodes, script).succeeds();
        let mut lines = Vec::from_iter(output.lines());
        lines.sort_unstable();
        let expected = |peer| format!("Wrote 131072 bytes to {peer}, and read them back.");
        assert_eq!(lines, peers.map(expected));
    }
}

#[test]
fn the_examples_say_what_is_wrong() {
    for name in ["pingpong", "rdma"] {
        let scratch = with_example(name);
        let start =
            |arguments: &[&str]| Job::start(scratch.command(scratch.path("rust")).args(arguments));
        start(&["--peer"]).fails(1, "--peer HOST");
        start(&["--peer", "node1"]).fails(1, "VIADUCT_NIC is not set");
        let ended = scratch.script("1", "./rust --peer nowhere.invalid").end();
        assert_eq!(ended.code, Some(1), "{ended:?}");
        assert!(
            ended.errors.contains("nowhere.invalid: unknown host"),
            "{ended:?}"
        );
    }
}

#[test]
fn the_blocks_of_the_guide_make_two_programs_that_work_with_each_other() {
    let scratch = Scratch::new();
    let guide = fs::read_to_string(checkout("docs/guide.md")).unwrap();
    for (language, file) in [("c\n", "c.c"), ("rust\n", "rust.rs")] {
        let blocks = guide
            .split("```")
            .filter_map(|it| it.strip_prefix(language));
        fs::write(scratch.path(file), String::from_iter(blocks)).unwrap();
    }
    scratch.build(scratch.path("c.c").to_str().unwrap());
    build(&scratch, &scratch.path("rust.rs"), "rust");
    let expected = String::from_iter((0..100).map(|number| format!("message {number}\n")));
    for (sender, receiver) in [("c", "rust"), ("rust", "c")] {
        let script = format!("if [ $VIADUCT_RANK = 0 ]; then ./{sender}; else ./{receiver}; fi");
        assert_eq!(scratch.script("2", &script).succeeds(), expected);
    }
}
