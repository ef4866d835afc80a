//! What only the source shows: rust-hdl takes `..=` for `..`, and drops the loop's last turn.

use std::fs;
use std::path::{Path, PathBuf};

/// The numbered lines, less comments, of every `#[hdl_gen]` function in a formatted file.
fn rtl_lines(source: &str) -> Vec<(usize, &str)> {
    let mut lines = Vec::new();
    let mut closing_line = None;
    for (number, line) in (1..).zip(source.lines()) {
        if let Some(indent) = line.strip_suffix("#[hdl_gen]") {
            closing_line = Some(format!("{indent}}}"));
        } else if closing_line.as_deref() == Some(line) {
            closing_line = None;
        } else if closing_line.is_some() {
            lines.push((number, line.split_once("//").map_or(line, |(code, _)| code)));
        }
    }
    lines
}

fn inclusive_ranges(source: &str) -> Vec<usize> {
    let lines = rtl_lines(source).into_iter();
    let hits = lines.filter(|(_, code)| code.contains("..="));
    hits.map(|(number, _)| number).collect()
}

fn files(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|it| files(&it.unwrap().path())).collect(),
        Err(_) => vec![path.to_owned()],
    }
}

#[test]
fn the_rtl_has_no_inclusive_range() {
    let (mut checked, mut findings) = (0, String::new());
    for folder in ["hw/src", "fpga-boards/src"] {
        for file in files(&viaduct_hw_tests::workspace().join(folder)) {
            let source = fs::read_to_string(&file).unwrap();
            checked += rtl_lines(&source).len();
            for number in inclusive_ranges(&source) {
                findings += &format!("\n{}:{number}", file.display());
            }
        }
    }
    assert!(checked > 0, "no RTL was found");
    assert!(findings.is_empty(), "write `..`, not `..=`:{findings}");
}

#[test]
fn an_inclusive_range_is_caught_only_in_rtl() {
    let source = "\
impl Logic for Planted {
    #[hdl_gen]
    fn update(&mut self) {
        for i in 0..4 { // Not 0..=3.
        }
        for i in 0..=3 {}
    }
}
const VALID: RangeInclusive<u8> = 1..=8;
";
    assert_eq!(inclusive_ranges(source), [6]);
}
