//! `vipl.h`, `vipl_ext.h` and `libvipl`, as a C compiler and linker see them.

use std::fmt::Write;
use std::mem::offset_of;
use std::path::{Path, PathBuf};
use std::process::Command;

use vipl::ffi::{
    self, AutodiscoveryList, ErrorDescriptor, MemoryAttributes, NetAddress, NicAttributes,
    Resource, Return, ViAttributes, ViState,
};
use vipl::raw::{Descriptor, ErrorCode, Segment, ViOptions, control, status};

const CRATE: &str = env!("CARGO_MANIFEST_DIR");

/// Cargo puts the library next to the test.
fn library(name: &str) -> PathBuf {
    std::env::current_exe().unwrap().with_file_name(name)
}

fn compiler(program: &str, language: &str, standard: &str, source: &Path) -> Command {
    let mut command = Command::new(program);
    command.args(["-pedantic", "-Wall", "-Wextra", "-Werror", standard, "-I"]);
    command.arg(Path::new(CRATE).join("include"));
    command
        .args(["-x", language])
        .arg(source)
        .args(["-x", "none"]);
    command
}

/// Runs a command that must succeed, and gives what it wrote to standard error.
fn succeed(command: &mut Command) -> String {
    let output = command
        .output()
        .unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let [printed, errors] =
        [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
    assert!(output.status.success(), "{command:?}\n{printed}{errors}");
    errors
}

#[test]
fn a_program_in_each_dialect_finds_all_of_vipl_and_is_told_how_to_get_a_card() {
    let directory = tempfile::tempdir().unwrap();
    let source = Path::new(CRATE).join("tests/conformance.c");
    let program = directory.path().join("conformance");
    for (driver, language, standard, linked) in [
        ("cc", "c", "-std=c89", "libvipl.so"),
        ("cc", "c", "-std=c11", "libvipl.a"),
        ("c++", "c++", "-std=c++11", "libvipl.so"),
    ] {
        let mut build = compiler(driver, language, standard, &source);
        build
            .arg(library(linked))
            .args(["-lpthread", "-ldl", "-lm", "-o"]);
        succeed(build.arg(&program));

        let unset = succeed(Command::new(&program).env("VIADUCT_NIC", ""));
        assert!(
            unset.lines().count() == 1 && unset.contains("viaduct run"),
            "{unset}"
        );
        let absent = directory.path().join("no such socket");
        let absent = succeed(Command::new(&program).env("VIADUCT_NIC", absent));
        assert!(
            absent.lines().count() == 1 && absent.contains("viaduct sim"),
            "{absent}"
        );
    }
}

#[test]
fn both_spellings_of_a_descriptor_compile_in_each_dialect_with_or_without_vipl095() {
    let source = Path::new(CRATE).join("tests/spellings.c");
    let directory = tempfile::tempdir().unwrap();
    let program = directory.path().join("spellings");
    let dialects = [
        ("cc", "c", "-std=c89"),
        ("cc", "c", "-std=c11"),
        ("c++", "c++", "-std=c++98"),
        ("c++", "c++", "-std=c++17"),
    ];
    for (driver, language, standard) in dialects {
        for option in ["-DVIPL095", "-UVIPL095"] {
            let mut build = compiler(driver, language, standard, &source);
            succeed(build.args([option, "-O2", "-o"]).arg(&program));
            succeed(&mut Command::new(&program));
        }
    }
}

#[test]
fn the_extensions_compile_in_each_dialect_and_the_library_has_every_call() {
    let header = include_str!("../include/vipl_ext.h");
    let calls = header.lines().filter_map(|line| {
        let (call, _) = line.strip_prefix("VIP_RETURN ")?.split_once('(')?;
        Some(format!("-Wl,--require-defined={call}"))
    });
    let source = Path::new(CRATE).join("tests/extensions.c");
    let directory = tempfile::tempdir().unwrap();
    let program = directory.path().join("extensions");
    for (driver, language, standard) in [("cc", "c", "-std=c89"), ("c++", "c++", "-std=c++98")] {
        let mut build = compiler(driver, language, standard, &source);
        build.args(calls.clone()).arg(library("libvipl.so"));
        succeed(build.arg("-o").arg(&program));
        succeed(&mut Command::new(&program));
    }
}

#[test]
fn the_shared_library_bears_its_own_name() {
    let mut command = Command::new("readelf");
    let output = command
        .arg("-d")
        .arg(library("libvipl.so"))
        .output()
        .unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    let soname = text.lines().find(|line| line.contains("(SONAME)"));
    assert!(
        soname.is_some_and(|line| line.ends_with("[libvipl.so]")),
        "{text}"
    );
}

/// The size of a struct and the offsets of its members: each as C spells it, and as Rust has it.
macro_rules! layout {
    ($c:ident = $rust:ty { $($member:ident = $field:ident),* }) => {
        vec![
            (concat!("sizeof(", stringify!($c), ")"), size_of::<$rust>()),
            $((
                concat!("offsetof(", stringify!($c), ", ", stringify!($member), ")"),
                offset_of!($rust, $field),
            )),*
        ]
    };
}

macro_rules! values {
    ($($c:ident = $rust:expr),*) => {
        vec![$((stringify!($c), $rust as usize)),*]
    };
}

fn layouts() -> Vec<Vec<(&'static str, usize)>> {
    vec![
        layout!(VIP_DESCRIPTOR = Descriptor { DS = segments }),
        layout!(VIP_CONTROL_SEGMENT = Descriptor {
            Next = next, NextHandle = next_handle, SegCount = segment_count, Control = control,
            Reserved = reserved, ImmediateData = immediate, Length = length, Status = status
        })
        .split_off(1),
        layout!(VIP_DATA_SEGMENT = Segment { Data = address, Handle = handle, Length = length }),
        layout!(VIP_NET_ADDRESS = NetAddress {
            HostAddressLen = host_length, DiscriminatorLen = discriminator_length,
            HostAddress = bytes
        }),
        layout!(VIP_VI_ATTRIBUTES = ViAttributes {
            ReliabilityLevel = reliability, MaxTransferSize = max_transfer, QoS = qos, Ptag = tag,
            EnableRdmaWrite = remote_write, EnableRdmaRead = remote_read
        }),
        layout!(VIP_MEM_ATTRIBUTES = MemoryAttributes {
            Ptag = tag, EnableRdmaWrite = remote_write, EnableRdmaRead = remote_read
        }),
        layout!(VIP_ERROR_DESCRIPTOR = ErrorDescriptor {
            NicHandle = nic, ViHandle = vi, CQHandle = cq, DescriptorPtr = descriptor,
            OpCode = operation, ResourceCode = resource, ErrorCode = code
        }),
        layout!(VIP_AUTODISCOVERY_LIST = AutodiscoveryList {
            NumberOfHops = hops, ADAddrArray = addresses, NumAdAddrs = count
        }),
        layout!(VIP_NIC_ATTRIBUTES = NicAttributes {
            Name = name, HardwareVersion = hardware_version, ProviderVersion = provider_version,
            NicAddressLen = address_length, LocalNicAddress = address, ThreadSafe = thread_safe,
            MaxDiscriminatorLen = max_discriminator, MaxRegisterBytes = max_registered_bytes,
            MaxRegisterRegions = max_regions, MaxRegisterBlockBytes = max_region_bytes,
            MaxVI = max_vis, MaxDescriptorsPerQueue = max_descriptors,
            MaxSegmentsPerDesc = max_segments, MaxCQ = max_cqs, MaxCQEntries = max_cq_entries,
            MaxTransferSize = max_transfer, NativeMTU = mtu, MaxPtags = max_tags,
            ReliabilityLevelSupport = reliability_levels, RDMAReadSupport = rdma_read_levels
        }),
    ]
}

fn constants() -> Vec<(&'static str, usize)> {
    values! {
        VIP_SUCCESS = Return::Success,
        VIP_NOT_DONE = Return::NotDone,
        VIP_INVALID_PARAMETER = Return::InvalidParameter,
        VIP_ERROR_RESOURCE = Return::ErrorResource,
        VIP_TIMEOUT = Return::Timeout,
        VIP_REJECT = Return::Reject,
        VIP_INVALID_RELIABILITY_LEVEL = Return::InvalidReliabilityLevel,
        VIP_INVALID_MTU = Return::InvalidMtu,
        VIP_INVALID_QOS = Return::InvalidQos,
        VIP_INVALID_PTAG = Return::InvalidPtag,
        VIP_INVALID_RDMAREAD = Return::InvalidRdmaRead,
        VIP_DESCRIPTOR_ERROR = Return::DescriptorError,
        VIP_INVALID_STATE = Return::InvalidState,
        VIP_ERROR_NAMESERVICE = Return::ErrorNameService,
        VIP_NO_MATCH = Return::NoMatch,
        VIP_NOT_REACHABLE = Return::NotReachable,
        VIP_ERROR_NOT_SUPPORTED = Return::ErrorNotSupported,
        VIP_STATE_IDLE = ViState::Idle,
        VIP_STATE_CONNECTED = ViState::Connected,
        VIP_STATE_CONNECT_PENDING = ViState::ConnectPending,
        VIP_STATE_ERROR = ViState::Error,
        VIP_RESOURCE_NIC = Resource::Nic,
        VIP_RESOURCE_VI = Resource::Vi,
        VIP_RESOURCE_CQ = Resource::Cq,
        VIP_RESOURCE_DESCRIPTOR = Resource::Descriptor,
        VIP_ERROR_POST_DESC = ErrorCode::PostDescriptor,
        VIP_ERROR_CONN_LOST = ErrorCode::ConnectionLost,
        VIP_ERROR_RECVQ_EMPTY = ErrorCode::ReceiveQueueEmpty,
        VIP_ERROR_VI_OVERRUN = ErrorCode::ViOverrun,
        VIP_ERROR_RDMAW_PROT = ErrorCode::RdmaWriteProtection,
        VIP_ERROR_RDMAW_DATA = ErrorCode::RdmaWriteData,
        VIP_ERROR_RDMAW_ABORT = ErrorCode::RdmaWriteAborted,
        VIP_ERROR_RDMAR_PROT = ErrorCode::RdmaReadProtection,
        VIP_ERROR_COMP_PROT = ErrorCode::CompletionProtection,
        VIP_ERROR_RDMA_TRANSPORT = ErrorCode::RdmaTransport,
        VIP_ERROR_CATASTROPHIC = ErrorCode::Catastrophic,
        VIP_SMI_AUTODISCOVERY = ffi::AUTODISCOVERY,
        VIP_INFINITE = ffi::INFINITE,
        VIP_SERVICE_UNRELIABLE = ffi::UNRELIABLE,
        VIP_SERVICE_RELIABLE_DELIVERY = ffi::RELIABLE_DELIVERY,
        VIP_SERVICE_RELIABLE_RECEPTION = ffi::RELIABLE_RECEPTION,
        VIP_DESCRIPTOR_ALIGNMENT = align_of::<Descriptor>(),
        VIP_CONTROL_OP_SENDRECV = control::OP_SEND_RECEIVE,
        VIP_CONTROL_OP_RDMAWRITE = control::OP_RDMA_WRITE,
        VIP_CONTROL_OP_RDMAREAD = control::OP_RDMA_READ,
        VIP_CONTROL_OP_MASK = control::OP_MASK,
        VIP_CONTROL_IMMEDIATE = control::IMMEDIATE,
        VIP_CONTROL_QFENCE = control::FENCE,
        VIP_STATUS_DONE = status::DONE,
        VIP_STATUS_FORMAT_ERROR = status::FORMAT_ERROR,
        VIP_STATUS_PROTECTION_ERROR = status::PROTECTION_ERROR,
        VIP_STATUS_LENGTH_ERROR = status::LENGTH_ERROR,
        VIP_STATUS_PARTIAL_ERROR = status::PARTIAL_ERROR,
        VIP_STATUS_DESC_FLUSHED_ERROR = status::FLUSHED_ERROR,
        VIP_STATUS_TRANSPORT_ERROR = status::TRANSPORT_ERROR,
        VIP_STATUS_RDMA_PROT_ERROR = status::RDMA_PROTECTION_ERROR,
        VIP_STATUS_REMOTE_DESC_ERROR = status::REMOTE_DESCRIPTOR_ERROR,
        VIP_STATUS_ERROR_MASK = status::ERROR_MASK,
        VIP_STATUS_OP_SEND = status::OP_SEND,
        VIP_STATUS_OP_RECEIVE = status::OP_RECEIVE,
        VIP_STATUS_OP_RDMA_WRITE = status::OP_RDMA_WRITE,
        VIP_STATUS_OP_REMOTE_RDMA_WRITE = status::OP_REMOTE_RDMA_WRITE,
        VIP_STATUS_OP_RDMA_READ = status::OP_RDMA_READ,
        VIP_STATUS_OP_MASK = status::OP_MASK,
        VIP_STATUS_IMMEDIATE = status::IMMEDIATE
    }
}

fn extensions() -> Vec<Vec<(&'static str, usize)>> {
    vec![
        layout!(VIP_EXT_VI_OPTIONS = ffi::ViOptions {
            Size = size, SendDepth = send_depth, RecvDepth = receive_depth, Pool = pool,
            Flags = flags
        }),
        layout!(VIP_EXT_REGION = ffi::Region {
            Address = address, Length = length, Handle = handle, Attributes = attributes,
            Writable = writable, EnableAtomic = remote_atomic
        }),
        layout!(VIP_EXT_VI_ADDRESS = ffi::ViAddress {
            Host = host, QueuePair = qpn, Psn = psn, Mtu = mtu, Mac = mac
        }),
        layout!(VIP_EXT_PARTNER = ffi::Partner {
            Index = index, Host = host, OwnLen = own_length, SoughtLen = sought_length, Own = own,
            Sought = sought
        }),
        layout!(VIP_EXT_DIRECT_PARTNER = ffi::DirectPartner { Index = index, Address = address }),
        layout!(VIP_EXT_ENDPOINT = ffi::Endpoint { Host = host, Port = port }),
        layout!(VIP_EXT_EVENT = ffi::Event {
            Kind = kind, Status = status, Context = context, ViHandle = vi, Pool = pool,
            Request = request, Reliable = reliable, Local = local, Peer = peer, Data = data
        }),
        values! {
            VIP_EXT_ADDRESS_BYTES = vipl::ViAddress::BYTES,
            VIP_EXT_DATA_BYTES = vipl::PORT_DATA_BYTES,
            VIP_EXT_EVENT_REQUEST = ffi::EventKind::Request,
            VIP_EXT_EVENT_CONNECTED = ffi::EventKind::Connected,
            VIP_EXT_EVENT_REJECTED = ffi::EventKind::Rejected,
            VIP_EXT_EVENT_FAILED = ffi::EventKind::Failed,
            VIP_EXT_EVENT_DISCONNECTED = ffi::EventKind::Disconnected,
            VIP_EXT_EVENT_BROKEN = ffi::EventKind::Broken,
            VIP_EXT_EVENT_POOL_LOW = ffi::EventKind::PoolLow,
            VIP_EXT_DEFAULT_DEPTH = ViOptions::DEFAULT_DEPTH,
            VIP_EXT_MAX_DEPTH = ViOptions::MAX_DEPTH,
            VIP_EXT_FLOW_CONTROL = ffi::FLOW_CONTROL,
            VIP_EXT_REMOTE_ATOMIC = ffi::REMOTE_ATOMIC,
            VIP_EXT_STATUS_OP_ATOMIC = status::OP_ATOMIC
        },
    ]
}

#[test]
fn the_header_and_the_rust_side_agree() {
    let mut program = String::from("#include <vipl_ext.h>\n");
    for (c, rust) in [layouts().concat(), constants(), extensions().concat()].concat() {
        writeln!(
            program,
            "_Static_assert({c} == {rust}, \"{c} is {rust} in Rust\");"
        )
        .unwrap();
    }
    let source = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&source, program).unwrap();
    succeed(compiler("cc", "c", "-std=c11", source.path()).arg("-fsyntax-only"));
}
