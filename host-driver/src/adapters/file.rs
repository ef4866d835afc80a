//! A profile as a file of [settings](crate::settings).

use std::fmt::Display;
use std::path::Path;

use super::{Draft, Name, Table, values};
use crate::addresses::{mac_text, own_mac};
use crate::settings::{Entry, FileError, Kind, Mistake};

const KIND: Kind = Kind {
    name: "profile",
    example: "minimum = \"10%\"",
    least: "give at least name and mac, or export the adapter again",
};
const KEYS: &str =
    "version, name, mac, vlan, address, minimum, cap, vis, regions, cqs, pools and read-tags";

impl Draft {
    /// Reads a profile's file, which gives at least the name and the MAC address.
    pub fn read(path: &Path) -> Result<Self, FileError> {
        KIND.read(path, |entries| {
            let mut draft = Self::default();
            for entry in entries {
                if !draft.take(entry)? {
                    return Err(entry.unknown(&format!("the keys are {KEYS}")));
                }
            }
            let missing = match (&draft.name, draft.mac) {
                (None, _) => "name",
                (_, None) => "mac",
                _ => return Ok(draft),
            };
            let remedy = "add one, or if the file was cut short, export the adapter again";
            let end = entries.last().map_or(0, |last| last.at);
            Err(Mistake(end, format!("it ends with no {missing}; {remedy}")))
        })
    }

    /// Takes one setting, and says whether profiles have its key.
    pub fn take(&mut self, entry: &Entry) -> Result<bool, Mistake> {
        match entry.key.as_str() {
            "name" => self.name = Some(entry.parse(str::parse)?),
            "mac" => self.mac = Some(entry.parse(own_mac)?),
            "vlan" => self.vlan = Some(entry.parse(values::vlan)?),
            "address" => self.address = Some(entry.parse(values::address)?),
            "minimum" => self.minimum = Some(entry.parse(str::parse)?),
            "cap" => self.cap = Some(entry.parse(values::cap)?),
            "read-tags" => self.read_tags = Some(entry.parse(values::read_tags)?),
            key => match Table::ALL.into_iter().find(|table| table.key() == key) {
                Some(table) => self.quotas[table] = Some(entry.parse(values::quota)?),
                None => return Ok(false),
            },
        }
        Ok(true)
    }

    /// The text of its file. The MAC address comes last, so that a file which is cut short anywhere
    /// is refused.
    pub fn to_toml(&self) -> String {
        fn text(value: impl Display) -> String {
            format!("\"{value}\"")
        }
        let quotas = Table::ALL.map(|it| (it.key(), self.quotas[it].map(|it| it.to_string())));
        let first = [
            ("version", Some("1".into())),
            ("name", self.name.as_ref().map(Name::quoted)),
            ("minimum", self.minimum.map(text)),
            ("cap", self.cap.flatten().map(text)),
        ];
        let last = [
            ("read-tags", self.read_tags.map(|tags| tags.to_string())),
            ("vlan", self.vlan.flatten().map(|vlan| vlan.to_string())),
            ("address", self.address.flatten().map(text)),
            ("mac", self.mac.map(mac_text).map(text)),
        ];
        let settings = first.into_iter().chain(quotas).chain(last);
        let lines = settings.filter_map(|(key, value)| Some(format!("{key} = {}\n", value?)));
        lines.collect()
    }
}
