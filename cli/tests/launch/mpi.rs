//! `viaduct mpirun` with Debian's Open MPI, and how programs find the libfabric provider.

use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use rustix::process::{Signal, kill_process, kill_process_group};
use serde_json::Value;

use crate::scratch::{Ended, Job, Scratch, VIADUCT, eventually};

const STEPS: [&str; 6] = [
    "eager messages",
    "large messages",
    "unexpected messages",
    "wildcard receives",
    "collectives",
    "one-sided transfers",
];

fn build(scratch: &Scratch, source: &str) {
    Job::start(&mut scratch.compiler("mpicc", source)).succeeds();
}

/// Runs the example on four ranks, and holds what they have checked against their cards' counters.
fn check_four_ranks(options: &[&str], variables: &[(&str, &str)]) -> Ended {
    let scratch = Scratch::new();
    build(&scratch, "examples/mpi_check.c");
    let script = r#"./mpi_check && "$0" stats --json > stats$VIADUCT_RANK"#;
    let mut command = scratch.command(VIADUCT);
    command.envs(variables.iter().copied());
    command.args(["mpirun", "-n", "4", "--time-scale", "10"]);
    command.args(options).args(["sh", "-c", script, VIADUCT]);
    let ended = Job::start(&mut command).end();
    assert_eq!(ended.code, Some(0), "{ended:?}");
    for step in STEPS {
        let line = format!("Passed: {step}\n");
        assert!(ended.output.contains(&line), "{ended:?}");
    }

    let (mut payload, mut sent) = (0, 0);
    for rank in 0..4 {
        let start = format!("Rank {rank} has checked ");
        let (_, rest) = ended.output.split_once(&start).unwrap();
        let checked: u64 = rest.split(' ').next().unwrap().parse().unwrap();
        let stats = fs::read(scratch.path(&format!("stats{rank}"))).unwrap();
        let stats: Value = serde_json::from_slice(&stats).unwrap();
        let count = |name: &str| stats["counters"][name].as_u64().unwrap();
        assert!(checked > 600_000, "{ended:?}");
        assert!(count("rx_bytes") >= checked, "{checked} {stats}");
        payload += checked;
        sent += count("tx_bytes");
    }
    assert!(sent >= payload, "{sent} {payload}");
    scratch.assert_clean();
    ended
}

#[test]
fn four_ranks_pass_their_checks_through_the_cards_whatever_transport_the_user_has_set() {
    let elsewhere = [
        ("OMPI_MCA_pml", "ob1"),
        ("OMPI_MCA_btl", "self,vader"),
        ("OMPI_MCA_osc", "sm"),
        ("OMPI_MCA_coll_sm_priority", "100"),
        ("OMPI_MCA_mtl_ofi_provider_include", "shm"),
        ("FI_PROVIDER", "shm"),
    ];
    assert_eq!(check_four_ranks(&[], &elsewhere).errors, "");
}

#[test]
fn four_ranks_pass_their_checks_while_frames_are_lost() {
    // There are over 1,500 frames, so some are sure to be lost.
    let options = ["--loss", "1%", "--link-stats"];
    let errors = check_four_ranks(&options, &[]).errors;
    let mut counts = errors.split_whitespace();
    let lost = counts.find_map(|count| count.strip_prefix("lost="));
    assert_ne!(lost.unwrap(), "0");
}

#[test]
fn a_job_starts_whatever_the_users_files_and_batch_system_say() {
    let scratch = Scratch::new();
    build(&scratch, "examples/mpi_check.c");
    fs::create_dir(scratch.path(".openmpi")).unwrap();
    let settings = "mtl_ofi_provider_include = shm\n\
                    rmaps_base_no_oversubscribe = 1\n\
                    orte_default_hostfile = missing\n";
    fs::write(scratch.path(".openmpi/mca-params.conf"), settings).unwrap();
    let mut command = scratch.command(VIADUCT);
    command.env("HOME", scratch.path(""));
    command.env("OMPI_MCA_mtl_ofi_provider_exclude", "viaduct");
    command.env("OMPI_MCA_oob_tcp_if_exclude", "lo");
    // Open MPI would give up on this allocation, which lists no nodes.
    command.env("SLURM_JOBID", "1");
    command.args(["mpirun", "-n", "1", "--time-scale", "10", "./mpi_check"]);
    let output = Job::start(&mut command).succeeds();
    assert_eq!(output.matches("Passed: ").count(), STEPS.len(), "{output}");
}

