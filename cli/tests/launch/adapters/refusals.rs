//! Bad input gets one line with the reason, and changes nothing.

use std::fs;

use super::Lab;
use crate::scratch::Scratch;

#[test]
fn what_cannot_be_is_refused_with_the_reason_and_changes_nothing() {
    let lab = Lab::new();
    let whole = lab.on("card0", "adapter export node0").succeeds();
    for (file, text) in [
        ("twin", whole.replace("node0", "twin")),
        (
            "short",
            whole[..whole.len() / 2]
                .trim_end_matches(|it| it != '\n')
                .into(),
        ),
        ("zeros", "\0".repeat(whole.len())),
        ("later", whole.replace("version = 1", "version = 2")),
        ("escape", whole.replace("node0", r"\u001B[2J\n")),
    ] {
        fs::write(lab.scratch.path(file), text).unwrap();
    }
    let before = lab.state();
    for (line, reason) in [
        (
            "create c --minimum 80.1%",
            "100.1% in all; give at most 80%",
        ),
        ("set node0 --minimum 91%", "101% in all; give at most 90%"),
        (
            "set node0 --cap 5%",
            "cap of 5% is below the minimum of 10%",
        ),
        (
            "create c --mac 02:00:0A:00:00:02",
            "\"node1\" has the MAC address",
        ),
        (
            "set node0 --mac 02:00:0a:01:00:01",
            "management function has the MAC",
        ),
        (
            "create c --address 10.0.0.1",
            "\"node0\" has the address 10.0.0.1",
        ),
        (
            "create c --vis 20000",
            "20000 VIs does not fit; give at most 15925",
        ),
        (
            "set node1 --pools 58",
            "58 pools does not fit; give at most 57",
        ),
        ("create c --regions 0", "regions cannot be 0"),
        ("create node1", "an adapter \"node1\" already"),
        ("delete nobody", "no adapter \"nobody\""),
        ("export nobody", "no adapter \"nobody\""),
        (
            "export node0 absent/file",
            "\"absent/file\" (No such file or directory (os error 2));",
        ),
        ("import twin", "\"node0\" has the MAC address"),
        ("import short", "with no mac"),
        ("import zeros", "line 1: this is not text"),
        ("import later", "install a later Viaduct"),
        ("import escape", r#"line 2: name cannot be "\u{1b}[2J""#),
        ("import absent", "\"absent\" cannot be read"),
    ] {
        lab.on("card0", &format!("adapter {line}")).fails(1, reason);
    }
    for line in [
        "create c",
        "set node0 --minimum 50%",
        "delete node1",
        "export node0",
    ] {
        (lab.on("node0", &format!("adapter {line}"))).fails(1, "the card's function 0");
    }
    assert_eq!(lab.state(), before);

    let scratch = lab.stop();
    fs::copy(scratch.path("short"), scratch.path("profiles/3.toml")).unwrap();
    (scratch.viaduct(&["sim", "--cluster", "lab.toml"])).fails(1, "3.toml\", line");
    for (file, text) in before.1 {
        assert_eq!(fs::read_to_string(file).unwrap(), text);
    }
}

#[test]
fn a_value_that_is_not_of_its_kind_is_refused_before_any_card_is_asked() {
    let scratch = Scratch::new();
    for (line, reason) in [
        ("adapter create a\x1B[2Jb", "no control or invisible"),
        ("adapter create a\nb", "no control or invisible"),
        ("adapter create a\u{202E}b", r"'a\u{202e}b'"),
        ("adapter create a --read-tags 31", "32 to 128"),
        ("adapter create ", "1 to 64 bytes"),
        ("adapter create a --minimum 101%", "up to 100%"),
        ("adapter create a --minimum -5%", "up to 100%"),
        ("adapter create a --minimum 0.5", "with its % sign"),
        ("adapter create a --vlan 4095", "1 to 4094, or none"),
        ("adapter create a --vis -1", "a whole number"),
        ("adapter create a --mac ff:ff:ff:ff:ff:ff", "one card"),
        ("adapter create a --function 0", "1 to 8"),
        ("adapter set a", "nothing is to change"),
        ("stats --watch --prometheus", "name one"),
        ("stats --prometheus --interval 1", "takes totals"),
        ("stats --prometheus --json", "cannot be used with"),
        ("stats --watch --count 0", "--count"),
    ] {
        scratch
            .viaduct(&Vec::from_iter(line.split(' ')))
            .fails(2, reason);
    }
}
