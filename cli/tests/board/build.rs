//! `board list`, `board project` and `board build`.

use std::fs;
use std::process::Command;

use viaduct_boards::{AS02MC04, U50};

use crate::bench::{AWKWARD, Bench, Outcome};
use crate::stand_ins;

fn run(bench: &Bench, words: &[&str]) -> Outcome {
    Outcome::of(&mut bench.command(words))
}

#[test]
fn the_boards_are_listed_and_a_wrong_name_gets_the_list() {
    let bench = Bench::u50();
    let list = run(&bench, &["list"]);
    list.said("AMD Alveo U50: xcu50-fsvh2104-2-e, PCIe Gen3 x16, 100G Ethernet");
    list.said("Alibaba AS02MC04: xcku3p-ffvb676-1-e, PCIe Gen3 x8, 10G Ethernet");
    let wrong = run(&bench, &["project", "u250", "-o", "out"]);
    wrong
        .failed("choose one of: as02mc04")
        .failed("`viaduct board project --help`");
}

#[test]
fn a_project_builds_after_it_has_moved_and_spares_the_users_files() {
    let bench = Bench::without_card(U50);
    bench.write("first/rtl/mine.v", "mine");
    run(&bench, &["project", "U50", "-o", "first"]).said("wrote the project");
    fs::rename(bench.path("first"), bench.path(AWKWARD)).unwrap();

    let mut vivado = Command::new("vivado");
    stand_ins::surround(&mut vivado, &bench.path(""), "");
    vivado
        .current_dir(bench.path(AWKWARD))
        .args(["-mode", "batch", "-source", "build.tcl"]);
    Outcome::of(&mut vivado).said("viaduct finished");
    assert!(bench.path(AWKWARD).join("viaduct-u50.bit").is_file());

    // What it wrote itself, even for another board, it replaces. An edit it does not.
    let again = ["project", "as02mc04", "-o", AWKWARD];
    run(&bench, &again).said("AS02MC04");
    let read = |name| fs::read_to_string(bench.path(AWKWARD).join(name)).unwrap();
    assert!(read("rtl/top.sv").contains("sfp_rx_p"));
    bench.write(&format!("{AWKWARD}/constraints/board.xdc"), "# edited");
    run(&bench, &again).failed("board.xdc\" is yours, or has been edited");
    assert_eq!(
        [read("constraints/board.xdc"), read("rtl/mine.v")],
        ["# edited", "mine"]
    );
}

#[test]
fn a_project_is_not_written_over_anything_else() {
    let bench = Bench::without_card(U50);
    bench.write("a/rtl/top.sv", "mine");
    run(&bench, &["project", "u50", "-o", "a"]).failed("top.sv\" is yours");
    assert_eq!(fs::read_dir(bench.path("a")).unwrap().count(), 1);

    bench.write("b/viaduct-u50.work/notes", "mine");
    run(&bench, &["build", "u50", "-o", "b"]).failed("a build would replace");
    assert!(bench.path("b/viaduct-u50.work/notes").exists());

    run(&bench, &["project", "u50", "-o", "image.bit"]).failed("give -o another directory");

    let running = fs::File::open(bench.path("a")).unwrap();
    running.lock().unwrap();
    run(&bench, &["build", "u50", "-o", "a"]).failed("a build is running");
}

#[test]
fn an_image_that_is_built_can_be_loaded_and_a_failed_build_leaves_none() {
    let bench = Bench::u50();
    let (build, image) = (
        ["build", "u50", "-o", AWKWARD],
        format!("{AWKWARD}/viaduct-u50.bit"),
    );
    run(&bench, &build).said("timing is met, and the image is");
    Outcome::of(&mut bench.flash_command(&image, "")).said("the card is back");

    let bench = bench.given("hold -0.05");
    run(&bench, &build).failed("timing is not met, so there is no image: hold slack is -0.05 ns");
    assert!(!bench.path(&image).exists());
}

#[test]
fn a_build_names_what_is_wrong_with_vivado() {
    let bench = Bench::without_card(AS02MC04).given("release 2023.1");
    let build = ["build", "as02mc04"];
    let missing = Outcome::of(bench.command(&build).env("PATH", bench.path("")));
    missing.failed("Vivado is not on PATH; install release 2025.2");
    run(&bench, &["build", "as02mc04", "--vivado", "image.bit"]).failed("is not a program");
    assert!(!bench.path("viaduct-as02mc04").exists());

    run(&bench, &build).failed("this is Vivado 2023.1, and the scripts are for 2025.2");
    run(&bench, &["build", "as02mc04", "--any-release", "-j", "8"]).said("timing is met");
    let image = bench.path("viaduct-as02mc04/viaduct-as02mc04.bit");
    assert!(image.is_file());

    let bench = bench.given("vanishes 1");
    run(&bench, &build).failed("Vivado stopped before its script's end");
    assert!(!image.exists());
}
