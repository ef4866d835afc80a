//! The results as JUnit XML.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use super::tally::Tally;
use crate::report::one_line;

/// A file that has been found writable before the run.
pub struct Junit {
    path: PathBuf,
    file: File,
}

impl Junit {
    pub fn create(path: &Path) -> Result<Self> {
        let file = File::create(path).map_err(|error| unwritable(path, error))?;
        let path = path.to_owned();
        Ok(Self { path, file })
    }

    /// `ending` says why the cases that have no outcome were not run.
    pub fn write(mut self, tally: &Tally, ending: &str) -> Result<()> {
        let written = render(tally, ending).and_then(|xml| self.file.write_all(&xml));
        written.map_err(|error| unwritable(&self.path, error))
    }
}

fn unwritable(path: &Path, error: io::Error) -> anyhow::Error {
    anyhow!("cannot write {path:?}: {error}; give --junit a file that you can write")
}

pub(super) fn render(tally: &Tally, ending: &str) -> io::Result<Vec<u8>> {
    let cases = &tally.plan.cases;
    let seconds = tally.outcomes.iter().map(|outcome| outcome.time);
    let seconds = seconds.sum::<std::time::Duration>().as_secs_f64();
    let totals = [
        ("name", "viaduct selftest".to_owned()),
        ("tests", cases.len().to_string()),
        ("failures", tally.failures().to_string()),
        ("errors", (cases.len() - tally.next()).to_string()),
        ("time", format!("{seconds:.3}")),
    ];
    let totals = totals.iter().map(|(key, value)| (*key, value.as_str()));
    let mut xml = Writer::new_with_indent(Vec::new(), b' ', 2);
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    let suites = xml.create_element("testsuites");
    suites
        .with_attributes(totals.clone())
        .write_inner_content(|xml| {
            let suite = xml.create_element("testsuite").with_attributes(totals);
            let content =
                |xml: &mut _| (0..cases.len()).try_for_each(|at| case(xml, tally, at, ending));
            suite.write_inner_content(content).map(drop)
        })?;
    Ok([xml.into_inner(), b"\n".into()].concat())
}

fn case(xml: &mut Writer<Vec<u8>>, tally: &Tally, index: usize, ending: &str) -> io::Result<()> {
    let (name, outcome) = (&tally.plan.cases[index].name, tally.outcomes.get(index));
    let seconds = outcome.map_or(0.0, |outcome| outcome.time.as_secs_f64());
    let element = xml.create_element("testcase").with_attributes([
        ("classname", name.split('/').next().unwrap_or_default()),
        ("name", name),
        ("time", &format!("{seconds:.3}")),
    ]);
    let (kind, mut lines) = match outcome {
        Some(outcome) if outcome.complaints.is_empty() => return element.write_empty().map(drop),
        Some(outcome) => ("failure", outcome.complaints.clone()),
        None => ("error", vec![format!("not run: {ending}")]),
    };
    lines.push(tally.replay(name));
    // XML cannot hold most control characters, U+FFFE or U+FFFF, even as references.
    let lines = Vec::from_iter(lines.iter().map(|line| one_line(line)));
    element.write_inner_content(|xml| {
        let detail = xml.create_element(kind);
        let detail = detail.with_attribute(("message", lines[0].as_str()));
        detail
            .write_text_content(BytesText::new(&lines.join("\n")))
            .map(drop)
    })?;
    Ok(())
}