#[test]
fn each_rank_gets_its_own_card_and_its_arguments_untouched() {
    let scratch = Scratch::with_temporary("Ada's $files; #2");
    let odd: [&[u8]; 9] = [
        b":",
        b"--mca",
        b"-n",
        b"--",
        b"",
        b"a b",
        b"$x '*",
        b"caf\xE9\n",
        b"",
    ];
    let script = r#"#!/bin/sh
        test -S "$VIADUCT_NIC" && printf '%s|' $VIADUCT_RANK $VIADUCT_SIZE "${VIADUCT_NIC##*/}" \
            "$(cat)" "$@" > seen$OMPI_COMM_WORLD_RANK"#;
    write_program(&scratch.path("my $(program)"), script);
    let mut command = scratch.command(VIADUCT);
    command.args(["mpirun", "-n", "3", "./my $(program)"]);
    let mut job = Job::start(command.args(odd.map(OsStr::from_bytes)));
    job.type_in("hello");
    job.succeeds();
    for (rank, input) in ["hello", "", ""].into_iter().enumerate() {
        let own = format!("{rank}|3|node{rank}|{input}|");
        let expected = [own.as_bytes(), &odd.join(&b'|'), b"|"].concat();
        let seen = fs::read(scratch.path(&format!("seen{rank}"))).unwrap();
        assert_eq!(seen, expected);
    }
    scratch.assert_clean();
}

/// Two ranks that have talked. Rank 1 waits for a message, and rank 0 for a line that says how to end.
fn waiting_ranks(scratch: &Scratch) -> Job {
    let mut job = scratch.viaduct(&["mpirun", "--time-scale", "10", "./mpi_end"]);
    assert_eq!(job.line(), "ready");
    job
}

#[test]
fn a_rank_that_dies_ends_the_job() {
    let scratch = Scratch::new();
    build(&scratch, "cli/tests/launch/mpi_end.c");
    for (end, code) in [("kill\n", 137), ("abort\n", 7)] {
        let mut job = waiting_ranks(&scratch);
        job.type_in(end);
        let ended = job.end();
        assert_eq!(ended.code, Some(code), "{ended:?}");
        let last = format!("viaduct: mpirun exited with code {code}\n");
        assert!(ended.errors.ends_with(&last), "{ended:?}");
        scratch.assert_clean();
    }
}

