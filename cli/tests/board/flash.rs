//! What `board flash` does to a card and its host, and in which order.

use std::fs;

use viaduct_boards::{AS02MC04, U50};

use crate::bench::{AWKWARD, Bench, CARD, Outcome, VIADUCT};
use crate::stand_ins;

const REMOVE: &str = "devices/0000:01:00.0/remove 1";
const RESCAN: &str = "rescan 1";
const LOADER: &str = "--cable digilent_hs2";
const WRITE: &str = "--probe-is-1v8 --write-flash --backup factory.bin";

fn load(bench: &Bench) -> String {
    format!(
        "load {}",
        fs::metadata(bench.path("image.bit")).unwrap().len()
    )
}

fn was_written(bench: &Bench) -> bool {
    bench
        .events()
        .iter()
        .any(|event| event.starts_with("write"))
}

#[test]
fn by_default_it_loads_over_jtag_with_every_function_off_the_bus() {
    let bench = Bench::u50();
    bench
        .flash("")
        .said("repeat it with --pci 0000:01:00.0")
        .said("loaded until power-off, and the card is back at 0000:01:00.0");
    let expected = [
        "drivers/xclmgmt/unbind 0000:01:00.0",
        "drivers/xocl/unbind 0000:01:00.1",
        REMOVE,
        "devices/0000:01:00.1/remove 1",
        &load(&bench),
        RESCAN,
    ];
    assert_eq!(bench.events(), expected);
}

#[test]
fn the_u50s_flash_is_written_above_its_fallback_image() {
    let bench = Bench::without_card(U50);
    bench.add_device(CARD, VIADUCT, Some("vfio-pci"));
    bench
        .flash("--write-flash")
        .said("switch the host off and on");
    let unbind = "drivers/vfio-pci/unbind 0000:01:00.0";
    let loading = [unbind, REMOVE, &load(&bench), RESCAN];
    let writing = [unbind, REMOVE, "write 0x01002000", RESCAN];
    assert_eq!(bench.events(), [loading, writing].concat());
}

#[test]
fn a_flash_file_that_starts_elsewhere_is_not_written() {
    let bench = Bench::u50().given("misplaces 0");
    bench
        .flash("--write-flash")
        .failed("does not start at 0x01002000");
    assert!(!was_written(&bench));
}

#[test]
fn the_as02mc04s_flash_is_saved_before_it_is_written_by_either_programmer() {
    for programmer in ["", LOADER] {
        let bench = Bench::as02mc04();
        bench
            .flash(&format!("{WRITE} {programmer}"))
            .said("the flash is written");
        let mut events = bench.events();
        events.retain(|event| event != "detect");
        let loading = [REMOVE, &load(&bench), RESCAN];
        let read = "read 33554432";
        let writing = [REMOVE, read, read, "write 0x00000000", RESCAN];
        assert_eq!(events, [&loading[..], &writing].concat());
        let backup = fs::read(bench.path("factory.bin")).unwrap();
        assert!(backup.len() == 32 << 20 && backup.starts_with(b"factory image"));
    }
}

#[test]
fn the_flash_is_not_written_after_a_backup_that_failed() {
    for (given, reason) in [
        ("backup_bytes 4096", "read 4096 of"),
        ("noisy 1", "two readings of the flash differ"),
        ("fails read", "stopped answering"),
    ] {
        let bench = Bench::as02mc04().given(given);
        bench.flash(&format!("{WRITE} {LOADER}")).failed(reason);
        assert!(!was_written(&bench) && !bench.path("factory.bin").exists());
    }
}

#[test]
fn the_flash_is_not_written_with_an_image_that_does_not_enumerate() {
    let bench = Bench::u50().given("enumerates 0");
    bench
        .flash("--write-flash")
        .failed("has not enumerated at 0000:01:00.0");
    assert!(!was_written(&bench));

    // The probe is on another card, so this one comes back as it was.
    let bench = Bench::u50().given("slot 0000:09:00");
    bench.flash("--write-flash").failed("has not enumerated");
    assert!(!was_written(&bench));
}

