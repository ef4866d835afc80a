//! Stable rustdoc takes any error for a `compile_fail` example's own, so this checks their codes.

use std::process::Command;

const GUARANTEES: &str = include_str!("../src/safe/guarantees.md");

/// The codes of the errors that a library with this source has.
fn errors(source: &str) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("example.rs"), source).unwrap();
    let test = std::env::current_exe().unwrap();
    let mut rustc = Command::new("rustc");
    rustc.args(["--edition=2024", "--crate-type=lib", "--emit=metadata"]);
    rustc.args(["--error-format=short", "-Awarnings", "--extern"]);
    let library = test.with_file_name("libvipl.rlib");
    rustc.arg(format!("vipl={}", library.display()));
    rustc.arg("-L").arg(test.parent().unwrap());
    rustc.arg("--out-dir").arg(folder.path());
    let output = rustc.arg(folder.path().join("example.rs")).output();
    let messages = String::from_utf8(output.unwrap().stderr).unwrap();
    let codes = messages.split("error[").skip(1);
    codes.map(|rest| rest[..5].to_owned()).collect()
}

#[test]
fn each_forbidden_use_fails_for_its_own_reason_alone() {
    let examples = Vec::from_iter(GUARANTEES.split("```compile_fail,").skip(1));
    assert_eq!(examples.len(), GUARANTEES.matches("```").count() / 2);
    for example in examples {
        let (example, _) = example.split_once("```").unwrap();
        let (code, source) = example.split_once('\n').unwrap();
        assert_eq!(errors(&source.replace("# ", "")), [code], "{source}");
    }
}
