//! The two macros that define formats in a way that both software and the RTL can use.

/// The names and values of one module made by `constants!`.
#[derive(Clone, Copy, Debug)]
pub struct ConstantGroup {
    /// The module's name.
    pub name: &'static str,
    /// Its constants, in the order of their definition.
    pub members: &'static [(&'static str, u64)],
}

impl ConstantGroup {
    /// The name of the first constant with this value.
    pub fn name_of(&self, value: u64) -> Option<&'static str> {
        let (name, _) = self.members.iter().find(|(_, member)| *member == value)?;
        Some(name)
    }
}

/// Defines a module of integer constants, with a table of them called `GROUP`.
#[macro_export]
macro_rules! constants {
    ($(#[$doc:meta])* $vis:vis mod $group:ident {
        $($(#[$member_doc:meta])* $name:ident: $ty:ty = $value:expr;)*
    }) => {
        $(#[$doc])*
        $vis mod $group {
            $($(#[$member_doc])* pub const $name: $ty = $value;)*

            /// The names and values of this module's constants.
            pub const GROUP: $crate::ConstantGroup = $crate::ConstantGroup {
                name: stringify!($group),
                members: &[$((stringify!($name), $name as u64)),*],
            };
        }
    };
}

/// Defines a record of packed bit fields.
///
/// In a `little_endian` record the first field starts at the low bit of byte 0; in a `big_endian`
/// one, at its high bit. Besides the struct, this exports a macro that hands the field list to
/// another macro, from which the RTL makes its own struct of the same layout.
macro_rules! record {
    ($(#[$doc:meta])* pub struct $name:ident: $order:ident, $layout:ident {
        $($(#[$field_doc:meta])* $field:ident: $ty:ident = $bits:literal,)*
    }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        pub struct $name {
            $($(#[$field_doc])* pub $field: $ty,)*
        }

        const _: () = assert!((0 $(+ $bits)*) % 8 == 0, "a record is a whole number of bytes");

        impl $name {
            /// The packed size.
            pub const BYTES: usize = usize::div_ceil(0 $(+ $bits)*, 8);

            /// Packs the record. Bits of a value that do not fit its field are dropped.
            #[inline]
            pub fn to_bytes(&self) -> [u8; Self::BYTES] {
                let mut bytes = [0; Self::BYTES];
                let mut cursor = $crate::define::Cursor::$order();
                $(cursor.put(&mut bytes, $bits, self.$field.into());)*
                bytes
            }

            /// Unpacks the record.
            #[inline]
            pub fn from_bytes(bytes: &[u8; Self::BYTES]) -> Self {
                let mut cursor = $crate::define::Cursor::$order();
                Self {
                    $($field: $crate::define::Field::narrow(cursor.take(bytes, $bits)),)*
                }
            }

            /// Unpacks the record from the front of `bytes` and returns what follows it.
            pub fn split(bytes: &[u8]) -> Option<(Self, &[u8])> {
                let (front, rest) = bytes.split_first_chunk()?;
                Some((Self::from_bytes(front), rest))
            }
        }

        #[doc = concat!("Hands the fields of `", stringify!($name), "` to the macro named.")]
        #[macro_export]
        macro_rules! $layout {
            ($consumer:ident) => {
                $consumer! { $order $name { $($field: $ty = $bits,)* } }
            };
        }
    };
}

/// A type that a record's field can have.
pub(crate) trait Field {
    fn narrow(value: u128) -> Self;
}

impl Field for bool {
    #[inline]
    fn narrow(value: u128) -> Self {
        value != 0
    }
}

macro_rules! integer_fields {
    ($($ty:ty),*) => {$(
        impl Field for $ty {
            #[inline]
            fn narrow(value: u128) -> Self {
                value as $ty
            }
        }
    )*};
}

integer_fields!(u8, u16, u32, u64, u128);

/// A position, in bits, within a record that is being packed or unpacked.
pub(crate) struct Cursor {
    big_endian: bool,
    position: usize,
}

impl Cursor {
    #[inline]
    pub(crate) fn little_endian() -> Self {
        Self {
            big_endian: false,
            position: 0,
        }
    }

    #[inline]
    pub(crate) fn big_endian() -> Self {
        Self {
            big_endian: true,
            position: 0,
        }
    }

    #[inline(always)]
    pub(crate) fn put(&mut self, bytes: &mut [u8], width: usize, value: u128) {
        self.advance(width, |byte, in_byte, in_value, mask| {
            bytes[byte] |= ((value >> in_value) as u8 & mask) << in_byte;
        });
    }

    #[inline(always)]
    pub(crate) fn take(&mut self, bytes: &[u8], width: usize) -> u128 {
        let mut value = 0;
        self.advance(width, |byte, in_byte, in_value, mask| {
            value |= u128::from(bytes[byte] >> in_byte & mask) << in_value;
        });
        value
    }

    /// Steps over a field. For each byte that it touches, `visit` gets the byte's index, the
    /// shift of the shared bits within that byte and within the value, and a mask of their width.
    #[inline(always)]
    fn advance(&mut self, width: usize, mut visit: impl FnMut(usize, usize, usize, u8)) {
        let mut done = 0;
        while done < width {
            let (byte, skipped) = (self.position / 8, self.position % 8);
            let count = (8 - skipped).min(width - done);
            let mask = u8::MAX >> (8 - count);
            if self.big_endian {
                visit(byte, 8 - skipped - count, width - done - count, mask);
            } else {
                visit(byte, skipped, done, mask);
            }
            done += count;
            self.position += count;
        }
    }
}
