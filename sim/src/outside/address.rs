//! Where a port of the switch leads, as a user writes it.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;
use viaduct_driver::tap::TapName;

/// A port of the switch that leads out of the simulation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outside {
    Tap(TapName),
    /// QEMU's stream socket.
    Unix {
        path: PathBuf,
        listens: bool,
    },
    /// The same, at `HOST:PORT`.
    Tcp {
        address: String,
        listens: bool,
    },
}

impl FromStr for Outside {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const FORMS: &str =
            "give tap:NAME, unix:PATH, unix-listen:PATH, tcp:HOST:PORT or tcp-listen:HOST:PORT";
        let (kind, place) = text.split_once(':').ok_or(FORMS)?;
        let kind = kind.to_ascii_lowercase();
        let listens = kind.ends_with("-listen");
        match kind.as_str() {
            "tap" => place.parse().map(Self::Tap),
            "unix" | "unix-listen" if !place.is_empty() => {
                let path = place.into();
                Ok(Self::Unix { path, listens })
            }
            "tcp" | "tcp-listen" => match place.rsplit_once(':') {
                Some((host, port)) if !host.is_empty() && matches!(port.parse(), Ok(1_u16..)) => {
                    let address = place.into();
                    Ok(Self::Tcp { address, listens })
                }
                _ => Err("give a host and a port from 1 to 65535, such as tcp:192.168.1.10:7000"),
            },
            _ => Err(FORMS),
        }
    }
}

impl fmt::Display for Outside {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let role = |listens: &bool| if *listens { "-listen" } else { "" };
        match self {
            Self::Tap(name) => write!(out, "tap:{name}"),
            Self::Unix { path, listens } => write!(out, "unix{}:{}", role(listens), path.display()),
            Self::Tcp { address, listens } => write!(out, "tcp{}:{address}", role(listens)),
        }
    }
}
