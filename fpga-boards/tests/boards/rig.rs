//! A board's project in a scratch folder, in which a fault can be planted.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use tempfile::TempDir;
use viaduct_boards::project::{File, SUCCESS};
use viaduct_boards::{BOARDS, Board};

use crate::stand_ins;

/// Everything in it that Tcl or a shell would read meaning into.
const AWKWARD: &str = "my \"cards\" [exit 3] $env(HOME) {a} b;c";

static PROJECTS: LazyLock<Vec<Vec<File>>> =
    LazyLock::new(|| BOARDS.iter().map(Board::project).collect());

pub struct Project {
    scratch: TempDir,
    stem: String,
    given: String,
    arguments: Vec<&'static str>,
}

impl Project {
    pub fn of(board: &Board) -> Self {
        let project = Self::empty(&board.stem());
        let place = BOARDS.iter().position(|other| other == board).unwrap();
        for (name, text) in &PROJECTS[place] {
            let path = project.folder().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        project
    }

    pub fn empty(stem: &str) -> Self {
        Self {
            scratch: tempfile::tempdir().unwrap(),
            stem: stem.to_owned(),
            given: String::new(),
            arguments: Vec::new(),
        }
    }

    pub fn folder(&self) -> PathBuf {
        self.scratch.path().join(AWKWARD)
    }

    pub fn image(&self) -> PathBuf {
        self.folder().join(format!("{}.bit", self.stem))
    }

    /// A file that the stand-in left in the work folder.
    pub fn result(&self, name: &str) -> String {
        fs::read_to_string(self.image().with_extension("work").join(name)).unwrap()
    }

    pub fn edit(self, name: &str, old: &str, new: &str) -> Self {
        edit(&self.folder().join(name), old, new);
        self
    }

    /// Tells the stand-in how to behave.
    pub fn given(mut self, given: &str) -> Self {
        self.given = given.to_owned();
        self
    }

    pub fn argument(mut self, argument: &'static str) -> Self {
        self.arguments.push(argument);
        self
    }

    /// Runs a script from another directory, and returns whether it succeeded and what it printed.
    pub fn run(&self, script: &str) -> (bool, String) {
        let mut command = Command::new(stand_ins::folder("vivado").join("vivado"));
        stand_ins::surround(&mut command, self.scratch.path(), &self.given);
        command
            .args(["-mode", "batch", "-source"])
            .arg(Path::new(AWKWARD).join(script));
        command.arg("-tclargs").args(&self.arguments);
        let output = command.current_dir(&self.scratch).output().unwrap();
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        (output.status.success(), text)
    }

    #[track_caller]
    pub fn builds(self) -> Self {
        let (passed, log) = self.run("build.tcl");
        assert!(passed && log.trim_end().ends_with(SUCCESS), "{log}");
        assert!(self.image().is_file());
        self
    }

    #[track_caller]
    pub fn fails(&self, reason: &str) {
        let (passed, log) = self.run("build.tcl");
        assert!(
            !passed && log.contains(reason),
            "expected {reason:?} in:\n{log}"
        );
        assert!(!log.contains(SUCCESS) && !self.image().exists(), "{log}");
    }
}

#[track_caller]
pub fn edit(path: &Path, old: &str, new: &str) {
    let text = fs::read_to_string(path).unwrap();
    assert!(text.contains(old), "{path:?} has no {old:?}");
    fs::write(path, text.replace(old, new)).unwrap();
}
