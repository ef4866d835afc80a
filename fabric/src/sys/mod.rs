//! The part of libfabric's ABI that the provider uses, under its C names. A test holds every
//! constant, size and offset against the real headers.

#![allow(non_camel_case_types)]

macro_rules! constants {
    ($($type:ty { $($name:ident = $value:expr,)* })*) => {
        $($(pub const $name: $type = $value;)*)*

        #[cfg(test)]
        pub(super) const FACTS: &[(&str, u64)] = &[$($((stringify!($name), $name as u64),)*)*];
    };
}

macro_rules! structs {
    ($($(#[$meta:meta])* struct $name:ident { $($field:ident: $type:ty,)* })*) => {
        $(
            #[derive(Clone, Copy)]
            $(#[$meta])*
            #[repr(C)]
            pub struct $name { $(pub $field: $type,)* }
        )*

        #[cfg(test)]
        pub(super) const FACTS: &[(&str, u64)] = &[$(
            (concat!("sizeof(struct ", stringify!($name), ")"), size_of::<$name>() as u64),
            $(
                (
                    concat!("offsetof(struct ", stringify!($name), ", ", stringify!($field), ")"),
                    std::mem::offset_of!($name, $field) as u64,
                ),
                (
                    concat!("sizeof ((struct ", stringify!($name), " *)0)->", stringify!($field)),
                    size_of::<$type>() as u64,
                ),
            )*
        )*];
    };
}

mod attributes;
mod constants;
mod objects;

pub use attributes::*;
pub use constants::*;
pub use objects::*;

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    fn the_declarations_agree_with_the_headers() {
        let mut source = String::new();
        for header in ["fi_cm", "fi_rma", "providers/fi_log", "providers/fi_prov"] {
            source += &format!("#include <rdma/{header}.h>\n");
        }
        for (name, value) in [attributes::FACTS, constants::FACTS, objects::FACTS].concat() {
            let name = name.replace("r#", "");
            source += &format!("_Static_assert({name} == {value}ull, \"{name}\");\n");
        }
        let mut cc = Command::new("cc");
        cc.args(["-fsyntax-only", "-xc", "-"]).stdin(Stdio::piped());
        let mut cc = cc.spawn().unwrap();
        (cc.stdin.take().unwrap().write_all(source.as_bytes())).unwrap();
        assert!(cc.wait().unwrap().success());
    }
}
