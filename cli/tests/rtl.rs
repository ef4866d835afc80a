//! `viaduct rtl`, as a user runs it.

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

fn rtl(directory: &Path) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_viaduct"));
    command.args(["rtl", "-o"]).arg(directory).output().unwrap()
}

#[test]
fn writes_the_card_into_a_new_directory_with_the_ports_of_the_manual() {
    let scratch = tempfile::tempdir().unwrap();
    let directory = scratch.path().join("my design/rtl");
    assert!(rtl(&directory).status.success());
    let verilog = fs::read_to_string(directory.join("viaduct.v")).unwrap();
    assert!(verilog.starts_with("// SPDX-License-Identifier: MIT OR Apache-2.0\n// Viaduct "));

    let (_, ports) = verilog.split_once("module viaduct(").unwrap();
    let manual = include_str!("../../docs/commands.md");
    for port in ports[..ports.find(')').unwrap()].split(',') {
        let stream = port
            .split_once("_t")
            .map(|(stream, _)| format!("{stream}_*"));
        let mut names = stream.iter().map(String::as_str).chain([port]);
        assert!(
            names.any(|name| manual.contains(&format!("`{name}`"))),
            "{port} is not in the manual"
        );
    }
}

#[test]
fn says_in_one_line_that_a_directory_cannot_be_written() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let output = rtl(file.path());
    let message = String::from_utf8(output.stderr).unwrap();
    assert!(!output.status.success());
    assert_eq!(message.lines().count(), 1, "{message}");
    assert!(message.contains("give -o another directory"), "{message}");
}
