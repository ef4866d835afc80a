//! The values of a profile, from the command line and from files alike. Each error says what to
//! give instead.

use std::fmt;
use std::net::Ipv4Addr;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use viaduct_abi::adapters::functions;

use crate::addresses;
use crate::settings::Parsed;
use crate::text::is_invisible;

/// An adapter's name: one short line, in which every character can be seen.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Name(String);

impl Name {
    const MAX_BYTES: usize = 64;

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// In double quotes, as TOML and Prometheus both read them.
    pub fn quoted(&self) -> String {
        format!("\"{}\"", self.0.replace('\\', r"\\").replace('"', "\\\""))
    }
}

impl FromStr for Name {
    type Err = &'static str;

    fn from_str(text: &str) -> Parsed<Self> {
        // An accent with nothing before it would sit on the text round the name.
        let starts_with_mark = text.escape_debug().take(2).eq(r"\u".chars());
        if starts_with_mark || text.contains(is_invisible) {
            Err("give a name with no control or invisible characters")
        } else if !(1..=Self::MAX_BYTES).contains(&text.len()) {
            Err("give a name of 1 to 64 bytes")
        } else if text.trim() != text {
            Err("give a name that neither starts nor ends with a space")
        } else {
            Ok(Self(text.into()))
        }
    }
}

impl TryFrom<String> for Name {
    type Error = &'static str;

    fn try_from(text: String) -> Parsed<Self> {
        text.parse()
    }
}

impl fmt::Display for Name {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(&self.0)
    }
}

/// A part of the line rate, in tenths of a percent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Portion(pub u16);

impl Portion {
    pub const WHOLE: Self = Self(1000);

    pub const fn percent(percent: u8) -> Self {
        Self(10 * percent as u16)
    }

    pub fn as_percent(self) -> f64 {
        f64::from(self.0) / 10.0
    }

    pub fn as_fraction(self) -> f64 {
        f64::from(self.0) / f64::from(Self::WHOLE.0)
    }
}

impl FromStr for Portion {
    type Err = &'static str;

    fn from_str(text: &str) -> Parsed<Self> {
        const FORM: &str = "give a percentage of the line rate, in steps of 0.1% up to 100%";
        let percent = text.trim().strip_suffix('%');
        let number = percent.unwrap_or(text).trim();
        let (whole, decimals) = number.split_once(['.', ',']).unwrap_or((number, "0"));
        let tenths = match decimals.as_bytes() {
            [digit @ b'0'..=b'9'] | [digit @ b'0'..=b'9', b'0'] => digit - b'0',
            _ => return Err(FORM),
        };
        match Self::percent(whole.parse().or(Err(FORM))?).0 + u16::from(tenths) {
            1..=10 if percent.is_none() => {
                Err("this could be a fraction or a percentage; give a percentage with its % sign")
            }
            tenths if tenths > Self::WHOLE.0 => Err(FORM),
            tenths => Ok(Self(tenths)),
        }
    }
}

impl fmt::Display for Portion {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(&format!("{}%", self.as_percent()))
    }
}

/// Reads `none`, or else a value.
fn optional<T>(text: &str, parse: impl Fn(&str) -> Parsed<T>) -> Parsed<Option<T>> {
    let text = text.trim();
    let is_given = !text.eq_ignore_ascii_case("none");
    is_given.then(|| parse(text)).transpose()
}

pub fn cap(text: &str) -> Parsed<Option<Portion>> {
    optional(text, |text| check_cap(text.parse()?))
}

pub(super) fn check_cap(cap: Portion) -> Parsed<Portion> {
    let is_valid = (Portion(1)..=Portion::WHOLE).contains(&cap);
    is_valid.then_some(cap).ok_or("give 0.1% to 100%, or none")
}

pub fn vlan(text: &str) -> Parsed<Option<u16>> {
    optional(text, |text| check_vlan(text.parse().unwrap_or(0)))
}

/// 802.1Q reserves the first number and the last.
pub(super) fn check_vlan(vlan: u16) -> Parsed<u16> {
    let is_valid = (1..=4094).contains(&vlan);
    is_valid.then_some(vlan).ok_or("give 1 to 4094, or none")
}

pub fn address(text: &str) -> Parsed<Option<Ipv4Addr>> {
    optional(text, |text| match text.contains('/') {
        true => Err("give the address alone; the adapter's agent is told the prefix length"),
        false => addresses::host(text),
    })
}

pub fn quota(text: &str) -> Parsed<u32> {
    let quota = text.trim().parse();
    quota.or(Err("give a whole number, in digits alone, such as 1000"))
}

pub fn read_tags(text: &str) -> Parsed<u8> {
    check_read_tags(text.trim().parse().unwrap_or(0))
}

/// The card issues all functions' reads in order, so a smaller quota would slow the others down.
pub(super) fn check_read_tags(tags: u8) -> Parsed<u8> {
    let is_valid = (32..=functions::READ_TAGS).contains(&tags);
    is_valid.then_some(tags).ok_or("give 32 to 128")
}

pub fn function(text: &str) -> Parsed<u8> {
    check_function(text.trim().parse().unwrap_or(0))
}

pub(super) fn check_function(function: u8) -> Parsed<u8> {
    let is_valid = (1..=functions::ADAPTERS).contains(&function);
    is_valid.then_some(function).ok_or("give 1 to 8")
}
