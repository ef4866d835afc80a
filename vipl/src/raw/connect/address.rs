//! A VI's address, for connection with no handshake.

use std::net::{Ipv4Addr, Ipv6Addr};

use viaduct_driver::protocol;

use crate::error::{Error, Result};

/// One end of a connection with no handshake, in the plain values that verbs programs exchange.
///
/// ```
/// use vipl::ViAddress;
///
/// // ibv_rc_pingpong prints "QPN 0x000011, PSN 0x3a5c1f, GID ::ffff:10.0.0.2".
/// let gid = "::ffff:10.0.0.2".parse().unwrap();
/// let address = ViAddress::from_gid(gid, 0x11, 0x3a5c1f, 1024)?;
/// assert_eq!(address.host.octets(), [10, 0, 0, 2]);
/// assert_eq!(ViAddress::from_bytes(&address.to_bytes())?, address);
/// # Ok::<(), vipl::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct ViAddress {
    /// Its card.
    pub host: Ipv4Addr,
    /// Its queue pair number: 24 bits, from 2.
    pub qpn: u32,
    /// The sequence number of the first packet that it sends: 24 bits. In verbs this is its own
    /// `sq_psn`, and its peer's `rq_psn`.
    pub psn: u32,
    /// The most payload that it takes in a packet: 256, 512, 1024, 2048 or 4096 bytes. A connection
    /// uses the smaller of its ends'.
    pub mtu: u32,
    /// Its card's MAC address. Without that, ARP must ask for it.
    pub mac: Option<[u8; 6]>,
}

impl ViAddress {
    /// The length of [`to_bytes`](Self::to_bytes).
    pub const BYTES: usize = 20;

    /// An address with no MAC, unless a value is out of range.
    pub fn new(host: Ipv4Addr, qpn: u32, psn: u32, mtu: u32) -> Result<Self> {
        let mac = None;
        Self {
            host,
            qpn,
            psn,
            mtu,
            mac,
        }
        .checked()
    }

    /// As [`new`](Self::new), from a RoCE v2 GID of the form `::ffff:a.b.c.d`.
    pub fn from_gid(gid: Ipv6Addr, qpn: u32, psn: u32, mtu: u32) -> Result<Self> {
        let host = gid.to_ipv4_mapped().ok_or(Error::InvalidParameter(
            "the GID holds no IPv4 address; have the peer use a RoCE v2 GID like ::ffff:10.0.0.2",
        ))?;
        Self::new(host, qpn, psn, mtu)
    }

    /// The host, as a verbs program must be told it.
    pub fn gid(&self) -> Ipv6Addr {
        self.host.to_ipv6_mapped()
    }

    /// The form for exchange, which will not change. Numbers are big-endian.
    ///
    /// | Bytes | 0 to 3 | 4 to 7 | 8 to 11 | 12, 13 | 14 to 19 |
    /// |---|---|---|---|---|---|
    /// | Hold | `host` | `qpn` | `psn` | `mtu` | `mac`, or zeros |
    pub fn to_bytes(&self) -> [u8; Self::BYTES] {
        let mut bytes = [0; Self::BYTES];
        bytes[..4].copy_from_slice(&self.host.octets());
        bytes[4..8].copy_from_slice(&self.qpn.to_be_bytes());
        bytes[8..12].copy_from_slice(&self.psn.to_be_bytes());
        bytes[12..14].copy_from_slice(&u16::try_from(self.mtu).unwrap_or(0).to_be_bytes());
        bytes[14..].copy_from_slice(&self.mac.unwrap_or_default());
        bytes
    }

    /// Reads what [`to_bytes`](Self::to_bytes) gave, unless its length or a value is wrong.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        if bytes.len() != Self::BYTES {
            return Err(Error::InvalidParameter("a VI's address has 20 bytes"));
        }
        let number = |bytes: &[u8]| {
            bytes
                .iter()
                .fold(0, |high, low| high << 8 | u32::from(*low))
        };
        let address = Self {
            host: number(&bytes[..4]).into(),
            qpn: number(&bytes[4..8]),
            psn: number(&bytes[8..12]),
            mtu: number(&bytes[12..14]),
            mac: bytes[14..].try_into().ok().filter(|mac| *mac != [0; 6]),
        };
        address.checked()
    }

    pub(crate) fn checked(self) -> Result<Self> {
        let Self {
            host,
            qpn,
            psn,
            mtu,
            mac,
        } = self;
        let mistake = if host.is_unspecified() || host.is_multicast() || host.is_broadcast() {
            "the address does not name one host"
        } else if !(2..1 << 24).contains(&qpn) {
            "a queue pair number lies between 2 and 0xffffff"
        } else if psn >= 1 << 24 {
            "a packet sequence number is at most 0xffffff"
        } else if !(mtu.is_power_of_two() && (256..=4096).contains(&mtu)) {
            "the MTU must be 256, 512, 1024, 2048 or 4096 bytes"
        } else if mac.is_some_and(|mac| mac == [0; 6] || mac[0] & 1 != 0) {
            "the MAC address does not name one card"
        } else {
            return Ok(self);
        };
        Err(Error::InvalidParameter(mistake))
    }

    pub(super) fn of_agent(address: protocol::ViAddress) -> Self {
        let protocol::ViAddress {
            host,
            qpn,
            psn,
            mtu,
            mac,
        } = address;
        let mac = mac.map(|mac| {
            let [_, _, mac @ ..] = mac.to_be_bytes();
            mac
        });
        Self {
            host,
            qpn,
            psn,
            mtu,
            mac,
        }
    }

    pub(super) fn for_agent(self) -> Result<protocol::ViAddress> {
        let Self {
            host,
            qpn,
            psn,
            mtu,
            mac,
        } = self.checked()?;
        let mac = mac.map(|[a, b, c, d, e, f]| u64::from_be_bytes([0, 0, a, b, c, d, e, f]));
        Ok(protocol::ViAddress {
            host,
            qpn,
            psn,
            mtu,
            mac,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BYTES: [u8; 20] = [
        10, 0, 0, 2, 0, 1, 2, 3, 0, 4, 5, 6, 4, 0, 2, 7, 8, 9, 10, 11,
    ];

    #[test]
    fn the_form_for_exchange_is_as_documented() {
        let mut address = ViAddress::new([10, 0, 0, 2].into(), 0x010203, 0x040506, 1024).unwrap();
        assert_eq!(address.to_bytes()[14..], [0; 6]);
        address.mac = Some([2, 7, 8, 9, 10, 11]);
        assert_eq!(address.to_bytes(), BYTES);
        assert_eq!(ViAddress::from_bytes(&BYTES), Ok(address));
    }

    #[test]
    fn each_value_out_of_range_is_named() {
        let text = |bytes: &[u8]| ViAddress::from_bytes(bytes).unwrap_err().to_string();
        for (place, value, word) in [
            (0, 224, "host"),
            (4, 1, "queue pair"),
            (8, 1, "sequence"),
            (12, 32, "MTU"),
            (13, 1, "MTU"),
            (14, 3, "MAC"),
        ] {
            let mut bytes = BYTES;
            bytes[place] = value;
            assert!(text(&bytes).contains(word), "{word}");
        }
        assert!(text(&BYTES[1..]).contains("20 bytes"));
        assert!(ViAddress::new([10, 0, 0, 2].into(), 1, 0, 256).is_err());
        assert!(ViAddress::from_gid("fe80::1".parse().unwrap(), 2, 0, 256).is_err());
    }
}
