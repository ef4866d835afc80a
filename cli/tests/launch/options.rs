//! Options and programs, good and bad.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use crate::scratch::{Job, Scratch, VIADUCT};

#[test]
fn a_bad_option_gets_one_line_with_its_remedy_and_starts_nothing() {
    let scratch = Scratch::new();
    let unwritable = "name a file that you can write";
    let cases: &[(&[&str], i32, &str)] = &[
        (&["-n", "0"], 1, "give 1 to 254"),
        (&["-n", "255"], 1, "give 1 to 254"),
        (&["-n", "99999999999"], 1, "give 1 to 254"),
        (&["-n", "-1"], 2, "give 1 to 254"),
        (&["-n", "two\nlines"], 2, "give 1 to 254"),
        (&["-np", "4"], 2, "write -n in place of MPI's -np"),
        (&["--mtu", "1500"], 1, "give 256, 512, 1024, 2048 or 4096"),
        (&["--mtu", "big"], 2, "give 256, 512, 1024, 2048 or 4096"),
        (&["--seed", "-3"], 2, "give a whole number"),
        (&["--loss", "5"], 2, "such as 0.01 or 1%"),
        (&["--corrupt", "-1%"], 2, "such as 0.01 or 1%"),
        (&["--duplicate", "101%"], 2, "such as 0.01 or 1%"),
        (&["--reorder", "nan"], 2, "such as 0.01 or 1%"),
        (&["--switch-buffer", "big"], 2, "256K or 1MiB"),
        (&["--switch-buffer", "4K"], 1, "give 8 KiB to 1024 MiB"),
        (&["--cluster", "no.toml"], 1, "\"no.toml\" cannot be read"),
        (&["--board", "u5"], 1, "give as02mc04 or u50"),
        (&["--time-scale", "0"], 2, "give a number from"),
        (&["--time-scale", "nan"], 2, "give a number from"),
        (&["--trace-window", "9..3"], 2, "give FROM..TO"),
        (&["--trace-window", "3..9"], 1, "add --trace FILE"),
        (&["--pcap", "no/such.pcap"], 1, unwritable),
        (&["--trace", "no/such.fst"], 1, unwritable),
        (&["--log", "."], 1, unwritable),
        (&["--hostil"], 2, "'--hostile'"),
        (&["--seed"], 2, "--help`"),
    ];
    for (options, code, remedy) in cases {
        let run = [&["run"], *options, &["--", "touch", "started"]].concat();
        scratch.viaduct(&run).fails(*code, remedy);
        let sim = [&["sim"], *options].concat();
        scratch.viaduct(&sim).fails(*code, remedy);
        scratch.assert_clean();
    }
    assert!(!scratch.path("started").exists());
    scratch.viaduct(&["run", "-n", "2"]).fails(2, "<PROGRAM>");
    scratch.viaduct(&["walk"]).fails(2, "see `viaduct --help`");
}

#[test]
fn a_program_that_cannot_be_run_gets_one_line_with_its_remedy() {
    let scratch = Scratch::new();
    for (name, mode) in [("plain", 0o644), ("script", 0o755)] {
        fs::write(scratch.path(name), "#!/no/such/shell\n").unwrap();
        fs::set_permissions(scratch.path(name), Permissions::from_mode(mode)).unwrap();
    }
    for (program, code, remedy) in [
        ("no such\nprogram", 127, "install it, or give its path"),
        ("./missing", 127, "mend the path"),
        ("plain", 127, "write \"./plain\""),
        ("./plain", 126, "chmod +x"),
        ("./tmp", 126, "it is a directory"),
        ("./script", 126, "mend the #! line"),
    ] {
        scratch.viaduct(&["run", "--", program]).fails(code, remedy);
        scratch.assert_clean();
    }
}

#[test]
fn a_missing_temporary_directory_is_named() {
    let scratch = Scratch::new();
    let mut command = scratch.command(VIADUCT);
    command.args(["run", "true"]).env("TMPDIR", "missing");
    Job::start(&mut command).fails(1, "set TMPDIR");
}

#[test]
fn a_capture_that_cannot_be_completed_fails_the_run() {
    let scratch = Scratch::new();
    let job = scratch.viaduct(&["run", "--pcap", "/dev/full", "--", "true"]);
    job.fails(1, "cannot write \"/dev/full\"");
}

#[test]
fn the_recordings_are_written() {
    let scratch = Scratch::new();
    scratch.build("examples/filecopy.c");
    fs::write(scratch.path("a"), [7; 1000]).unwrap();
    let line = "run --mtu 256 --pcap wire.pcap --log run.log --trace waves.fst \
                --trace-window ..2000 -- ./filecopy a b";
    let arguments: Vec<_> = line.split(' ').collect();
    scratch.viaduct(&arguments).succeeds();

    // RC's RDMA WRITE First, Middle and Last with Immediate: 1000 bytes at this MTU.
    let mut tshark = scratch.command("tshark");
    tshark.args(["-r", "wire.pcap", "-T", "fields"]);
    let decoded = Job::start(tshark.args(["-e", "infiniband.bth.opcode"])).end();
    let opcodes = decoded.output.lines();
    let writes = opcodes.filter(|opcode| ["6", "7", "9"].contains(opcode));
    assert_eq!(writes.collect::<Vec<_>>(), ["6", "7", "7", "9"]);

    let log = fs::read_to_string(scratch.path("run.log")).unwrap();
    assert!(log.contains("node0 doorbell") && log.contains("node1 doorbell"));
    // An FST file opens with a header block, of type 0 and 329 bytes.
    let waves = fs::read(scratch.path("waves.fst")).unwrap();
    assert_eq!(waves[..9], [0, 0, 0, 0, 0, 0, 0, 1, 73]);
}
