//! How `viaduct mpirun` hands a job to Open MPI's `mpirun`.
//!
//! That gives every rank the same environment, and takes words such as `:` and `--mca` for its own
//! wherever they stand. So it starts `viaduct become-rank`, which reads the cards and the user's
//! command from a file, and then becomes that command.

use std::env;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::provider;
use super::ranks::{self, NOT_FOUND, Program};
use crate::report::Exit;

const MPIRUN: &str = "mpirun";

/// These replace whatever the user's environment and Open MPI's files say.
const SETTINGS: [(&str, &str); 14] = [
    // Messages go through libfabric, and there through the card.
    ("OMPI_MCA_pml", "cm"),
    ("OMPI_MCA_mtl", "ofi"),
    ("OMPI_MCA_opal_common_ofi_provider_include", "viaduct"),
    ("OMPI_MCA_mtl_ofi_provider_include", "viaduct"),
    ("FI_PROVIDER", "viaduct"),
    // Collectives and windows are left with the components that work by messages.
    ("OMPI_MCA_btl", "self"),
    ("OMPI_MCA_coll", "basic,inter,libnbc,self,tuned"),
    ("OMPI_MCA_osc", "^rdma,sm,ucx"),
    // The job stays on this machine, even within a batch system's allocation.
    ("OMPI_MCA_plm", "isolated"),
    ("OMPI_MCA_ras", "^alps,gridengine,lsf,slurm,tm"),
    ("OMPI_MCA_orte_default_hostfile", "none"),
    ("OMPI_MCA_oob_tcp_if_include", "lo"),
    ("OMPI_MCA_rmaps_base_no_oversubscribe", "0"),
    // A process that is no rank gets no card, where it might have taken a real one.
    ("VIADUCT_NIC", ""),
];

/// These are the user's to change.
const DEFAULTS: [(&str, &str); 2] = [
    // A rank that waits leaves its core to the simulator.
    ("OMPI_MCA_mpi_yield_when_idle", "1"),
    // Open MPI cannot take the error that tells of a lost peer, so the provider ends the rank.
    ("FI_VIADUCT_EXIT_ON_FAILURE", "1"),
];

/// Open MPI refuses these beside the settings, even if they are empty. So only the environment is rid
/// of them, and not its files.
const RIVALS: [&str; 3] = [
    "OMPI_MCA_mtl_ofi_provider_exclude",
    "OMPI_MCA_opal_common_ofi_provider_exclude",
    "OMPI_MCA_oob_tcp_if_exclude",
];

#[derive(clap::Args)]
pub struct RankOptions {
    /// Each rank's card, and then the words of the command, with NULs between them
    job: PathBuf,
}

/// The `mpirun` that runs `command` once on each of `nics`, and keeps its files in `directory`.
pub fn job(command: &[OsString], nics: &[PathBuf], directory: &Path) -> Result<Vec<Program>> {
    check_mpirun()?;
    let providers = provider::search_path()?;
    let viaduct = env::current_exe().context("cannot find the viaduct command; mount /proc")?;

    // No node can have this name, so no socket has.
    let folder = directory.join("+mpi");
    let file = folder.join("job");
    let words = nics.iter().map(|nic| nic.as_os_str());
    let words = words.chain(command.iter().map(OsString::as_os_str));
    let text = Vec::from_iter(words.map(OsStr::as_bytes)).join(&0);
    let written = fs::create_dir(&folder).and_then(|()| fs::write(&file, text));
    written.with_context(|| format!("cannot write {file:?}; set TMPDIR to a folder with room"))?;

    let mut mpirun = Command::new(MPIRUN);
    // The nodes are simulated, so neither this machine's cores nor its user limit the job.
    mpirun.args(["--allow-run-as-root", "--oversubscribe"]);
    mpirun.args(["--bind-to", "none", "-n", &nics.len().to_string()]);
    mpirun.arg(viaduct).arg("become-rank").arg(file);
    for name in RIVALS {
        mpirun.env_remove(name);
    }
    let is_unset = |(name, _): &(&str, &str)| env::var_os(name).is_none();
    mpirun.envs(DEFAULTS.into_iter().filter(is_unset));
    mpirun.envs(SETTINGS).env(provider::VARIABLE, providers);
    // The keeper removes these files, however `mpirun` ends.
    mpirun.env("OMPI_MCA_orte_tmpdir_base", folder);
    Ok(vec![Program::new(MPIRUN, mpirun)])
}

/// Becomes the user's program, on the card of the rank that `mpirun` has given this process.
pub fn become_rank(RankOptions { job }: &RankOptions) -> Result<()> {
    let misuse = "`viaduct become-rank` is a part of `viaduct mpirun`; use that";
    let number = |name| env::var(name).ok()?.parse::<usize>().ok();
    let rank = number("OMPI_COMM_WORLD_RANK").context(misuse)?;
    let size = number("OMPI_COMM_WORLD_SIZE").context(misuse)?;
    let text = fs::read(job).with_context(|| format!("cannot read {job:?}"))?;
    let words = Vec::from_iter(text.split(|byte| *byte == 0).map(OsStr::from_bytes));
    ensure!(rank < size && size < words.len(), misuse);

    let (nics, command) = words.split_at(size);
    let error = ranks::copy(command, rank, nics).exec();
    Err(ranks::unstartable(command[0], &error).into())
}

/// Other libraries have an `mpirun` too, which would ignore the settings and use its own transports.
fn check_mpirun() -> Result<()> {
    let remedy = "install Open MPI (Debian's openmpi-bin), and put its mpirun first in PATH";
    let answer = Command::new(MPIRUN).arg("--version").output();
    let answer = answer.map_err(|error| match error.kind() {
        ErrorKind::NotFound => Exit::new(NOT_FOUND, format!("there is no mpirun; {remedy}")),
        _ => ranks::unstartable(MPIRUN.as_ref(), &error),
    })?;
    let version = String::from_utf8_lossy(&answer.stdout);
    ensure!(
        version.contains("(Open MPI)"),
        "mpirun gives its version as {:?}; {remedy}",
        version.lines().next().unwrap_or_default()
    );
    Ok(())
}
