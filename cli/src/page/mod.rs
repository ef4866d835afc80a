//! What `info`, `stats` and `adapter` print, and where it goes.

mod destination;

pub use destination::Destination;

use std::io::{self, ErrorKind, Write};

use anyhow::{Context, Result};
use serde_json::Value;

/// One report in both its forms.
pub struct Page {
    pub text: String,
    pub json: Value,
}

impl Page {
    pub fn print(&self, as_json: bool) -> Result<()> {
        emit(&self.form(as_json)).map(drop)
    }

    pub fn form(&self, as_json: bool) -> String {
        match as_json {
            true => format!("{}\n", self.json),
            false => self.text.clone(),
        }
    }
}

/// Prints text, and says whether anything still reads it.
pub fn emit(text: &str) -> Result<bool> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(false),
        written => (written.map(|()| true)).context("cannot write to standard output"),
    }
}

/// Lines up columns, of which only the last may hold more than ASCII.
pub fn table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = rows.into_iter().collect();
    let widest = |column: usize| rows.iter().map(|row| row[column].len()).max().unwrap_or(0);
    let widths: [_; N] = std::array::from_fn(widest);
    let line = |row: &[String; N]| {
        let cells = row.iter().zip(widths);
        let cells: Vec<_> = cells
            .map(|(cell, width)| format!("{cell:width$}"))
            .collect();
        cells.join("  ").trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}
