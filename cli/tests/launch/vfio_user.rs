//! `viaduct sim --vfio-user`, as a client of that protocol finds it. `tests/guest` has QEMU's view.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use rustix::process::Signal;
use vfio_user::Client;
use viaduct_abi::commands::command;
use viaduct_abi::registers::register;

use crate::scratch::{Job, Scratch};

const BAR: u32 = 0;
const CONFIG: u32 = 7;

fn serve(scratch: &Scratch) -> (Job, PathBuf) {
    let mut sim = scratch.viaduct(&["sim", "--vfio-user"]);
    let line = sim.line();
    (sim, line.strip_prefix("VIADUCT_VFIO_USER=").unwrap().into())
}

fn enable(client: &mut Client) {
    client.region_write(CONFIG, 4, &[6, 0]).unwrap();
}

fn write(client: &mut Client, offset: u32, value: u64) {
    (client.region_write(BAR, offset.into(), &value.to_le_bytes())).unwrap();
}

fn read(client: &mut Client, offset: u32) -> u64 {
    let mut bytes = [0; 8];
    client.region_read(BAR, offset.into(), &mut bytes).unwrap();
    u64::from_le_bytes(bytes)
}

#[test]
fn each_node_gets_a_line_that_says_what_its_socket_is() {
    let scratch = Scratch::new();
    for (option, served) in [
        ("--vfio-user", [true, false, false]),
        ("--vfio-user=node2, 1", [false, true, true]),
        ("--vfio-user=all", [true; 3]),
    ] {
        let mut sim = scratch.viaduct(&["sim", option, "-n", "3"]);
        for served in served {
            let line = sim.line();
            match (served, line.split_once('=').unwrap()) {
                (true, ("VIADUCT_VFIO_USER", path)) => drop(Client::new(path.as_ref()).unwrap()),
                (false, ("VIADUCT_NIC", path)) => {
                    let mut info = scratch.command(crate::scratch::VIADUCT);
                    Job::start(info.arg("info").env("VIADUCT_NIC", path)).succeeds();
                }
                _ => panic!("{option}: {line}"),
            }
        }
        sim.signal(Signal::TERM);
        sim.succeeds();
    }
    scratch.assert_clean();
}

#[test]
fn a_node_that_is_not_there_and_a_path_that_is_too_long_are_refused() {
    let scratch = Scratch::with_temporary("x".repeat(120));
    for (nodes, message) in [
        ("2", "there is no node \"2\"; give numbers below 2"),
        ("0,,1", "there is no node \"\""),
        ("0", "the path is too long for QEMU"),
    ] {
        (scratch.viaduct(&["sim", "--vfio-user", nodes])).fails(1, message);
    }
}

#[test]
fn the_next_client_finds_a_fresh_card_however_the_last_one_ended() {
    let scratch = Scratch::new();
    let (sim, socket) = serve(&scratch);
    for _ in 0..2 {
        let mut client = Client::new(&socket).unwrap();
        enable(&mut client);
        assert_eq!(read(&mut client, register::SCRATCH), 0);
        write(&mut client, register::SCRATCH, 7);
        assert_eq!(read(&mut client, register::SCRATCH), 7);
        drop(client);

        // Half of a message's header.
        let mut stream = UnixStream::connect(&socket).unwrap();
        stream.write_all(&[0, 0, 9, 0, 32, 0, 0, 0]).unwrap();
        stream.shutdown(std::net::Shutdown::Write).unwrap();
        stream.read_to_end(&mut Vec::new()).unwrap();
    }
    // A client that is still there does not keep the simulator from stopping.
    let _client = Client::new(&socket).unwrap();
    sim.signal(Signal::INT);
    sim.succeeds();
    scratch.assert_clean();
}

#[test]
fn dma_to_memory_that_the_client_has_not_mapped_ends_the_run() {
    let scratch = Scratch::new();
    let (sim, socket) = serve(&scratch);
    let mut client = Client::new(&socket).unwrap();
    enable(&mut client);
    // The card answers this command in the queue that it sets up.
    write(&mut client, register::ARGUMENT, 0x5000);
    write(&mut client, register::ARGUMENT + 8, 4);
    let set_cq = u64::from(command::SET_CQ).to_le_bytes();
    // The run may end before this is acknowledged.
    let _ = client.region_write(BAR, register::COMMAND.into(), &set_cq);
    sim.fails(1, "at 0x5000, which is not mapped");
}
