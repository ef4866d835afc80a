//! The published simulated figures: the tests that pin them, and the step that records them anew.
//!
//! `rows.rs` lists the commands, with their targets and limits. `recorded.json` holds what they
//! gave, and the tables of `docs/performance.md` and the README are made from those two.
//! `scaling.rs` and `sharing.rs` do the same for `docs/scale.md` and `docs/adapters.md`.

mod insights;
mod limits;
mod pages;
mod record;
mod row;
mod rows;
mod scaling;
mod several;
mod sharing;

use std::env;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use libtest_mimic::{Arguments, Trial};

use record::Record;
use row::Row;
use rows::{ROWS, SWEEPS};

/// How to mend a record that is out of date.
const RECORD_ANEW: &str = "record the figures anew with `make bench` (or `make bench PROFILE=dev`, \
                           which reuses the tests' build), and commit what it changes";

fn main() -> Result<ExitCode> {
    match env::args().nth(1).as_deref() {
        Some("--record") => publish(&Record::measure(&Vec::from_iter(env::args().skip(2)))?),
        Some("--tables") => publish(&Record::load()?),
        _ => Ok(libtest_mimic::run(&Arguments::from_args(), trials()).exit_code()),
    }
}

fn publish(record: &Record) -> Result<ExitCode> {
    record.save()?;
    pages::write(record)?;
    targets_hold(record)?;
    Ok(ExitCode::SUCCESS)
}

fn trials() -> Vec<Trial> {
    let on_record = |name: &str, test: fn(&Record) -> Result<()>| trial(name, test);
    let mut trials = vec![
        on_record("each_figure_meets_its_target_or_is_marked", targets_hold),
        on_record("no_figure_beats_its_limit", limits_hold),
        on_record("the_bad_networks_do_lose_frames", frames_are_lost),
        on_record(
            "marks_share_a_port_fairly_and_pauses_lose_nothing",
            incast_holds,
        ),
        on_record("the_pages_show_the_recorded_figures", pages::check),
    ];
    let rows = ROWS.iter().map(|row| (row.command, row.is_long));
    let sweeps = SWEEPS.iter().map(|sweep| (sweep.command, sweep.is_long));
    let commands = rows.chain(sweeps).chain(scaling::COMMANDS.iter().copied());
    let commands = commands.chain([(sharing::COMMAND, false)]);
    trials.extend(commands.map(|(command, is_long)| {
        let test = move |record: &Record| is_as_recorded(record, command);
        trial(&format!("as_recorded: {command}"), test).with_ignored_flag(is_long)
    }));
    trials
}

fn trial(name: &str, test: impl FnOnce(&Record) -> Result<()> + Send + 'static) -> Trial {
    Trial::test(name, || {
        let outcome = Record::load().and_then(|record| test(&record));
        outcome.map_err(|error| format!("{error:#}").into())
    })
}

fn is_as_recorded(record: &Record, command: &str) -> Result<()> {
    let (recorded, measured) = (record.report(command)?, record::run(command, None)?);
    let [recorded, measured] = [recorded, &measured].map(scaling::without_cpu_time);
    ensure!(
        recorded == measured,
        "`viaduct bench {command}` has changed\n  recorded: {recorded}\n  measured: {measured}\n\
         If that is meant, {RECORD_ANEW}."
    );
    Ok(())
}

fn targets_hold(record: &Record) -> Result<()> {
    let mut complaints = several::misses(record, &[scaling::TARGETS, sharing::TARGETS].concat())?;
    for row in ROWS {
        let figure = record.figure(row)?;
        if let Some(target) = row.target.filter(|target| !row.reaches(figure, *target)) {
            let command = row.command;
            complaints.push(format!(
                "`{command}` gives {figure}, and misses its target of {target}"
            ));
        }
    }
    ensure!(
        complaints.is_empty(),
        "see rows.rs, scaling.rs and sharing.rs in cli/tests/figures:\n{}",
        complaints.join("\n")
    );
    Ok(())
}

fn limits_hold(record: &Record) -> Result<()> {
    let check = |row: &Row, figure: f64| {
        let (command, limit) = (row.command, row.limit);
        ensure!(
            row.reaches(limit, figure),
            "`{command}` gives {figure}, but the links allow only {limit}"
        );
        Ok(())
    };
    for row in ROWS {
        check(row, record.figure(row)?)?;
    }
    for sweep in SWEEPS {
        for (size, figure) in record.points(sweep)? {
            check(&sweep.row(size), figure)?;
        }
    }
    Ok(())
}

fn frames_are_lost(record: &Record) -> Result<()> {
    // 64 MiB are over 16,000 frames, of which `loss` loses 1%.
    for (command, column, least) in [
        ("loss", "lost", 100.0),
        ("incast --switch-mark off", "switch_dropped", 1.0),
    ] {
        let frames = record::number(&record.report(command)?["results"][0], column)?;
        ensure!(frames >= least, "`{command}` loses only {frames} frames");
    }
    Ok(())
}

fn incast_holds(record: &Record) -> Result<()> {
    let paused = "incast --switch-mark off --switch-pause 64K";
    for (command, column, range) in [
        ("incast", "least_share", 80.0..=100.0),
        ("incast", "most_share", 100.0..=120.0),
        ("incast", "switch_marked", 1.0..=f64::INFINITY),
        (paused, "switch_dropped", 0.0..=0.0),
        (paused, "resends", 0.0..=0.0),
    ] {
        let figure = record::number(&record.report(command)?["results"][0], column)?;
        ensure!(
            range.contains(&figure),
            "`{command}` gives {figure} for `{column}`, outside {range:?}"
        );
    }
    Ok(())
}
