//! Reads the values of settings, from the command line and the cluster file alike. Each error says
//! what to give instead.

use std::net::Ipv4Addr;
use std::ops::Range;
use std::time::Duration;

use viaduct_driver::addresses::host;
pub use viaduct_driver::addresses::mac;
use viaduct_driver::agent::PEER_TIMEOUT;
pub use viaduct_driver::settings::{Parsed, boolean};
use viaduct_sim::parse_window;

/// The largest path MTU whose packets, with their headers, fit a network whose MTU is 1500.
pub const ETHERNET_MTU: u32 = 1024;

/// A node's address, and the length of its subnet's prefix if that is given.
pub fn address(text: &str) -> Parsed<(Ipv4Addr, Option<u8>)> {
    let Some((address, prefix)) = text.split_once('/') else {
        return Ok((host(text)?, None));
    };
    let prefix = prefix.trim().parse().ok().filter(|it| *it <= 32);
    let prefix = prefix.ok_or("give a prefix length of up to 32, as in 10.0.0.1/24")?;
    Ok((host(address)?, Some(prefix)))
}

pub fn wait(text: &str) -> Parsed<Duration> {
    let seconds = text.parse().ok().filter(|it| (0.0..=3600.0).contains(it));
    let wait = seconds.map(f64::abs).map(Duration::from_secs_f64);
    wait.ok_or("give 0 to 3600 seconds, such as 0.3")
}

/// How long a peer's host may be silent, unless none is probed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PeerTimeout(pub Option<Duration>);

impl Default for PeerTimeout {
    fn default() -> Self {
        Self(Some(PEER_TIMEOUT))
    }
}

pub fn peer_timeout(text: &str) -> Parsed<PeerTimeout> {
    let text = text.trim().to_ascii_lowercase();
    if ["off", "false"].contains(&text.as_str()) || text.parse::<f64>() == Ok(0.0) {
        return Ok(PeerTimeout(None));
    }
    let seconds = text
        .parse()
        .ok()
        .filter(|it| (0.01..=86_400.0).contains(it));
    let seconds = seconds.ok_or("give 0.01 to 86400 seconds, such as 10; for none, 0 or `off`")?;
    Ok(PeerTimeout(Some(Duration::from_secs_f64(seconds))))
}

pub fn nodes(text: &str) -> Parsed<usize> {
    if text == "p" {
        return Err("write -n in place of MPI's -np");
    }
    text.parse().or(Err("give 1 to 254"))
}

pub fn seed(text: &str) -> Parsed<u64> {
    if text.eq_ignore_ascii_case("random") {
        return Ok(fastrand::u64(..));
    }
    let remedy = "give a whole number below 2^64, or `random`";
    text.parse().or(Err(remedy))
}

pub fn mtu(text: &str) -> Parsed<u32> {
    text.parse().or(Err("give 256, 512, 1024, 2048 or 4096"))
}

pub fn window(text: &str) -> Parsed<Range<u64>> {
    parse_window(text).or(Err("give FROM..TO in nanoseconds, such as 5000..8000"))
}

pub fn time_scale(text: &str) -> Parsed<f64> {
    let scale = text.parse().ok().filter(|it| (1e-3..=1e6).contains(it));
    scale.ok_or("give a number from 0.001 to 1000000")
}

/// A fraction, or a percentage.
pub fn chance(text: &str) -> Parsed<f64> {
    let fraction = match text.trim().strip_suffix('%') {
        // Moving the exponent gives the very number that the fraction would, and dividing may not.
        Some(percent) => format!("{}e-2", percent.trim_end()).parse::<f64>(),
        None => text.trim().parse(),
    };
    let fraction = fraction.ok().filter(|it| (0.0..=1.0).contains(it));
    let remedy = "give a fraction from 0 to 1 or a percentage, such as 0.01 or 1%";
    fraction.map(f64::abs).ok_or(remedy)
}

/// A number of bytes. `K` and `M` are powers of two, with or without `iB`.
pub fn bytes(text: &str) -> Parsed<usize> {
    let digits = text.bytes().take_while(u8::is_ascii_digit).count();
    let (number, suffix) = text.split_at(digits);
    let scale = match suffix.trim_start_matches(' ').to_ascii_lowercase().as_str() {
        "" | "b" => Some(1_usize),
        "k" | "kib" => Some(1 << 10),
        "m" | "mib" => Some(1 << 20),
        _ => None,
    };
    let bytes = scale.and_then(|scale| scale.checked_mul(number.parse().ok()?));
    bytes.ok_or("give a whole number of bytes, such as 65536, 256K or 1MiB")
}

/// A threshold of the switch, unless it is off.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Threshold(pub Option<usize>);

pub fn threshold(text: &str) -> Parsed<Threshold> {
    if ["off", "false"].contains(&text.trim().to_ascii_lowercase().as_str()) {
        return Ok(Threshold(None));
    }
    let bytes = bytes(text).or(Err("give a whole number of bytes, such as 64K, or `off`"))?;
    Ok(Threshold(Some(bytes)))
}
