//! The value of a port or of a stream's item, with its fields by name.

use std::fmt;
use std::sync::Arc;

use fastrand::Rng;
use rust_hdl_core::prelude::{AtomKind, Synth, TypeDescriptor, TypeKind};
use viaduct_hw::emit::Net;

/// What a port or a field can be set to: an integer, a `bool`, bytes (the lowest first), a
/// [`Value`], or a variant or struct of the RTL. `Kind` only keeps the implementations apart.
pub trait Pack<Kind> {
    /// The bits, from the lowest byte up. Zeros at the top may be left out.
    fn pack(self) -> Vec<u8>;
}

pub enum Plain {}
pub enum Hardware {}

macro_rules! pack_integers {
    ($($integer:ty),*) => {$(
        impl Pack<Plain> for $integer {
            fn pack(self) -> Vec<u8> {
                let value = u128::try_from(self).expect("signals hold no negative numbers");
                value.to_le_bytes().to_vec()
            }
        }
    )*};
}

pack_integers!(i32, u8, u16, u32, u64, u128, usize);

macro_rules! pack_bytes {
    ($($bytes:ty),*) => {$(
        impl Pack<Plain> for $bytes {
            fn pack(self) -> Vec<u8> {
                self.to_vec()
            }
        }
    )*};
}

pack_bytes!(&[u8], Vec<u8>, &Vec<u8>);

impl<const N: usize> Pack<Plain> for [u8; N] {
    fn pack(self) -> Vec<u8> {
        self.to_vec()
    }
}

impl Pack<Plain> for Value {
    fn pack(self) -> Vec<u8> {
        self.bytes
    }
}

impl Pack<Plain> for &Value {
    fn pack(self) -> Vec<u8> {
        self.bytes.clone()
    }
}

impl<T: Synth> Pack<Hardware> for T {
    fn pack(self) -> Vec<u8> {
        // A literal shows its bits only as text.
        let literal = format!("{:x}", self.verilog());
        let (_width, digits) = literal.split_once("'h").expect("a hexadecimal literal");
        let digit = |digit: &u8| char::from(*digit).to_digit(16).expect("a digit") as u8;
        let byte = |pair: &[u8]| pair.iter().map(digit).fold(0, |high, low| high << 4 | low);
        digits.as_bytes().rchunks(2).map(byte).collect()
    }
}

/// Bits with the type that the RTL gives them.
///
/// A `path` names a field, as in `"packet.psn"`; `""` is the whole value. Methods panic if there is
/// no such field, or if a value does not fit.
#[derive(Clone)]
pub struct Value {
    net: Arc<Net>,
    bytes: Vec<u8>,
}

impl Value {
    /// A value of the RTL, such as `Packet::default()`.
    pub fn of<T: Synth>(value: T) -> Self {
        Self::zero(net_of(T::descriptor(), T::BITS)).with("", value)
    }

    pub(super) fn zero(net: Arc<Net>) -> Self {
        let bytes = vec![0; net.width.div_ceil(8)];
        Self { net, bytes }
    }

    pub(super) fn raw(&self) -> &[u8] {
        &self.bytes
    }

    pub(super) fn raw_mut(&mut self) -> &mut [u8] {
        &mut self.bytes
    }

    /// This value with one field changed.
    #[must_use]
    #[track_caller]
    pub fn with<Kind>(mut self, path: &str, value: impl Pack<Kind>) -> Self {
        self.set(path, value);
        self
    }

    /// This value with random bits in every field. Enums get one of their variants.
    #[must_use]
    pub fn randomized(mut self, rng: &mut Rng) -> Self {
        randomize(&mut self.bytes, 0, &self.net.descriptor, rng);
        self
    }

    /// Changes one field.
    #[track_caller]
    pub fn set<Kind>(&mut self, path: &str, value: impl Pack<Kind>) {
        let (offset, width) = self.locate(path);
        let value = value.pack();
        let needed = significant_bits(&value);
        assert!(
            needed <= width,
            "a value of {needed} bits does not fit the {width} of `{path}` in {}",
            self.net.name
        );
        insert(&mut self.bytes, offset, width, &value);
    }

    /// A field's bytes, the lowest first.
    #[track_caller]
    pub fn bytes(&self, path: &str) -> Vec<u8> {
        let (offset, width) = self.locate(path);
        extract(&self.bytes, offset, width)
    }

    /// A field of up to 64 bits.
    #[track_caller]
    pub fn get(&self, path: &str) -> u64 {
        u64::from_le_bytes(self.array(path))
    }

    /// A field of up to 128 bits.
    #[track_caller]
    pub fn wide(&self, path: &str) -> u128 {
        u128::from_le_bytes(self.array(path))
    }

    /// Whether any bit of a field is set.
    #[track_caller]
    pub fn flag(&self, path: &str) -> bool {
        significant_bits(&self.bytes(path)) > 0
    }

    /// Whether a field has this value, such as a variant of its enum.
    #[track_caller]
    pub fn is<Kind>(&self, path: &str, value: impl Pack<Kind>) -> bool {
        self.clone().with(path, value) == *self
    }

