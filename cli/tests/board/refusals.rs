//! What `board flash` refuses, before it has touched the card or the bus.

use std::fs;

use viaduct_boards::{AS02MC04, U50};

use crate::bench::{Bench, CARD, Outcome, VIADUCT, image};

#[test]
fn an_image_for_another_part_is_refused_even_unchecked() {
    let bench = Bench::u50();
    let (other, idcode) = (AS02MC04.part.name, AS02MC04.part.idcode);
    bench.write("image.bit", image(other, idcode, AS02MC04.mark()));
    for options in ["", "--dry-run", "--unchecked-image"] {
        bench.refuses(
            options,
            "was built for the part xcku3p-ffvb676-1-e, and the AMD Alveo U50",
        );
    }
    bench.write("image.bit", image(U50.part.name, idcode, U50.mark()));
    bench.refuses("", "an FPGA with the IDCODE 0x04a63093");
}

#[test]
fn a_file_that_is_no_whole_image_is_named_for_what_it_is() {
    let bench = Bench::u50();
    let whole = fs::read(bench.path("image.bit")).unwrap();
    for (content, reason) in [
        (&whole[..whole.len() - 1], "is cut short"),
        (&whole[whole.len() - 24..], "is raw data (.bin)"),
        (b"", "is empty"),
        (b":020000040100F9\r\n", "is a flash file (.mcs)"),
        (b"\x1F\x8B\x08", "is a compressed archive"),
        (b"<html>", "not a .bit file"),
    ] {
        bench.write("image.bit", content);
        bench.refuses("--unchecked-image", reason);
    }
    fs::remove_file(bench.path("image.bit")).unwrap();
    bench.refuses("", "cannot read the image \"image.bit\"");
}

#[test]
fn an_image_that_nothing_vouches_for_is_loaded_only_when_asked() {
    let bench = Bench::u50();
    bench.write("image.bit", image(U50.part.name, U50.part.idcode, u32::MAX));
    bench.refuses("", "nothing shows that it holds pin J18 low");
    bench.flash("--unchecked-image").said("loaded");
}

#[test]
fn an_image_too_large_for_the_flash_is_refused() {
    let bench = Bench::as02mc04();
    let mut file = fs::read(bench.path("image.bit")).unwrap();
    let (body, bytes) = (file.len() - 24, (32 << 20) + 4_u32);
    file[body - 4..body].copy_from_slice(&bytes.to_be_bytes());
    file.resize(body + bytes as usize, 0);
    bench.write("image.bit", file);
    bench.refuses("--write-flash", "the flash has room for 33554432");
}

#[test]
fn the_as02mc04_needs_a_word_on_the_probe_and_a_new_backup() {
    let bench = Bench::as02mc04();
    bench.refuses("", "take 1.8 V");
    let write = "--probe-is-1v8 --write-flash";
    bench.refuses(write, "erases its factory image; give --backup FILE");
    bench.refuses(
        &format!("{write} --backup no/such"),
        "cannot write the backup",
    );
    for directory in ["new/", "host"] {
        let options = format!("{write} --backup {directory}");
        bench.refuses(&options, "names a directory");
    }
    bench.write("factory.bin", "precious");
    bench.refuses(
        &format!("{write} --backup factory.bin"),
        "give --backup a new name",
    );
    assert_eq!(fs::read(bench.path("factory.bin")).unwrap(), b"precious");
}

#[test]
fn a_missing_or_unfit_programmer_is_named() {
    let bench = Bench::as02mc04().given("boards arty");
    let without = |options| {
        Outcome::of(
            bench
                .flash_command("image.bit", options)
                .env("PATH", bench.path("")),
        )
    };
    without("--probe-is-1v8")
        .failed("Vivado is not on PATH")
        .failed("--cable NAME");
    without("--probe-is-1v8 --cable ft232").failed("openFPGALoader is not on PATH");
    bench.refuses(
        "--probe-is-1v8 --cable string",
        "openFPGALoader failed: Error: string not found",
    );
    bench.refuses(
        "--probe-is-1v8 --cable ft232 --write-flash --backup b",
        "newer than 1.1.1",
    );
    bench.flash("--probe-is-1v8 --cable ft232").said("loaded");
    Bench::u50().refuses("--cable ft232", "openFPGALoader does not know the FPGA");
}

#[test]
fn a_probe_that_does_not_reach_the_card_is_named() {
    for (given, reason) in [
        ("probes {}", "Vivado finds no JTAG probe"),
        (
            "probes {2100A 2100B}",
            "give --probe the serial number of one of these",
        ),
        ("powered 0", "nothing answers on the JTAG probe"),
        ("idcode 04A63093", "and not the FPGA of the AMD Alveo U50"),
    ] {
        Bench::u50().given(given).refuses("", reason);
    }
    let bench = Bench::as02mc04().given("idcode 0x362d093");
    bench.refuses(
        "--probe-is-1v8 --cable ft232",
        "reaches 0x362d093, and not the FPGA",
    );
}

#[test]
fn only_the_right_device_is_taken_off_the_bus() {
    let bench = Bench::without_card(U50);
    bench.refuses("", "no AMD Alveo U50 is seen on this machine's PCI bus");
    bench.refuses(
        "--pci 02:00.0",
        "0000:02:00.0 is 144d:a808, which does not look like",
    );
    bench.refuses("--pci ../02", "such as 01:00.0");
    bench.refuses(
        "--pci none --write-flash",
        "only with an image that is seen to enumerate",
    );

    bench.add_device("0000:03:00.0", VIADUCT, None);
    bench.set("0000:03:00.0", "max_link_width", "8\n");
    bench.refuses("", "no AMD Alveo U50 is seen");

    bench.add_device(CARD, VIADUCT, None);
    bench.refuses(
        "--pci 10:00.0",
        "there is no PCI device 0000:10:00.0; the AMD Alveo U50 may be",
    );
    bench.add_device("0000:04:00.0", (0x10EE, 0xD020), None);
    bench.refuses(
        "",
        "the card that the probe is on: 0000:01:00.0, 0000:04:00.0",
    );
    bench.flash("--pci 1:0.0").said("back at 0000:01:00.0");
}

#[test]
fn a_card_with_an_unknown_design_is_not_programmed_while_on_the_bus() {
    let bench = Bench::without_card(U50);
    bench.add_device(CARD, (0x10EE, 0x903F), None);
    bench.refuses("", "it may be 0000:01:00.0 with another design");
    bench.refuses("--pci 10:00.0", "there is no PCI device 0000:10:00.0");
    bench.flash("--pci 01:00.0").said("back at 0000:01:00.0");
}

#[test]
fn a_card_that_cannot_be_removed_is_not_programmed() {
    let bench = Bench::without_card(U50);
    bench.add_device(CARD, VIADUCT, Some("vfio-pci"));
    bench.set(CARD, "enable", "1\n");
    bench.refuses(
        "",
        "a process is using the card 0000:01:00.0; stop its agent",
    );

    bench.set(CARD, "enable", "0\n");
    fs::remove_file(bench.path("host/sys/bus/pci/rescan")).unwrap();
    bench.refuses("", "run this with sudo");
}
