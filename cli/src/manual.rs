//! `viaduct manual`: a manual page for each command, made from the command line's definition.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::{Command, CommandFactory};
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, roman};

use crate::Arguments;

const DESCRIPTION: &str = "Viaduct is an open RDMA network card for FPGAs. It implements the \
    Virtual Interface Architecture (VIA), and speaks RoCEv2 on the wire. This command simulates \
    such cards, serves real ones, tests and measures both, and builds the boards' images.";

const ENVIRONMENT: [(&str, &str); 3] = [
    (
        "VIADUCT_NIC",
        "The card to use, as viaduct sim or viaduct agent prints it. Without this, it is that of \
         the only agent in /run/viaduct.",
    ),
    (
        "VIADUCT_SEED, VIADUCT_PCAP, VIADUCT_TRACE, VIADUCT_TRACE_WINDOW, VIADUCT_LOG",
        "Defaults for the simulation options of those names.",
    ),
    ("TMPDIR", "Where a simulation keeps its sockets."),
];

const EXIT_STATUS: [(&str, &str); 5] = [
    ("0", "Success."),
    ("1", "A failure, which one line on standard error explains."),
    ("2", "The command line cannot be parsed."),
    (
        "126, 127",
        "The program of run or mpirun cannot be executed, or cannot be found. If a copy of it \
         fails, the status is that copy's.",
    ),
    ("128 + N", "Signal N stopped the command or the program."),
];

#[derive(clap::Args)]
pub struct Options {
    /// The directory for the pages, such as ~/.local/share/man/man1; it is made if need be
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
}

pub fn run(Options { output }: &Options) -> Result<()> {
    let mut root = Arguments::command()
        .long_about(DESCRIPTION)
        .disable_help_subcommand(true);
    root.build();
    fs::create_dir_all(output)
        .with_context(|| format!("cannot make {output:?}; give -o a directory you can write"))?;
    write_pages(&root, None, output)
}

/// Writes the page of `command`, and those of all below it.
fn write_pages(command: &Command, parent: Option<&str>, folder: &Path) -> Result<()> {
    let name = command.get_display_name().unwrap_or(command.get_name());
    // The generator's own synopsis lists every option, each as if it took no value.
    let usage = command.clone().render_usage().to_string();
    let forms = Vec::from_iter(usage.trim_start_matches("Usage:").lines().map(str::trim));
    let page = Man::new(command.clone().override_usage(forms.join("\n")))
        .title(name.to_uppercase())
        // No date. Without quotes, the fields after it would each move up one place.
        .date("\"\"")
        .source(concat!("Viaduct ", env!("CARGO_PKG_VERSION")))
        .manual("Viaduct Manual");
    let mut text = Vec::new();
    page.render(&mut text)?;
    closing_sections(parent).to_writer(&mut text)?;

    let file = folder.join(page.get_filename());
    fs::write(&file, text)
        .with_context(|| format!("cannot write {file:?}; give -o a directory you can write"))?;
    let mut subcommands = command.get_subcommands().filter(|it| !it.is_hide_set());
    subcommands.try_for_each(|it| write_pages(it, Some(name), folder))
}

/// What the definition does not say.
fn closing_sections(parent: Option<&str>) -> Roff {
    let mut roff = Roff::new();
    if let Some(parent) = parent {
        roff.control("SH", ["SEE ALSO"]);
        roff.text([bold(parent), roman("(1)")]);
        return roff;
    }
    for (title, rows) in [
        ("ENVIRONMENT", &ENVIRONMENT[..]),
        ("EXIT STATUS", &EXIT_STATUS[..]),
    ] {
        roff.control("SH", [title]);
        for (term, meaning) in rows {
            roff.control("TP", []).text([bold(*term)]);
            roff.text([roman(*meaning)]);
        }
    }
    roff.control("SH", ["SEE ALSO"]).text([roman(
        "The whole manual starts at README.md: in the source, or with the Debian package in \
         /usr/share/doc/viaduct.",
    )]);
    roff
}
