//! What a free-running cluster costs while it has nothing to do.

use std::os::fd::AsFd;
use std::time::{Duration, Instant};
use std::{io, thread};

use anyhow::{Context, Result};
use viaduct_sim::{Config, FreeRunning};

use super::simulator::cpu_time;

const GLANCE: Duration = Duration::from_millis(50);
const WATCH: Duration = Duration::from_secs(1);

/// The share of one core, in percent, that this process takes once the cards have started.
pub fn cpu_percent(config: &Config) -> Result<f64> {
    let config = Config {
        pcap: None,
        trace: None,
        log: None,
        ..config.clone()
    };
    let folder = tempfile::tempdir().context("cannot make a folder for sockets; check TMPDIR")?;
    let mut cluster = FreeRunning::new(config, folder.path(), 1.0)?;
    while !cluster.is_resting() {
        run_for(&mut cluster, GLANCE)?;
    }
    let (wall_start, cpu_start) = (Instant::now(), cpu_time());
    run_for(&mut cluster, WATCH)?;
    Ok(100.0 * (cpu_time() - cpu_start).div_duration_f64(wall_start.elapsed()))
}

fn run_for(cluster: &mut FreeRunning, time: Duration) -> Result<()> {
    let (alarm, writer) = io::pipe()?;
    thread::Builder::new().spawn(move || {
        thread::sleep(time);
        drop(writer);
    })?;
    Ok(cluster.run_until_readable(&[alarm.as_fd()])?)
}
