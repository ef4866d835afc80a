//! `viaduct completions`: a shell's completion script, made from the command line's definition.

use std::io::{self, ErrorKind, Write};
use std::sync::LazyLock;

use anyhow::{Context, Result};
use clap::builder::PossibleValuesParser;
use clap::{Arg, ArgGroup, Command, CommandFactory, Id, ValueEnum, ValueHint};
use clap_complete::aot;
use viaduct_boards::BOARDS;

use crate::Arguments;

#[derive(clap::Args)]
pub struct Options {
    /// The shell that is to read the script
    shell: Shell,
}

#[derive(Clone, Copy, ValueEnum)]
enum Shell {
    Bash,
    Zsh,
    Fish,
}

pub fn run(options: &Options) -> Result<()> {
    // A command borrows its name for good.
    static DEFINITION: LazyLock<Command> = LazyLock::new(Arguments::command);
    let shell = match options.shell {
        Shell::Bash => aot::Shell::Bash,
        Shell::Zsh => aot::Shell::Zsh,
        Shell::Fish => aot::Shell::Fish,
    };
    let mut command = offered(&DEFINITION).version(env!("CARGO_PKG_VERSION"));
    // The generator would panic if a write failed.
    let mut script = Vec::new();
    aot::generate(shell, &mut command, DEFINITION.get_name(), &mut script);
    match io::stdout().write_all(&script) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}

/// `command` without its hidden options and subcommands, which the generator would offer too.
fn offered(command: &'static Command) -> Command {
    let arguments = || command.get_arguments().filter(|it| !it.is_hide_set());
    let is_offered = |id: &&Id| arguments().any(|it| it.get_id() == *id);
    // Options name groups in their conflicts, so those must still exist.
    let group = |group: &ArgGroup| {
        let members = group.get_args().filter(is_offered);
        ArgGroup::new(group.get_id()).multiple(true).args(members)
    };
    let subcommands = command.get_subcommands().filter(|it| !it.is_hide_set());
    Command::new(command.get_name())
        .about(command.get_about().cloned().unwrap_or_default())
        .args(arguments().cloned().map(hinted))
        .groups(command.get_groups().map(group))
        .subcommands(subcommands.map(offered))
}

/// Tells the shell what an argument's parser knows, but does not show.
fn hinted(argument: Arg) -> Arg {
    let value = argument.get_value_names().and_then(<[_]>::first);
    match value.map(|name| name.as_str()) {
        Some("BOARD") => {
            argument.value_parser(PossibleValuesParser::new(BOARDS.iter().map(|it| it.name)))
        }
        Some("DIR" | "FOLDER") => argument.value_hint(ValueHint::DirPath),
        Some("PROGRAM") => argument.value_hint(ValueHint::CommandWithArguments),
        _ => argument,
    }
}
