//! Gives `libvipl.so` its SONAME, so that a program linked by path does not depend on that path.
//! The name has no number, as the interface is never to change incompatibly.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libvipl.so");
}
