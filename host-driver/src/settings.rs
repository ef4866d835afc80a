//! Files of settings: options under their own names, in TOML, with a format version.
//!
//! A file that one release reads must mean the same to every later one. New keys may be added; any
//! other change needs a new `version`, and the old one stays readable.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use toml::de::{DeTable, DeValue};

use crate::text::{self, quoted};

const VERSION: u64 = 1;

/// A value, or what to give instead.
pub type Parsed<T> = Result<T, &'static str>;

/// What is wrong with a file, with its name and the line.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct FileError(String);

/// What is wrong, and at which byte of the text.
pub struct Mistake(pub usize, pub String);

/// One kind of file, as messages speak of it.
pub struct Kind {
    pub name: &'static str,
    /// A setting whose value is text.
    pub example: &'static str,
    /// What to write in a file that is empty.
    pub least: &'static str,
}

impl Kind {
    /// Reads a file, checks its version, and gives its other entries to `take`.
    pub fn read<T>(
        &self,
        path: &Path,
        take: impl FnOnce(&[Entry]) -> Result<T, Mistake>,
    ) -> Result<T, FileError> {
        let name = self.name;
        let text = text::read(path);
        let text = text.map_err(|error| FileError(format!("the {name} {path:?} {error}")))?;
        let text = tidy(&text);
        self.parse(&text, take).map_err(|Mistake(at, complaint)| {
            let line = text.bytes().take(at).filter(|it| *it == b'\n').count() + 1;
            FileError(format!("the {name} {path:?}, line {line}: {complaint}"))
        })
    }

    fn parse<T>(
        &self,
        text: &str,
        take: impl FnOnce(&[Entry]) -> Result<T, Mistake>,
    ) -> Result<T, Mistake> {
        let document = DeTable::parse(text).map_err(|error| {
            let at = error.span().map_or(0, |span| span.start);
            let form = "write each setting once, as key = value, with text in quotes";
            Mistake(at, format!("{}; {form}: {}", error.message(), self.example))
        })?;
        let mut entries = Entry::all(document.get_ref())?;
        // Taking it for the defaults would hide a file that was never written.
        if entries.is_empty() {
            return Err(Mistake(0, format!("it has no settings; {}", self.least)));
        }
        // A later version may have keys that mean nothing yet, so this comes first.
        for entry in entries.extract_if(.., |entry| entry.key == "version") {
            entry.parse(|text| match text.parse() {
                Ok(VERSION) => Ok(()),
                Ok(2..) => Err("this release reads version 1, so install a later Viaduct"),
                _ => Err("give 1"),
            })?;
        }
        take(&entries)
    }
}

/// Reads a path that the file at `file` gives, which counts from that file's folder.
pub fn path_beside(file: &Path) -> impl Fn(&str) -> Parsed<PathBuf> + Copy {
    move |text| match text {
        "" => Err("give the name of a file"),
        _ => Ok(file.parent().unwrap_or(Path::new("")).join(text)),
    }
}

pub fn boolean(text: &str) -> Parsed<bool> {
    let value = text.to_ascii_lowercase().parse();
    value.or(Err("give true or false"))
}

/// TOML takes `true` and `false` only in lower case.
fn tidy(text: &str) -> String {
    let tidy_line = |line: &str| {
        let setting = line.split('#').next().and_then(|it| it.split_once('='));
        match setting.map(|(_, value)| boolean(value.trim())) {
            Some(Ok(_)) => line.to_ascii_lowercase(),
            _ => line.to_owned(),
        }
    };
    text.split_inclusive('\n').map(tidy_line).collect()
}

/// A key and its value.
pub struct Entry<'a> {
    /// In lower case, with dashes for underscores.
    pub key: String,
    pub at: usize,
    pub value: &'a DeValue<'a>,
}

impl<'a> Entry<'a> {
    /// The entries of a table, in the file's order.
    pub fn all(table: &'a DeTable<'a>) -> Result<Vec<Self>, Mistake> {
        let entries = table.iter().map(|(key, value)| Self {
            key: key.get_ref().trim().to_ascii_lowercase().replace('_', "-"),
            at: key.span().start,
            value: value.get_ref(),
        });
        let mut entries: Vec<_> = entries.collect();
        entries.sort_by_key(|entry| entry.at);
        let mut seen = std::collections::HashSet::new();
        let mut settings = entries.iter().filter(|entry| !entry.value.is_array());
        if let Some(entry) = settings.find(|entry| !seen.insert(&entry.key)) {
            let key = quoted(&entry.key);
            return Err(entry.mistake(format!("{key} is given twice; remove one")));
        }
        Ok(entries)
    }

    pub fn mistake(&self, complaint: impl Display) -> Mistake {
        Mistake(self.at, complaint.to_string())
    }

    pub fn unknown(&self, remedy: &str) -> Mistake {
        self.mistake(format!("there is no key {}; {remedy}", quoted(&self.key)))
    }

    /// Reads the value as an option's would be, whether or not it is in quotes.
    pub fn parse<T>(&self, parser: impl Fn(&str) -> Parsed<T>) -> Result<T, Mistake> {
        let key = &self.key;
        let text = match self.value {
            DeValue::String(text) => text.trim().to_owned(),
            DeValue::Integer(number) => i128::from_str_radix(number.as_str(), number.radix())
                .map_or_else(|_| number.to_string(), |number| number.to_string()),
            DeValue::Float(number) => number.as_str().to_owned(),
            DeValue::Boolean(value) => value.to_string(),
            _ => return Err(self.mistake(format!("{key} takes one number, or text in quotes"))),
        };
        let refuse = |remedy| self.mistake(format!("{key} cannot be {}; {remedy}", quoted(&text)));
        parser(&text).map_err(refuse)
    }
}