#[test]
fn a_rank_that_lives_but_is_cut_off_ends_the_job_and_says_why() {
    let scratch = Scratch::new();
    build(&scratch, "cli/tests/launch/mpi_end.c");
    let start = |script: &str| {
        let options = ["mpirun", "--time-scale", "10", "--peer-timeout", "0.2"];
        scratch.viaduct(&[&options[..], &["sh", "-c", script, VIADUCT]].concat())
    };
    let assert_ends = |job: Job, reason: &str| {
        let ended = job.end();
        assert_eq!(ended.code, Some(1), "{ended:?}");
        assert!(ended.errors.contains(reason), "{ended:?}");
        scratch.assert_clean();
    };
    let before_any_message = r#""$0" link ethernet down && exec ./mpi_end"#;
    assert_ends(start(before_any_message), "that host is out of reach");

    // Rank 0 makes no call, and rank 1 only receives.
    let mut job = start(r#"ln -s "$VIADUCT_NIC" nic$VIADUCT_RANK && exec ./mpi_end"#);
    assert_eq!(job.line(), "ready");
    let mut link = scratch.command(VIADUCT);
    link.env("VIADUCT_NIC", "nic0");
    Job::start(link.args(["link", "pcie", "down"])).succeeds();
    assert_ends(job, "viaduct: the connection with 10.0.0.1 has broken");
}

#[test]
fn a_job_that_is_interrupted_or_killed_leaves_nothing_behind() {
    let scratch = Scratch::new();
    build(&scratch, "cli/tests/launch/mpi_end.c");
    let job = waiting_ranks(&scratch);
    kill_process_group(job.id(), Signal::INT).unwrap();
    let ended = job.end();
    assert_eq!(ended.code, Some(130), "{ended:?}");
    assert!(ended.errors.contains("stopped by SIGINT"), "{ended:?}");
    scratch.assert_clean();

    for send in [kill_process, kill_process_group] {
        let job = waiting_ranks(&scratch);
        send(job.id(), Signal::KILL).unwrap();
        assert_eq!(job.end().code, None);
        eventually(|| scratch.leftovers().is_empty());
    }
}

fn write_program(path: &Path, script: &str) {
    // A child of another test's thread could hold a file of ours open, and so keep it from running.
    let text = path.with_extension("text");
    fs::write(&text, script).unwrap();
    copy(&text, path);
    fs::set_permissions(path, Permissions::from_mode(0o755)).unwrap();
}

fn copy(from: &Path, to: &Path) {
    let mut cp = std::process::Command::new("cp");
    assert!(cp.arg(from).arg(to).status().unwrap().success());
}

fn built_providers() -> PathBuf {
    Path::new(VIADUCT)
        .canonicalize()
        .unwrap()
        .with_file_name("deps")
}

#[test]
fn a_missing_program_mpirun_or_provider_is_named_before_anything_starts() {
    let scratch = Scratch::new();
    fs::write(scratch.path("kept"), "an earlier capture").unwrap();
    let start = |viaduct: &Path, variables: &[(&str, &Path)], program: &str| {
        let mut command = scratch.command(viaduct);
        command.envs(variables.iter().copied());
        Job::start(command.args(["mpirun", "-n", "1", "--pcap", "kept", program]))
    };
    let (viaduct, folder) = (Path::new(VIADUCT), scratch.path("bin"));
    start(viaduct, &[], "./missing").fails(127, "mend the path");

    fs::create_dir(&folder).unwrap();
    let path = [("PATH", folder.as_path())];
    start(viaduct, &path, "/bin/true").fails(127, "there is no mpirun; install Open MPI");
    write_program(
        &folder.join("mpirun"),
        "#!/bin/sh\necho HYDRA build details",
    );
    start(viaduct, &path, "/bin/true").fails(1, "\"HYDRA build details\"; install Open MPI");

    let alone = folder.join("viaduct");
    copy(viaduct, &alone);
    start(&alone, &[], "true").fails(1, "provider is missing; run `make install`");
    assert_eq!(
        fs::read(scratch.path("kept")).unwrap(),
        b"an earlier capture"
    );

    // The user may say where it is, and `run` does without.
    let providers = built_providers();
    start(&alone, &[("FI_PROVIDER_PATH", &providers)], "true").succeeds();
    Job::start(scratch.command(&alone).args(["run", "-n", "1", "true"])).succeeds();
    scratch.assert_clean();
}

#[test]
fn programs_under_run_find_the_provider_after_the_users_own() {
    let scratch = Scratch::new();
    let ours = built_providers();
    let ours = ours.to_str().unwrap();
    for (theirs, expected) in [
        ("", ours.to_owned()),
        (
            "@/my providers:/more",
            format!("@/my providers:/more:{ours}"),
        ),
    ] {
        let mut command = scratch.command(VIADUCT);
        command.env("FI_PROVIDER_PATH", theirs);
        let script = r#"echo "$FI_PROVIDER_PATH"; fi_info -p viaduct"#;
        let mut job = Job::start(command.args(["run", "-n", "1", "sh", "-c", script]));
        // This machine's own providers may follow.
        let path = job.line() + ":";
        assert!(path.starts_with(&(expected + ":")), "{path}");
        assert!(job.succeeds().contains("provider: viaduct\n"));
    }
}

#[test]
fn programs_under_run_still_load_the_providers_that_libfabric_finds_by_itself() {
    let scratch = Scratch::new();
    let libraries = scratch.path("lib");
    fs::create_dir_all(libraries.join("libfabric")).unwrap();
    let mut cc = scratch.command("cc");
    let libfabric = Job::start(cc.arg("-print-file-name=libfabric.so.1")).succeeds();
    symlink(libfabric.trim_end(), libraries.join("libfabric.so.1")).unwrap();
    let providers = ["libfabric/libother-fi.so", "libverbs-fi.so"];
    for file in providers {
        let source =
            format!("int puts(const char *); void *fi_prov_ini() {{ puts({file:?}); return 0; }}");
        fs::write(scratch.path("other.c"), source).unwrap();
        let mut cc = scratch.command("cc");
        cc.args(["-shared", "-fPIC", "other.c", "-o"]);
        Job::start(cc.arg(libraries.join(file))).succeeds();
    }

    let mut command = scratch.command(VIADUCT);
    command.env("LD_LIBRARY_PATH", libraries);
    command.args(["run", "-n", "1", "fi_info", "-p", "viaduct"]);
    let output = Job::start(&mut command).succeeds();
    for line in providers.into_iter().chain(["provider: viaduct"]) {
        assert!(output.lines().any(|it| it == line), "{output}");
    }
}
