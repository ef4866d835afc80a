//! The hosts file, which has the form of `/etc/hosts`.

use std::net::{Ipv4Addr, Ipv6Addr};
use std::path::Path;

use crate::protocol::MAX_HOST_NAME_BYTES;
use crate::text::{self, quoted};

/// Names in lower case with their addresses, in the order of the file.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct HostsFile(pub Vec<(String, Ipv4Addr)>);

impl HostsFile {
    /// The error starts with the path, and follows the words "the hosts file".
    pub fn read(path: &Path) -> Result<Self, String> {
        let text = text::read(path).map_err(|error| error.to_string());
        let hosts = text.and_then(|text| Self::parse(&text));
        hosts.map_err(|mistake| format!("{path:?} {mistake}"))
    }

    fn parse(text: &str) -> Result<Self, String> {
        let mut hosts = Self::default();
        for (number, line) in (1..).zip(text.lines()) {
            let added = hosts.add(line.split('#').next().unwrap_or_default());
            added.map_err(|mistake| format!("line {number}: {mistake}"))?;
        }
        Ok(hosts)
    }

    fn add(&mut self, line: &str) -> Result<(), String> {
        const FORM: &str = "write an address and then its names, as in `10.0.0.1 alpha`";
        let mut words = line.split_whitespace().peekable();
        let Some(first) = words.next().filter(|word| !is_ipv6(word)) else {
            return Ok(());
        };
        let Ok(address) = first.parse() else {
            return Err(format!("{} is not an IPv4 address; {FORM}", quoted(first)));
        };
        if words.peek().is_none() {
            return Err(format!("{address} has no name; {FORM}"));
        }
        for word in words {
            let name = host_name(word).ok_or_else(|| {
                format!(
                    "{} is not a host name; use up to {MAX_HOST_NAME_BYTES} letters, digits, dots, \
                     `-` and `_`, and part names with spaces",
                    quoted(word)
                )
            })?;
            self.0.push((name, address));
        }
        Ok(())
    }

    /// The addresses of a name that [`host_name`] gave.
    pub fn addresses(&self, name: &str) -> Vec<Ipv4Addr> {
        let hosts = self.0.iter().filter(|(known, _)| known == name);
        hosts.map(|(_, address)| *address).collect()
    }

    /// The first name of an address.
    pub fn name(&self, address: Ipv4Addr) -> Option<String> {
        let host = self.0.iter().find(|(_, known)| *known == address);
        host.map(|(name, _)| name.clone())
    }
}

/// A name in lower case and without a final dot, if it is one.
///
/// A number is none, since the system's resolver would take `10.1` or `0x7F` for an address.
pub fn host_name(word: &str) -> Option<String> {
    let name = word.strip_suffix('.').unwrap_or(word);
    if name.len() > MAX_HOST_NAME_BYTES {
        return None;
    }
    let name = name.to_ascii_lowercase();
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
    let is_label = |label: &str| !label.is_empty() && label.bytes().all(allowed);
    let is_number = |label: &str| match label.strip_prefix("0x") {
        Some(digits) => digits.bytes().all(|byte| byte.is_ascii_hexdigit()),
        None => label.bytes().all(|byte| byte.is_ascii_digit()),
    };
    (name.split('.').all(is_label) && !name.split('.').all(is_number)).then_some(name)
}

/// The card has no use for these, but a copy of `/etc/hosts` has them.
fn is_ipv6(word: &str) -> bool {
    let (address, _zone) = word.split_once('%').unwrap_or((word, ""));
    address.parse::<Ipv6Addr>().is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLEAN: &str =
        "# The rack\n10.0.0.1 alpha a\n::1 six\n\n10.0.0.2 beta.lab\n10.0.1.1 alpha\n";

    fn read(bytes: &[u8]) -> Result<HostsFile, String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        HostsFile::read(file.path())
    }

    #[test]
    fn a_file_reads_the_same_however_it_was_typed_and_saved() {
        let expected = [
            ("alpha", [10, 0, 0, 1]),
            ("a", [10, 0, 0, 1]),
            ("beta.lab", [10, 0, 0, 2]),
            ("alpha", [10, 0, 1, 1]),
        ];
        let expected = expected.map(|(name, address)| (name.to_owned(), address.into()));
        let windows = format!("\u{FEFF}{}", CLEAN.replace('\n', "\r\n"));
        for bytes in [
            CLEAN.into(),
            CLEAN.trim_end().into(),
            CLEAN.to_uppercase().into_bytes(),
            CLEAN
                .replace(' ', " \t\u{A0}")
                .replace('\n', "  \n ")
                .into(),
            CLEAN.replace("lab", "lab.#two").into(),
            windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            windows.into_bytes(),
        ] {
            assert_eq!(read(&bytes).unwrap().0, expected, "{bytes:?}");
        }
    }

    #[test]
    fn a_mistake_is_named_with_its_line_in_few_words() {
        let long = format!("10.0.0.9 {}", "n".repeat(256));
        for (line, words) in [
            ("10.0.0.256 x", "\"10.0.0.256\" is not an IPv4 address"),
            ("010.0.0.1 x", "\"010.0.0.1\" is not an IPv4 address"),
            ("gamma 10.0.0.3", "\"gamma\" is not an IPv4 address"),
            ("10.0.0.3 # gamma", "10.0.0.3 has no name"),
            ("10.0.0.3 x, y", "\"x,\" is not a host name"),
            ("10.0.0.3 x 10.0.0.4 y", "\"10.0.0.4\" is not a host name"),
            (&long, "n\"... is not a host name; use up to 255"),
            ("\0\x01", "this is not text"),
        ] {
            let message = read((CLEAN.to_owned() + line).as_bytes()).unwrap_err();
            assert!(message.contains("line 7: "), "{message}");
            assert!(message.contains(words) && message.len() < 300, "{message}");
        }
        assert!(read(&long.as_bytes()[..long.len() - 1]).is_ok());
    }

    #[test]
    fn what_a_resolver_would_read_as_a_number_is_no_name() {
        for word in [
            "",
            ".",
            "10.1",
            "0x7F.1",
            "2130706433",
            "a..b",
            "a b",
            "a\0",
        ] {
            assert_eq!(host_name(word), None, "{word:?}");
        }
        assert_eq!(host_name("3Com.0x.").as_deref(), Some("3com.0x"));
    }
}