#[test]
fn a_load_that_the_host_does_not_find_asks_for_a_reboot() {
    let bench = Bench::u50().given("enumerates 0");
    bench.flash("").said("reboot it, without switching it off");
    // The address still serves, though nothing is there.
    bench.flash("--pci 01:00.0").said("reboot it");
}

#[test]
fn the_bus_is_rescanned_even_if_the_programmer_fails() {
    for (step, reason) in [
        ("load", "stopped answering"),
        ("write", "may be half written"),
    ] {
        let bench = Bench::u50().given(&format!("fails {step}"));
        bench.flash("--write-flash").failed(reason);
        assert_eq!(bench.events().last().unwrap(), RESCAN);
    }
}

#[test]
fn a_server_that_outlives_vivado_is_not_waited_for() {
    let bench = Bench::u50().given("server_stays 1");
    bench.flash("").said("the card is back");
}

#[test]
fn a_card_in_another_machine_is_loaded_without_touching_this_bus() {
    let bench = Bench::without_card(AS02MC04);
    bench
        .flash(&format!("--probe-is-1v8 --pci none {LOADER}"))
        .said("reboot the card's host");
    assert_eq!(bench.events(), ["detect", &load(&bench)]);
}

#[test]
fn a_dry_run_prints_the_steps_and_does_nothing() {
    let bench = Bench::u50();
    let outcome = bench.flash("--write-flash --backup old.bin --dry-run");
    outcome
        .said("2. unbind the card")
        .said("the card is 0000:01:00.0")
        .said("8. write the image to flash at 0x01002000");
    assert!(!outcome.out.contains("would not start"), "{}", outcome.out);
    assert!(
        !bench
            .flash("--dry-run")
            .said("load the image")
            .out
            .contains("flash")
    );
    assert!(bench.events().is_empty() && !bench.path("old.bin").exists());

    let bare = Bench::without_card(AS02MC04);
    let mut command = bare.flash_command("image.bit", "--write-flash --dry-run");
    let outcome = Outcome::of(command.env("PATH", bare.path("")));
    for obstacle in [
        "--probe-is-1v8",
        "--backup FILE",
        "not on PATH",
        "no Alibaba AS02MC04 is seen",
    ] {
        outcome.said(obstacle);
    }
}

#[test]
fn the_users_paths_and_words_stay_text() {
    let serial = "[exit]$x\"";
    let bench = Bench::as02mc04().given(&format!("probes {{2100A {{{serial}}}}}"));
    fs::create_dir(bench.path(AWKWARD)).unwrap();
    let (image, backup) = (format!("{AWKWARD}/a [b].bit"), format!("{AWKWARD}/$c"));
    fs::rename(bench.path("image.bit"), bench.path(&image)).unwrap();
    let mut command = bench.flash_command(&image, "--probe-is-1v8 --write-flash");
    command
        .args(["--backup", &backup, "--probe", serial])
        .env("TMPDIR", bench.path(AWKWARD));
    Outcome::of(&mut command).said("the flash is written");
    assert_eq!(bench.events()[0], format!("probe {serial}"));
    assert!(bench.path(&backup).is_file());
}

#[test]
fn vivado_is_found_off_the_path_as_under_sudo() {
    let bench = Bench::u50();
    let vivado = stand_ins::folder("vivado");
    let off_the_path = || {
        let mut command = bench.flash_command("image.bit", "--pci none");
        command.env("PATH", bench.path(""));
        command
    };
    Outcome::of(off_the_path().arg("--vivado").arg(vivado.join("vivado"))).said("loaded");
    std::os::unix::fs::symlink(vivado, bench.path("bin")).unwrap();
    Outcome::of(off_the_path().env("XILINX_VIVADO", bench.path(""))).said("loaded");
}
