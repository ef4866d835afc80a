//! The provider's entry point, and the calls that it makes back into the libfabric that loaded it.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::fmt::Display;
use std::mem::transmute;
use std::sync::OnceLock;

use super::{fabric, info};
use crate::error::{Errno, Result};
use crate::info::NAME;
use crate::sys::*;

/// The newest version of the interface that a program may ask for.
const API: u32 = 1 << 16 | 17;

pub const VERSION: u32 =
    number(env!("CARGO_PKG_VERSION_MAJOR")) << 16 | number(env!("CARGO_PKG_VERSION_MINOR"));

/// libfabric writes its `context`.
static mut PROVIDER: fi_provider = fi_provider {
    version: VERSION,
    fi_version: API,
    context: [0; 4],
    name: NAME.as_ptr(),
    getinfo: info::getinfo as Op,
    fabric: fabric::open as Op,
    cleanup: std::ptr::null(),
};

type Duplicate = unsafe extern "C" fn(*const fi_info) -> *mut fi_info;
type Enabled = unsafe extern "C" fn(*const fi_provider, u32, u32) -> c_int;
type Log =
    unsafe extern "C" fn(*const fi_provider, u32, u32, *const c_char, c_int, *const c_char, ...);

struct Host {
    duplicate: Duplicate,
    enabled: Enabled,
    log: Log,
}

static HOST: OnceLock<Host> = OnceLock::new();

/// libfabric calls this once it has loaded the library.
#[unsafe(no_mangle)]
unsafe extern "C" fn fi_prov_ini() -> *mut fi_provider {
    let Some(host) = find_host() else {
        return std::ptr::null_mut();
    };
    HOST.get_or_init(|| host);
    &raw mut PROVIDER
}

/// A plug-in may have loaded libfabric without making its symbols global, so it is sought by name.
/// If that fails the handle is null, which stands for the global symbols.
unsafe fn find_host() -> Option<Host> {
    let library = libc::dlopen(
        c"libfabric.so.1".as_ptr(),
        libc::RTLD_LAZY | libc::RTLD_NOLOAD,
    );
    let find = |name: &CStr| Some(libc::dlsym(library, name.as_ptr())).filter(|it| !it.is_null());
    Some(Host {
        duplicate: transmute::<*mut c_void, Duplicate>(find(c"fi_dupinfo")?),
        enabled: transmute::<*mut c_void, Enabled>(find(c"fi_log_enabled")?),
        log: transmute::<*mut c_void, Log>(find(c"fi_log")?),
    })
}

/// A zeroed `fi_info` with all its attributes, which are as long as this libfabric has them.
pub unsafe fn allocate_info<'a>() -> Result<&'a mut fi_info> {
    let info = HOST
        .get()
        .and_then(|host| (host.duplicate)(std::ptr::null()).as_mut());
    info.ok_or(Errno(FI_ENOMEM))
}

/// Writes a line to libfabric's log, if `FI_LOG_LEVEL` asks for that.
pub fn log(level: u32, text: &dyn Display) {
    let (Some(host), provider) = (HOST.get(), &raw const PROVIDER) else {
        return;
    };
    // SAFETY: these are libfabric's functions, and the format takes the one string.
    unsafe {
        if (host.enabled)(provider, level, FI_LOG_CORE) != 0 {
            let (text, format) = (CString::new(text.to_string()).unwrap_or_default(), c"%s\n");
            (host.log)(
                provider,
                level,
                FI_LOG_CORE,
                NAME.as_ptr(),
                0,
                format.as_ptr(),
                text.as_ptr(),
            );
        }
    }
}

const fn number(digits: &str) -> u32 {
    match u32::from_str_radix(digits, 10) {
        Ok(number) => number,
        Err(_) => panic!("a version is made of numbers"),
    }
}
