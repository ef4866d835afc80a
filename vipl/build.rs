//! Gives `libvipl.so` its SONAME, so that a program linked by path does not depend on that path.
//! The name has no number, as the interface is never to change incompatibly.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // Cargo would pass a `rustc-cdylib-link-arg` on to each library that depends on this crate.
    println!("cargo::rustc-link-arg=-Wl,-soname,libvipl.so");
}
