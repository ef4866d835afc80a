//! `viaduct bench host-cost`, as a user runs it. Counts are exact, and no test looks at a time.

use std::process::{Command, Output};

use serde_json::Value;

const VIADUCT: &str = env!("CARGO_BIN_EXE_viaduct");

fn viaduct(arguments: &str) -> Output {
    let mut command = Command::new(VIADUCT);
    let arguments = arguments.split(' ');
    command.args(arguments.map(|word| if word == "VIADUCT" { VIADUCT } else { word }));
    command.output().unwrap()
}

fn printed(arguments: &str) -> String {
    let output = viaduct(arguments);
    let complaint = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{complaint}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn a_send_takes_no_system_call_where_tcp_takes_one() {
    let report: Value = serde_json::from_str(&printed("bench host-cost --json")).unwrap();
    let rows = report["results"].as_array().unwrap();
    let interfaces = Vec::from_iter(rows.iter().map(|row| &row["interface"]));
    assert_eq!(interfaces, ["C", "Rust", "TCP"].repeat(2));
    for row in rows {
        let count = |key: &str| row[key].as_u64().unwrap();
        let is_tcp = row["interface"] == "TCP";
        assert_eq!(count("system_calls"), u64::from(is_tcp), "{row}");
        assert_eq!(count("value"), count("post") + count("reap"), "{row}");
        // An entry alone is eight stores.
        assert!(is_tcp || count("post") > 8 && count("reap") > 0, "{row}");
        // The target is a release build's: a debug build checks every sum, and inlines little.
        if row["interface"] == "C" && !cfg!(debug_assertions) {
            assert!(count("value") <= 250, "{row}");
        }
    }
}

/// The doorbell of a free-running simulator is a socket.
#[test]
fn on_a_running_card_that_cards_own_path_is_counted() {
    let command = "run -n 1 --time-scale 100 -- VIADUCT bench host-cost --loopback mac --size 8";
    let table = printed(command);
    let rows = table
        .lines()
        .map(|line| Vec::from_iter(line.split_whitespace()));
    let rows = Vec::from_iter(rows.filter(|cells| cells.len() == 9 && cells[0] == "8"));
    assert_eq!((rows[0][2], rows[0][6]), ("C", "2"), "{table}");
    assert_eq!(table.contains("not optimised"), cfg!(debug_assertions));
}

#[test]
fn what_it_cannot_do_is_refused_with_the_mend() {
    for (arguments, mend) in [
        ("--size 1M", "give a smaller --size"),
        ("--listen", "use --loopback mac"),
        ("--plot cost.svg", "--plot; leave it out"),
        ("--loss 1%", "leave out --loss"),
        ("--op read", "--op; leave it out"),
    ] {
        let output = viaduct(&format!("bench host-cost {arguments}"));
        let complaint = String::from_utf8(output.stderr).unwrap();
        assert!(
            !output.status.success() && complaint.contains(mend),
            "{complaint}"
        );
    }
}
