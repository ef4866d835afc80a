//! Text files with the mistakes that people make, saved in the ways that they save them.

use viaduct_fuzz::Rng;
use viaduct_fuzz::spoil::{self, one_in, pick};

/// The keys of a cluster file that the other samples lack.
pub const NETWORK: &str = r#"version = 1
split-completions = true
switch-buffer = "256K"
switch-mark = "32K"
switch-pause = 65536
switch-priority = 3
dscp = 26
priority = 3
ecn = false
obey-pause = true
peer-timeout = 2.5
plug = false
outside = ["unix:peer", "tap:far0"]
outside-wait = 0.5

[[node]]
address = "10.1.0.1/24"
gateway = "10.1.0.254"
tap = "via0"

[[node]]
address = "10.1.0.2/24"
"#;

pub const HOSTS: &str = "# The rack
127.0.0.1\tlocalhost
::1 ip6-localhost
fe80::1%lo0 link

10.0.0.1 alpha a   # café
10.0.0.2 Beta.lab.
10.0.1.1 alpha
";

/// Parted by spaces.
const VALUES: &str = r#"0 1 2 8 9 63 254 255 256 4094 4096 65535 65536 4294967295 4294967296 -1 -0 +1 007 0x10
    1_000 9223372036854775807 9223372036854775808 18446744073709551616 0.0 -0.0 0.009 0.01 0.5 1.0 86400 86400.5 1e308 1e-320
    1e999 inf nan true FALSE "" "none" "off" "0%" "0.1%" "100%" "100.1%" "255.9%" "1,5%" "%" "8K" "1024M"
    "99999999999999999M" "0.0.0.0" "10.0.0.1" "10.0.0.2/0" "10.0.0.1/31" "10.0.0.1/32" "10.0.0.1/33"
    "223.255.255.255" "255.255.255.255" "ff:ff:ff:ff:ff:ff" "fe:ff:ff:ff:ff:ff" "02-00-0a-00-00-01"
    "ffffffff:ff:1f.7" "0:0:20.8" ".." "5.." "9..3" "node0" "node1" "card0" "as02mc04" "@cables" "a/b"
    "unix:" "tap:via0" "é" "\u0000" "\u202e" "\n" "\u00a0x" "x\u2028" 'a\b' """a""" 1979-05-27 [] [[]] [1,2] {}
    {name="x"} [{}] [{card="blade"}]"#;
const LINES: &str =
    "[[node]] [[Node]] [[nodes]] [[card]] [node] [card.node] [[node.node]] node=1 a.b=1";
const CHARACTERS: &str = "\"'[]{}=#.,:/\\%-_ \t\n09aZé\u{A0}\u{85}\u{200B}\u{FEFF}\u{2028}“İß🦀";

/// Makes up to three mistakes in `sample`, some of them with lines of the `others`.
pub fn spoil(random: &mut Rng, sample: &str, others: &[&str]) -> String {
    let mut lines = Vec::from_iter(sample.lines().map(String::from));
    for _ in 0..pick(random, &[0, 1, 1, 1, 2, 2, 3]) {
        let (at, other) = (random.usize(..lines.len()), pick(random, others));
        let other = pick(random, &Vec::from_iter(other.lines()));
        let other = other.trim_start_matches('#');
        let line = lines[at].clone();
        let split = line.split_once('=').or(line.split_once(' '));
        let (key, sign) = (
            split.map_or(&*line, |(key, _)| key.trim_start_matches('#')),
            if line.contains('=') { "=" } else { " " },
        );
        match random.u8(..16) {
            0..5 => lines[at] = format!("{key}{sign} {}", any_value(random)),
            5 => {
                let value = other.split_once('=').map_or(other, |(_, value)| value);
                lines[at] = format!("{key}{sign}{value}");
            }
            6 | 7 => lines.insert(at, other.into()),
            8 => lines[at].clear(),
            9 => lines[at] = line.to_uppercase().replace('-', "_"),
            10 => {
                let table = pick(random, &Vec::from_iter(LINES.split(' ')));
                let copies = if one_in(random, 20) { 260 } else { 1 };
                lines.insert(at, vec![table; copies].join("\n"));
            }
            11 => {
                let to = random.usize(..lines.len());
                lines.swap(at, to);
            }
            12 => lines.truncate(at + 1),
            _ => {
                let mut characters = Vec::from_iter(line.chars());
                let place = random.usize(..=characters.len());
                let end = characters.len().min(place + random.usize(..2));
                let new = pick(random, &Vec::from_iter(CHARACTERS.chars()));
                characters.splice(place..end, (!one_in(random, 4)).then_some(new));
                lines[at] = String::from_iter(characters);
            }
        }
    }
    lines.join("\n") + pick(random, &["\n", "\n", ""])
}

fn any_value(random: &mut Rng) -> String {
    match random.u8(..30) {
        0 => format!("\"{}\"", pick(random, &["x", "é", "9"]).repeat(300)),
        1 => pick(random, &["[", "{a=", "[{a.a="]).repeat(20_000),
        2..7 => spoil::number(random, 256, 40).to_string(),
        _ => pick(random, &Vec::from_iter(VALUES.split_whitespace())).into(),
    }
}

/// The same text, as some editor on some system would write it.
pub fn save(random: &mut Rng, text: &str) -> Vec<u8> {
    let text = text.replace('\n', pick(random, &["\n", "\r\n", "\r\n", "\r"]));
    let text = text + pick(random, &["", "", "", "\x1A"]);
    let marked = format!("\u{FEFF}{text}");
    // Without a mark, UTF-16 is known by its first character.
    let is_plain = text.starts_with(|first: char| first.is_ascii());
    let wide = pick(random, &[&marked, [&marked, &text][usize::from(is_plain)]]);
    let latin: Option<Vec<u8>> = text.chars().map(|it| u8::try_from(it).ok()).collect();
    match (random.u8(..5), latin) {
        (0, _) => wide.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        (1, _) => wide.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        (2, Some(latin)) if str::from_utf8(&latin).is_err() => latin,
        (3, _) => marked.into_bytes(),
        _ => text.into_bytes(),
    }
}
