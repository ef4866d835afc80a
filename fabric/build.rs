//! Keeps the library loaded: libfabric unloads its providers at exit, when a thread of this one may
//! still be running. Also hides the C interface of the `vipl` crate within it.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-link-arg=-Wl,-z,nodelete,--exclude-libs,ALL");
}
