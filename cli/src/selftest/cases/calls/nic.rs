//! The calls on a NIC handle as a whole, and the name service.

use std::io::Write;
use std::net::Ipv4Addr;
use std::sync::mpsc;

use tempfile::NamedTempFile;
use viaduct_abi::adapters::functions::MANAGEMENT;
use vipl::Error;
use vipl::raw::{ErrorCode, Nic};

use crate::card::Card;
use crate::selftest::check::{Check, INVALID_PARAMETER, Stop, equal, holds, refused};
use crate::selftest::control::PATIENCE;
use crate::selftest::memory::Work;
use crate::selftest::side::Side;

/// No real host has this name or this address, so the library asks no resolver about them.
const UNKNOWN: (&str, Ipv4Addr) = ("nobody.invalid", Ipv4Addr::new(192, 0, 2, 99));

pub fn open_nic(side: &Side) -> Check {
    for name in [
        "/dev/via_eth0",
        "/dev/via_lo",
        "/dev/clanvi0",
        "nic0",
        "VINIC0",
    ] {
        let address = Nic::open(name)?.attributes().address;
        equal(&format!("the address of {name}"), address, side.host())?;
    }
    refused(
        "an unknown device",
        Nic::open("/dev/no_such_nic"),
        INVALID_PARAMETER,
    )
}

/// Closing a handle ends its connections and its objects, and leaves other handles alone.
pub fn close_nic(side: &Side) -> Check {
    if side.is_client {
        return side.connected()?.breaks();
    }
    let other = side.another()?;
    let vi = other.connected()?.vi;
    drop(other);
    refused("a VI of a closed handle", vi.query(), INVALID_PARAMETER)?;
    Ok(side.idle()?.vi.destroy()?)
}

pub fn query_nic(side: &Side) -> Check {
    let card = side.nic().attributes();
    // A function of a shared card has its quota, and no more.
    let functions = Card::open().and_then(|agent| agent.functions());
    let functions = functions.map_err(|error| Stop::failed("the functions", "a list", error))?;
    let regions = match &functions[..] {
        [whole] if whole.function == MANAGEMENT => 16_384,
        shared => shared[0].quotas.regions as usize,
    };
    let minimums = [
        ("MaxTransferSize", card.max_transfer as usize, 16 << 20),
        ("MaxSegmentsPerDesc", card.max_segments, 252),
        ("MaxDescriptorsPerQueue", card.max_descriptors, 1024),
        ("MaxCQEntries", card.max_cq_entries, 65_536),
        ("MaxRegisterRegions", card.max_regions, regions),
        ("MaxDiscriminatorLen", card.max_discriminator, 16),
        ("NativeMTU", card.mtu as usize, 256),
    ];
    for (name, found, least) in minimums {
        holds(name, found >= least, &format!("{least} or more"), found)?;
    }
    equal(
        "another handle's view",
        side.another()?.nic().attributes(),
        card,
    )
}

pub fn query_system_management_info(side: &Side) -> Check {
    let (hosts, own) = (side.nic().hosts()?, side.host());
    holds(
        "the hosts",
        hosts.contains(&own),
        &format!("{own} among them"),
        hosts,
    )
}

/// A new handler takes the place of the side's own, and hears of a message with no receive.
pub fn error_callback(side: &Side) -> Check {
    let (sender, reports) = mpsc::channel();
    side.nic()
        .on_error(move |report| _ = sender.send(*report))?;
    let end = side.connected()?;
    if side.is_client {
        end.post_send(Work::send(&[]))?;
    }
    let code = match side.is_client {
        true => ErrorCode::ConnectionLost,
        false => ErrorCode::ReceiveQueueEmpty,
    };
    let report = side.wait("an error report", || Ok(reports.try_recv().ok()))?;
    equal(
        "the report",
        (report.code, report.vi),
        (code, Some(end.vi.id())),
    )?;
    equal(
        "the former handler's reports",
        side.faults_reported(),
        Vec::new(),
    )?;
    side.meet()?;
    end.vi.disconnect()?;
    Ok(side.nic().log_errors()?)
}

/// A hosts file in which `address` is called `selftest-host`.
fn hosts_file(address: Ipv4Addr) -> Check<NamedTempFile> {
    let file = NamedTempFile::new().and_then(|mut file| {
        writeln!(file, "{address} selftest-host")?;
        Ok(file)
    });
    file.map_err(|error| Stop::failed("a hosts file in TMPDIR", "to write it", error))
}

pub fn ns_init(side: &Side) -> Check {
    let (nic, file) = (side.nic(), hosts_file(UNKNOWN.1)?);
    // Programs call it again and again.
    nic.read_hosts(None)?;
    nic.read_hosts(None)?;
    nic.read_hosts(Some(file.path()))?;
    equal(
        "a host of the file",
        nic.host_by_name("selftest-host"),
        Ok(UNKNOWN.1),
    )?;
    let absent = nic.read_hosts(Some(&file.path().join("absent")));
    refused(
        "a file that is not there",
        absent,
        Error::HostsFile(String::new()),
    )
}

pub fn ns_get_host_by_name(side: &Side) -> Check {
    let (nic, peer) = (side.nic(), side.peer());
    equal(
        "a dotted address",
        nic.host_by_name(&peer.to_string()),
        Ok(peer),
    )?;
    nic.read_hosts(Some(hosts_file(peer)?.path()))?;
    equal(
        "a name in capitals",
        nic.host_by_name("SELFTEST-HOST"),
        Ok(peer),
    )?;
    refused(
        "an unknown name",
        nic.host_by_name(UNKNOWN.0),
        Error::UnknownHost,
    )
}

pub fn ns_get_host_by_addr(side: &Side) -> Check {
    let (nic, peer) = (side.nic(), side.peer());
    nic.read_hosts(Some(hosts_file(peer)?.path()))?;
    equal(
        "the peer's name",
        nic.host_by_address(peer)?.as_str(),
        "selftest-host",
    )?;
    refused(
        "an unknown address",
        nic.host_by_address(UNKNOWN.1),
        Error::UnknownHost,
    )
}

/// In `vipl::raw` a name service ends with its handle. What it has resolved stays good.
pub fn ns_shutdown(side: &Side) -> Check {
    let other = side.another()?;
    other
        .nic()
        .read_hosts(Some(hosts_file(side.peer())?.path()))?;
    let host = other.nic().host_by_name("selftest-host")?;
    drop(other);
    // Only an agent that has been reached can say this.
    let answer = (side.idle()?.vi).connect(b"", host, &side.discriminator(), Some(PATIENCE));
    refused("a request to that address", answer, Error::NoMatch)
}