    /// The name of the variant that a field holds, such as `"Send"`.
    #[track_caller]
    pub fn variant(&self, path: &str) -> String {
        let field = self.field(path);
        match field.variant_name() {
            Some(name) => name.to_owned(),
            None => panic!("`{path}` is {field:?}, which is no variant of an enum"),
        }
    }

    /// A field as a value of its own.
    #[track_caller]
    pub fn field(&self, path: &str) -> Self {
        let (offset, width) = self.locate(path);
        let mut descriptor = &self.net.descriptor;
        for name in path.split_terminator('.') {
            if let TypeKind::Composite(fields) = &descriptor.kind {
                let field = fields.iter().find(|field| field.fieldname == name);
                descriptor = &field.expect("the path was located").kind;
            }
        }
        Self {
            net: net_of(descriptor.clone(), width),
            bytes: extract(&self.bytes, offset, width),
        }
    }

    fn variant_name(&self) -> Option<&str> {
        let TypeKind::Enum(variants) = &self.net.descriptor.kind else {
            return None;
        };
        variants.get(self.get("") as usize)?.rsplit("::").next()
    }

    #[track_caller]
    fn array<const N: usize>(&self, path: &str) -> [u8; N] {
        let bytes = self.bytes(path);
        assert!(bytes.len() <= N, "`{path}` is too wide: read it as bytes");
        std::array::from_fn(|index| bytes.get(index).copied().unwrap_or(0))
    }

    #[track_caller]
    fn locate(&self, path: &str) -> (usize, usize) {
        match self.net.field(path.split_terminator('.')) {
            Some(place) => place,
            None => panic!("{} has no field `{path}`: it is {self:?}", self.net.name),
        }
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        self.bytes == other.bytes
    }
}

impl Eq for Value {}

impl fmt::Debug for Value {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let TypeKind::Composite(fields) = &self.net.descriptor.kind {
            let mut record = formatter.debug_struct(&self.net.descriptor.name);
            for field in fields {
                record.field(&field.fieldname, &self.field(&field.fieldname));
            }
            return record.finish();
        }
        if let Some(name) = self.variant_name() {
            return formatter.write_str(name);
        }
        let used = significant_bits(&self.bytes).div_ceil(8);
        let mut bytes = self.bytes[..used].iter().rev();
        write!(formatter, "{:#x}", bytes.next().unwrap_or(&0))?;
        bytes.try_for_each(|byte| write!(formatter, "{byte:02x}"))
    }
}

pub(super) fn net_of(descriptor: TypeDescriptor, width: usize) -> Arc<Net> {
    Arc::new(Net {
        name: descriptor.name.clone(),
        kind: AtomKind::LocalSignal,
        width,
        descriptor,
    })
}

/// Fills the field at `offset`, and returns where it ends.
fn randomize(bytes: &mut [u8], offset: usize, field: &TypeDescriptor, rng: &mut Rng) -> usize {
    let (width, value) = match &field.kind {
        TypeKind::Composite(fields) => {
            let fill = |offset, field| randomize(bytes, offset, field, rng);
            return fields.iter().map(|field| &field.kind).fold(offset, fill);
        }
        TypeKind::Enum(variants) => (
            rust_hdl_core::prelude::clog2(variants.len()),
            rng.usize(..variants.len()).pack(),
        ),
        TypeKind::Bits(width) | TypeKind::Signed(width) => {
            let mut value = vec![0; width.div_ceil(8)];
            rng.fill(&mut value);
            (*width, value)
        }
    };
    insert(bytes, offset, width, &value);
    offset + width
}

fn significant_bits(bytes: &[u8]) -> usize {
    let top = bytes.iter().rposition(|byte| *byte != 0);
    top.map_or(0, |top| top * 8 + 8 - bytes[top].leading_zeros() as usize)
}

/// Those bits of a field's byte `index` that lie within its `width`.
fn mask(width: usize, index: usize) -> u8 {
    u8::MAX >> (8 - (width - index * 8).min(8))
}

fn extract(bytes: &[u8], offset: usize, width: usize) -> Vec<u8> {
    let at = |index| bytes.get(offset / 8 + index).copied().unwrap_or(0);
    let shifted = |index| (u16::from_le_bytes([at(index), at(index + 1)]) >> (offset % 8)) as u8;
    (0..width.div_ceil(8))
        .map(|index| shifted(index) & mask(width, index))
        .collect()
}

fn insert(bytes: &mut [u8], offset: usize, width: usize, value: &[u8]) {
    let spread = |byte| (u16::from(byte) << (offset % 8)).to_le_bytes();
    for index in 0..width.div_ceil(8) {
        let masks = spread(mask(width, index));
        let parts = spread(value.get(index).copied().unwrap_or(0));
        let targets = &mut bytes[offset / 8 + index..];
        for ((target, mask), part) in targets.iter_mut().zip(masks).zip(parts) {
            *target = *target & !mask | part & mask;
        }
    }
}
