//! How the command ends when it fails: one line that says how to mend it, and an exit code.

use std::io::{self, Write};
use std::process::ExitCode;

use clap::CommandFactory;
use clap::error::ErrorKind;
use viaduct_driver::text::is_invisible;

use crate::Arguments;

/// The exit code for a command line that cannot be parsed.
pub const USAGE: u8 = 2;

/// A failure with an exit code of its own. That of any other is 1.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Exit {
    code: u8,
    message: String,
}

impl Exit {
    pub fn new(code: u8, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { code, message }
    }

    pub fn code_of(error: &anyhow::Error) -> u8 {
        error.downcast_ref().map_or(1, |exit: &Self| exit.code)
    }
}

/// Reports the failure of a command.
pub fn failure(error: &anyhow::Error) -> ExitCode {
    say(&format!("{error:#}"));
    Exit::code_of(error).into()
}

/// Reports a command line that cannot be parsed, or prints the help or version that it asks for.
pub fn usage(error: &clap::Error) -> ExitCode {
    if !error.use_stderr() || error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand {
        error.exit();
    }
    // The paragraphs are the complaint, perhaps some tips, perhaps the usage, and a pointer to help.
    let text = error.render().to_string();
    let text = text.trim_start_matches("error: ");
    let ends = ["\n\nUsage:", "\n\nFor more information"];
    let end = ends.iter().filter_map(|end| text.rfind(end)).min();
    let lines = text[..end.unwrap_or(text.len())].lines().map(str::trim);
    // The tip to pass an unknown option as a value would make it the program's name.
    let lines = lines.filter(|line| !line.is_empty() && !line.starts_with("tip: to pass"));
    let complaint = lines.collect::<Vec<_>>().join(" ").replace(" tip: ", "; ");
    say(&format!("{complaint}; see `{} --help`", command_in_use()));
    ExitCode::from(USAGE)
}

/// `viaduct`, and the subcommands that the command line names.
fn command_in_use() -> String {
    let root = Arguments::command();
    let (mut command, mut words) = (&root, root.to_string());
    for name in std::env::args_os().skip(1) {
        let Some(subcommand) = command.find_subcommand(name) else {
            break;
        };
        command = subcommand;
        words += &format!(" {subcommand}");
    }
    words
}

/// A message may quote the user, whose control characters must neither break the line nor turn it round.
pub fn one_line(message: &str) -> String {
    let mut line = String::new();
    for character in message.chars() {
        match is_invisible(character) {
            true => line.extend(character.escape_default()),
            false => line.push(character),
        }
    }
    line
}

pub fn say(message: &str) {
    let line = format!("viaduct: {}\n", one_line(message));
    // If standard error has gone too, the exit code is all that is left to tell.
    let _ = io::stderr().write_all(line.as_bytes());
}
