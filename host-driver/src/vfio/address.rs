//! Where a card sits.

use std::fmt;
use std::str::FromStr;

/// The address of a PCI function. It is shown as sysfs names it, and read with or without its domain.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PciAddress {
    domain: u32,
    bus: u8,
    device: u8,
    function: u8,
}

impl PciAddress {
    pub fn function(self) -> u8 {
        self.function
    }

    /// Whether both are functions of one device.
    pub fn shares_slot(self, other: Self) -> bool {
        (self.domain, self.bus, self.device) == (other.domain, other.bus, other.device)
    }
}

impl FromStr for PciAddress {
    /// What to give instead.
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        parse(text.trim()).ok_or("give a PCI address as lspci prints it, such as 01:00.0")
    }
}

fn parse(text: &str) -> Option<PciAddress> {
    let number = |digits: &str, most: u32| {
        let is_hex = digits.bytes().all(|digit| digit.is_ascii_hexdigit());
        let number = u32::from_str_radix(digits, 16).ok();
        number.filter(|number| is_hex && *number <= most)
    };
    let (rest, function) = text.split_once('.')?;
    let (rest, device) = rest.rsplit_once(':')?;
    let (domain, bus) = rest.split_once(':').unwrap_or(("0", rest));
    Some(PciAddress {
        domain: number(domain, u32::MAX)?,
        bus: number(bus, 0xFF)? as u8,
        device: number(device, 0x1F)? as u8,
        function: number(function, 7)? as u8,
    })
}

impl fmt::Display for PciAddress {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let (domain, bus, device) = (self.domain, self.bus, self.device);
        let function = self.function;
        write!(formatter, "{domain:04x}:{bus:02x}:{device:02x}.{function}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_reads_as_lspci_or_sysfs_gives_it() {
        for (text, full) in [
            ("01:00.0", "0000:01:00.0"),
            ("1:0.0", "0000:01:00.0"),
            (" 0000:AF:1F.7\r\n", "0000:af:1f.7"),
            ("10000:01:00.1", "10000:01:00.1"),
        ] {
            assert_eq!(text.parse::<PciAddress>().unwrap().to_string(), full);
        }
        for text in [
            "",
            "01:00",
            "00.0",
            "100:00.0",
            "01:20.0",
            "01:00.8",
            "+1:00.0",
            "0:0:01:00.0",
            "../01:00.0",
            "1234:11e9",
        ] {
            assert!(text.parse::<PciAddress>().is_err(), "{text:?}");
        }
    }
}
