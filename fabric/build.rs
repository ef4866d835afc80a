//! Names the library, which would else inherit the SONAME of `libvipl.so`, and keeps it loaded:
//! libfabric unloads its providers at exit, when a thread of this one may still be running.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libviaduct-fi.so,-z,nodelete");
}
