//! `ci/guest/run.sh` with a simulator of its own.

use std::fs;
use std::time::Duration;

use crate::rig::{AGENT, launcher};
use crate::scratch::{Job, Scratch};

pub fn a_script_gives_its_exit_code_and_a_missing_iommu_is_named() {
    let scratch = Scratch::hung_after(Duration::from_secs(1200), "a, \"b\"");
    // As Notepad saves it.
    let script = format!("\u{FEFF}{AGENT}\r\necho $?\r\nviaduct doctor\r\necho $?\r\nexit 42");
    fs::write(scratch.path("my script"), script).unwrap();
    let ended = Job::start(launcher(&scratch).args(["--iommu", "off", "my script"])).end();
    assert_eq!(ended.code, Some(42), "{ended:?}");
    let reports: Vec<_> = ended.output.split_terminator("\n1\n").collect();
    assert_eq!(reports.len(), 2, "{ended:?}");
    for report in reports {
        assert!(report.contains("intel_iommu=on"), "{report}");
    }
    scratch.assert_clean();
}

pub fn bad_options_are_refused_before_anything_boots() {
    let scratch = Scratch::new();
    for (line, message) in [
        ("--iommu 40", "give 39, 48 or off"),
        ("--time-scale 0", "give a whole number"),
        ("--node 254", "give a number from 0 to 253"),
        ("--node 0 --node 01", "give a number from 0 to 253"),
        ("--copy", "--copy needs a value"),
        ("--fast", "there is no option --fast"),
        ("missing", "cannot read the file 'missing'"),
        ("--card tmp", "'tmp' is no socket"),
    ] {
        Job::start(launcher(&scratch).args(line.split(' '))).fails(125, message);
    }
    scratch.assert_clean();
}
