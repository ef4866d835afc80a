//! `viaduct rtl`, as a user runs it.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use viaduct_abi::registers::{Capacity, bar, identity, register};

const MANUAL: &str = include_str!("../../docs/integration.md");

fn rtl(directory: &Path, options: &[&str]) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_viaduct"));
    command.args(["rtl", "-o"]).arg(directory).args(options);
    command.output().unwrap()
}

/// What a program that must succeed has printed.
#[track_caller]
fn printed(output: Output) -> String {
    let complaint = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{complaint}");
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
fn tool(directory: &Path, line: &str) -> String {
    let words: Vec<_> = line.split_whitespace().collect();
    let mut command = Command::new(words[0]);
    let output = command.args(&words[1..]).current_dir(directory).output();
    printed(output.unwrap_or_else(|error| panic!("{line}: {error}; run `make setup`")))
}

/// The one line with which a command has failed.
#[track_caller]
fn refusal(output: Output) -> String {
    let message = String::from_utf8(output.stderr).unwrap();
    assert!(!output.status.success());
    assert_eq!(message.lines().count(), 1, "{message}");
    message
}

/// Whether each port is an input, and its width.
type Ports = BTreeMap<String, (bool, usize)>;

fn declared_ports(verilog: &str) -> Ports {
    let (_, top) = verilog.split_once("module viaduct(").unwrap();
    let port = |line: &str| {
        let words: Vec<_> = line.split_whitespace().collect();
        let input = match *words.first()? {
            "input" => true,
            "output" => false,
            _ => return None,
        };
        let top_bit = words[2]
            .strip_prefix('[')
            .map_or("0", |it| &it[..it.len() - 3]);
        let name = words.last()?.trim_end_matches(';').to_owned();
        Some((name, (input, top_bit.parse::<usize>().unwrap() + 1)))
    };
    let top = &top[..top.find("endmodule").unwrap()];
    top.lines().filter_map(port).collect()
}

/// The manual's rows give names, a direction, and a width for each kind of design that has them.
fn documented_ports(kind: usize) -> Ports {
    let mut ports = Ports::new();
    for line in MANUAL.lines() {
        let cells: Vec<_> = line.split('|').map(str::trim).collect();
        if let ["", names, direction @ ("In" | "Out"), widths @ ..] = &cells[..]
            && let Ok(width) = widths[kind].parse()
        {
            let names = names
                .split(", ")
                .map(|name| name.trim_matches('`').to_owned());
            ports.extend(names.map(|name| (name, (*direction == "In", width))));
        }
    }
    ports
}

#[test]
fn each_design_has_the_ports_of_the_manual_and_comes_with_constraints_and_a_list() {
    let kinds: [&[&str]; 3] = [&[], &["--board", "as02mc04"], &["--core"]];
    for (kind, options) in kinds.into_iter().enumerate() {
        let scratch = tempfile::tempdir().unwrap();
        let directory = scratch.path().join("my design/rtl");
        let paths = printed(rtl(&directory, options));
        let files = ["viaduct.v", "viaduct.xdc", "viaduct.f"].map(|name| directory.join(name));
        assert!(paths.lines().map(Path::new).eq(&files), "{paths}");

        let [verilog, constraints, list] = files.map(|file| fs::read_to_string(file).unwrap());
        assert!(verilog.starts_with("// SPDX-License-Identifier: MIT OR Apache-2.0\n// Viaduct "));
        assert_eq!(declared_ports(&verilog), documented_ports(kind));
        assert_eq!(list, "viaduct.v\n");
        let launches = verilog.matches("cdc_launch <=").count();
        assert_eq!(constraints.matches("set_max_delay").count(), launches);
        assert_eq!(launches == 0, options == ["--core"]);
    }
}

#[test]
fn two_cards_of_the_smallest_and_the_largest_size_work_in_one_design() {
    let scratch = tempfile::tempdir().unwrap();
    let directory = scratch.path();
    let cards = [
        ("left", "--vis 8 --regions 8 --cqs 8"),
        ("right", "--vis 32768 --regions 65536 --cqs 32768 --core"),
    ];
    for (name, options) in cards {
        let options = options.split(' ').chain(["--prefix", name]);
        printed(rtl(directory, &options.collect::<Vec<_>>()));
        let read = |kind| fs::read_to_string(directory.join(format!("{name}.{kind}"))).unwrap();
        for line in read("v").lines().filter(|line| line.starts_with("module ")) {
            assert!(line.starts_with(&format!("module {name}")), "{line}");
        }
        assert!(read("xdc").contains(&format!("read_xdc -ref {name}")));
    }

    let bench = include_str!("data/two_cards.v");
    fs::write(directory.join("two_cards.v"), bench).unwrap();
    let offset = format!("-Ptwo_cards.OFFSET={}", register::CAPACITY);
    tool(
        directory,
        &format!("iverilog {offset} -f left.f -f right.f two_cards.v"),
    );
    let capacity = |vis, regions, cqs| {
        u64::from(Capacity {
            vis,
            regions,
            cqs,
            pools: 64,
            pages: 64,
        })
    };
    let (left, right) = (capacity(8, 8, 8), capacity(32_768, 65_536, 32_768));
    let expected = format!("left {left}\nright {right}\n");
    assert_eq!(tool(directory, "vvp -n a.out"), expected);
}

#[test]
fn a_bad_size_prefix_or_board_is_refused_before_anything_is_written() {
    let vis = "a number from 8 to 32768";
    let (sizes, regions) = ("a power of two from 8 to 32768", "from 8 to 65536");
    let long = "n".repeat(65);
    let cases = [
        ("--cqs", "1000", sizes),
        ("--vis", "4", vis),
        ("--vis", "32769", vis),
        ("--vis", "-8", vis),
        ("--vis", "1,024", "in digits"),
        ("--cqs", "0", sizes),
        ("--cqs", "65536", sizes),
        ("--regions", "131072", regions),
        ("--regions", "99999999999999999999999", regions),
        ("--prefix", "", "a Verilog identifier"),
        ("--prefix", "2nd", "no digit first"),
        ("--prefix", "my-nic", "a Verilog identifier"),
        ("--prefix", "../nic", "a Verilog identifier"),
        ("--prefix", "a$b", "a Verilog identifier"),
        ("--prefix", "brücke", "ASCII"),
        ("--prefix", "two\nlines", "a Verilog identifier"),
        ("--prefix", "wire", "keyword"),
        ("--prefix", "interface", "keyword"),
        ("--prefix", &long, "at most 64"),
        ("--board", "u55", "as02mc04, u50"),
    ];
    let scratch = tempfile::tempdir().unwrap();
    let directory = scratch.path().join("rtl");
    for (option, value, mend) in cases {
        let message = refusal(rtl(&directory, &[option, value]));
        assert!(
            message.contains(option) && message.contains(mend),
            "{message}"
        );
        assert!(!directory.exists());
    }
}

#[test]
fn it_replaces_its_own_files_and_none_of_the_users() {
    let options = ["--core", "--prefix", "top"];
    for name in ["top.v", "top.xdc", "top.f"] {
        let scratch = tempfile::tempdir().unwrap();
        let mine = scratch.path().join(name);
        fs::write(&mine, "mine").unwrap();
        let message = refusal(rtl(scratch.path(), &options));
        assert!(
            message.contains(&format!("{name}\" is not from")),
            "{message}"
        );
        assert_eq!(fs::read_to_string(mine).unwrap(), "mine");
        assert_eq!(fs::read_dir(&scratch).unwrap().count(), 1);
    }
    let scratch = tempfile::tempdir().unwrap();
    for vis in ["8", "12"] {
        let options = [&options[..], &["--vis", vis]].concat();
        printed(rtl(scratch.path(), &options));
        let verilog = fs::read_to_string(scratch.path().join("top.v")).unwrap();
        assert!(verilog.contains(&format!("--vis {vis} ")));
    }
}

#[test]
fn says_in_one_line_that_a_directory_cannot_be_written() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let message = refusal(rtl(file.path(), &[]));
    assert!(message.contains("give -o another directory"), "{message}");
}

#[test]
fn the_manual_asks_for_the_pcie_function_that_the_driver_expects() {
    let facts = [
        format!("Vendor `{:04x}`", identity::PCI_VENDOR),
        format!("device `{:04x}`", identity::PCI_DEVICE),
        format!("class `{:06x}`", identity::PCI_CLASS),
        format!("{} KiB", bar::BYTES / 1024),
        format!("{} vectors", bar::PAGES),
        format!("table at `{:#x}`", bar::MSIX_TABLE),
        format!("pending bits at `{:#x}`", bar::MSIX_PENDING),
    ];
    for fact in facts {
        assert!(MANUAL.contains(&fact), "the manual lacks: {fact}");
    }
}
