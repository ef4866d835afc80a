//! Holds `docs/vipl.md`, `vipl.h` and the cases to one another.

use std::collections::BTreeSet;

use libtest_mimic::Failed;

const REFERENCE: &str = include_str!("../../../docs/vipl.md");
const HEADER: &str = include_str!("../../../vipl/include/vipl.h");

/// A call and one of its codes; or `Status` or `ErrorCode`, and one of its values.
type Fact = (String, String);

/// Each line of `cases` has a name, and each of `confirmed` a subject and a number.
pub fn compare(cases: &str, confirmed: &str) -> Result<(), Failed> {
    let (listed, declared, confirmed) = (listed(), declared(), named(confirmed));
    let cited = quoted(REFERENCE).into_iter().filter(|it| it.contains("::"));
    let cited: BTreeSet<_> = cited.map(|name| fact("Case", name)).collect();
    let cases = cases.lines().map(|name| fact("Case", name)).collect();
    let gaps = [
        ("in vipl.h, but not in the reference", &declared - &listed),
        ("in the reference, but in no case", &listed - &confirmed),
        ("in a case, but not in the reference", &confirmed - &listed),
        ("in the reference, but does not exist", &cited - &cases),
    ];
    let lines = gaps.iter().flat_map(|(gap, facts)| {
        let line = move |(subject, value): &Fact| format!("{subject} {value} is {gap}\n");
        facts.iter().map(line)
    });
    match lines.collect::<String>() {
        report if report.is_empty() => Ok(()),
        report => Err(report.into()),
    }
}

fn fact(subject: &str, value: &str) -> Fact {
    (subject.to_owned(), value.to_owned())
}

/// What the reference's tables say. The first cell of a row tells which kind of table it is in.
fn listed() -> BTreeSet<Fact> {
    let mut facts = BTreeSet::new();
    let (tables, _) = REFERENCE.split_once("\n## Limits").unwrap();
    for row in tables.lines().filter(|line| line.starts_with("| `")) {
        let mut cells = row.split('|').skip(1).map(quoted);
        let (subjects, codes) = (cells.next().unwrap(), cells.next().unwrap());
        for subject in subjects {
            if subject.starts_with("VIP_STATUS_") {
                facts.insert(fact("Status", subject));
            } else if subject.starts_with("VIP_ERROR_") {
                facts.insert(fact("ErrorCode", subject));
            } else if subject.starts_with("Vip") {
                let codes = ["SUCCESS", "INVALID_PARAMETER"].iter().chain(&codes);
                facts.extend(codes.map(|code| fact(subject, &format!("VIP_{code}"))));
            }
        }
    }
    facts
}

fn quoted(cell: &str) -> Vec<&str> {
    cell.split('`').skip(1).step_by(2).collect()
}

/// The least that the reference must list.
fn declared() -> BTreeSet<Fact> {
    let calls = HEADER.lines().filter_map(|line| {
        let (call, _) = line.strip_prefix("VIP_RETURN ")?.split_once('(')?;
        Some(fact(call, "VIP_SUCCESS"))
    });
    let mut facts: BTreeSet<_> = calls.collect();
    facts.extend(status_values().map(|(name, _)| fact("Status", name)));
    facts.extend(members("VIP_ERROR_CODE").map(|(name, _)| fact("ErrorCode", name)));
    assert_eq!(facts.len(), 41 + 15 + 11);
    facts
}

/// Gives the cases' numbers the names that they have in the header.
fn named(confirmed: &str) -> BTreeSet<Fact> {
    const OPERATION: u32 = 0x7_0000;
    let mut facts = BTreeSet::new();
    // The extensions have a page of their own.
    let plain = confirmed.lines().filter(|line| !line.starts_with("VipExt"));
    for line in plain.collect::<BTreeSet<_>>() {
        let (subject, number) = line.split_once(' ').unwrap();
        let number: u32 = number.parse().unwrap();
        let values: Vec<_> = match subject {
            "Status" => status_values().collect(),
            "ErrorCode" => members("VIP_ERROR_CODE").collect(),
            _ => members("VIP_RETURN").collect(),
        };
        let holds = |(name, value): &(&str, u32)| match subject {
            "Status" if name.contains("_OP_") => number & OPERATION == *value,
            "Status" => number & value != 0,
            _ => number == *value,
        };
        let held = values.into_iter().filter(holds);
        facts.extend(held.map(|(name, _)| fact(subject, name)));
    }
    facts
}

/// The bits and the operations of `Status`.
fn status_values() -> impl Iterator<Item = (&'static str, u32)> {
    HEADER.lines().filter_map(|line| {
        let (name, value) = line.strip_prefix("#define ")?.split_once(" 0x")?;
        let is_mask = name.ends_with("_MASK") || name.ends_with("_RESERVED");
        let value = u32::from_str_radix(value.split(' ').next()?, 16).ok()?;
        (name.starts_with("VIP_STATUS_") && !is_mask).then_some((name, value))
    })
}

/// The members of one of the header's enums.
fn members(name: &str) -> impl Iterator<Item = (&'static str, u32)> {
    let (before, _) = HEADER.split_once(&format!("}} {name};")).unwrap();
    let (_, body) = before.rsplit_once('{').unwrap();
    body.lines().filter_map(|line| {
        let (name, value) = line.trim().split_once(" = ")?;
        Some((name, value.split([',', ' ']).next()?.parse().ok()?))
    })
}
