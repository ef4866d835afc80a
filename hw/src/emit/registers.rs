//! Prints a register as a `reg` of the module that owns it, which a clocked process assigns.
//!
//! As an instance, a register costs a simulator two copies in every cycle, from `q` to `d` and
//! back. In a clocked process it costs nothing until it is assigned, and nor does the logic that
//! feeds only it. Synthesis finds the same flip-flops in both.

use std::collections::{BTreeMap, BTreeSet};

use ast::{
    VerilogBlockOrConditional as Otherwise, VerilogConditional, VerilogExpression as Expression,
    VerilogLiteral, VerilogStatement as Statement,
};
use rust_hdl_core::prelude::*;

use super::{Module, split};
use crate::prim::{CLEARED_REGISTER, DATA_REGISTER};

/// The ports of a module that a child's clock and reset come from.
#[derive(Clone, PartialEq)]
pub(super) struct Domain {
    pub clock: String,
    /// It may also be a child's `inner_reset`.
    pub reset: String,
}

/// A child that is a `Reg` or a `DataReg`, or an array of them.
pub(super) struct Register<'a> {
    /// Its name, as [`split::signal`] gives it.
    pub name: String,
    pub elements: Vec<&'a Module>,
    pub domain: Domain,
    pub cleared: bool,
}

impl<'a> Register<'a> {
    /// The register of which `input` is the `d`, if all of it is on one of the module's own clocks.
    /// `domains` has the clocks of the module's children.
    pub fn fed_by(
        input: &str,
        module: &'a Module,
        domains: &BTreeMap<String, Domain>,
    ) -> Option<Self> {
        let name = input.strip_suffix("$d")?;
        let is_element = |child: &&Module| match name.strip_suffix("[0]") {
            Some(array) => child.name.rsplit_once('$').is_some_and(|it| it.0 == array),
            None => child.name == name,
        };
        let elements = Vec::from_iter(module.children.iter().filter(is_element));
        let cleared = match &elements.first()?.code {
            Verilog::Custom(code) if code == CLEARED_REGISTER => true,
            Verilog::Custom(code) if code == DATA_REGISTER => false,
            _ => return None,
        };

        let clock = format!("{name}$clock");
        let mut domains = domains.iter().filter(|it| split::signal(it.0) == clock);
        let domain = domains.next()?.1.clone();
        let usable = domains.all(|(_, other)| *other == domain)
            && module.ports().any(|port| port.name == domain.clock)
            && !domain.reset.contains('[');
        usable.then(|| Self {
            name: name.to_owned(),
            elements,
            domain,
            cleared,
        })
    }

    /// What reset does to it. This must follow the other statements of its process.
    pub fn clearing(&self) -> Option<Statement> {
        let clear = |element: &&Module| {
            let input = Expression::Signal(format!("{}$d", element.name));
            Statement::Assignment(input, Expression::Literal(0_u32.into()))
        };
        self.cleared.then(|| {
            Statement::If(VerilogConditional {
                test: Expression::Signal(self.domain.reset.clone()),
                then: self.elements.iter().map(clear).collect(),
                otherwise: Otherwise::None,
            })
        })
    }
}

/// Rewrites the printed lines of a clocked process, each of whose assignments is to some `d`.
/// rust-hdl can print only blocking ones.
pub(super) fn clocked<'a>(lines: impl Iterator<Item = &'a str>) -> String {
    let (mut text, mut assigned) = (String::new(), BTreeSet::new());
    for line in lines {
        let Some((target, value)) = line.split_once(" = ") else {
            text += line;
            continue;
        };
        let (input, bits) = target.split_at(target.find('[').unwrap_or(target.len()));
        let register = input.strip_suffix("$d").expect("only a `d` is assigned");
        let name = register.trim_start();
        // A register holds its value untold, unless an earlier statement may have set it.
        let holds = bits.is_empty() && value.trim_end() == format!("{name}$q;");
        if !holds || assigned.contains(name) {
            assigned.insert(name);
            text += &format!("{register}$q{bits} <= {value}");
        }
    }
    text
}

/// The enums' variants that only these `absorbed` children would have brought into `module`.
pub(super) fn variants(module: &Module, absorbed: &[&Module]) -> BTreeMap<String, u64> {
    fn collect(descriptor: &TypeDescriptor, found: &mut BTreeMap<String, u64>) {
        match &descriptor.kind {
            TypeKind::Enum(names) => {
                found.extend(names.iter().map(|it| it.replace("::", "$")).zip(0..))
            }
            TypeKind::Composite(fields) => fields.iter().for_each(|it| collect(&it.kind, found)),
            TypeKind::Bits(_) | TypeKind::Signed(_) => {}
        }
    }

    let (mut needed, mut declared) = (BTreeMap::new(), BTreeMap::new());
    for block in module.children.iter().chain([module]) {
        let found = match absorbed.iter().any(|it| std::ptr::eq(*it, block)) {
            true => &mut needed,
            false => &mut declared,
        };
        block
            .nets
            .iter()
            .for_each(|net| collect(&net.descriptor, found));
    }
    needed.retain(|name, _| !declared.contains_key(name));
    needed
}

/// A register's `q`, for the printer to declare as a `reg`.
pub(super) struct Stored<'a>(pub &'a dyn Atom);

impl Atom for Stored<'_> {
    fn kind(&self) -> AtomKind {
        AtomKind::LocalSignal
    }

    fn bits(&self) -> usize {
        self.0.bits()
    }

    fn connected(&self) -> bool {
        self.0.connected()
    }

    fn changed(&self) -> bool {
        self.0.changed()
    }

    // The printer would declare an enum's variants in the owner's owner too, where they may clash.
    fn descriptor(&self) -> TypeDescriptor {
        let mut descriptor = self.0.descriptor();
        if !matches!(descriptor.kind, TypeKind::Signed(_)) {
            descriptor.kind = TypeKind::Bits(self.bits());
        }
        descriptor
    }

    fn vcd(&self) -> VCDValue {
        self.0.vcd()
    }

    fn id(&self) -> usize {
        self.0.id()
    }

    fn verilog(&self) -> VerilogLiteral {
        self.0.verilog()
    }

    fn constraints(&self) -> Vec<PinConstraint> {
        self.0.constraints()
    }
}
