//! Rewrites each module's statements on their way to rust-hdl's printer.

use std::collections::BTreeMap;

use ast::{
    VerilogBlockOrConditional as Otherwise, VerilogExpression as Expression, VerilogLink,
    VerilogLinkDetails, VerilogOp, VerilogStatement as Statement,
};
use rust_hdl_core::prelude::*;

use super::registers::{self, Domain, Stored};
use super::{Module, split};
use crate::bundles::tuning;
use crate::mac::ten::xgmii;

/// Prints `block`, of which `top` is the tree.
pub(super) fn print(top: &Module, block: &dyn Block) -> String {
    let mut printer = Printer {
        defines: ModuleDefines::default(),
        unvisited: vec![(top, false)],
        absorbed: None,
    };
    block.accept(&top.name, &mut printer);
    split::separate(&printer.defines.defines())
}

/// Passes a visit on to rust-hdl's printer, with rewritten code and the signals that it needs.
struct Printer<'a> {
    defines: ModuleDefines,
    /// The next module to be visited is the last. Each comes with whether its owner has absorbed it.
    unvisited: Vec<(&'a Module, bool)>,
    /// The register being visited, if only its `q` is left, as a signal of its owner.
    absorbed: Option<&'a Module>,
}

impl Probe for Printer<'_> {
    fn visit_start_scope(&mut self, name: &str, _node: &dyn Block) {
        let (module, absorbed) = self
            .unvisited
            .pop()
            .expect("the tree was made from this block");
        if absorbed {
            self.absorbed = Some(module);
            return;
        }

        let mut rewriter = Rewriter {
            module,
            constants: BTreeMap::new(),
            clocks: BTreeMap::new(),
        };
        let mut code = module.code.clone();
        let mut absorbed = Vec::new();
        if let Verilog::Combinatorial(statements) = &mut code {
            rewriter.block(statements);
            (*statements, absorbed) = split::split(module, statements, &rewriter.clocks);
        }
        rewriter
            .constants
            .extend(registers::variants(module, &absorbed));
        for child in module.children.iter().rev() {
            let absorbed = absorbed.iter().any(|it| it.name == child.name);
            self.unvisited.push((child, absorbed));
        }
        self.defines
            .visit_start_scope(name, &Rewritten { _code: code });
        for (name, value) in rewriter.constants {
            match u32::try_from(value) {
                Ok(_) => self
                    .defines
                    .visit_atom(&name, &Constant::new(bits::<32>(value))),
                Err(_) => self
                    .defines
                    .visit_atom(&name, &Constant::new(bits::<64>(value))),
            }
        }
    }

    fn visit_start_namespace(&mut self, name: &str, node: &dyn Block) {
        self.defines.visit_start_namespace(name, node);
    }

    fn visit_atom(&mut self, name: &str, signal: &dyn Atom) {
        if let Some(register) = self.absorbed {
            if name == "q" {
                let name = format!("{}$q", register.name);
                self.defines.visit_atom(&name, &Stored(signal));
            }
            return;
        }
        self.defines.visit_atom(name, signal);
        if is_clock(&signal.descriptor()) {
            let reset: &dyn Atom = match signal.kind() {
                AtomKind::OutputParameter => &Signal::<Out, Bit>::default(),
                _ => &Signal::<In, Bit>::default(),
            };
            self.defines.visit_atom(&reset_of(name), reset);
        }
    }

    fn visit_end_namespace(&mut self, name: &str, node: &dyn Block) {
        self.defines.visit_end_namespace(name, node);
    }

    fn visit_end_scope(&mut self, name: &str, node: &dyn Block) {
        if self.absorbed.take().is_none() {
            self.defines.visit_end_scope(name, node);
        }
    }
}

/// Stands in for a block when the printer asks for its code.
struct Rewritten {
    _code: Verilog,
}

impl Logic for Rewritten {
    fn update(&mut self) {}

    fn hdl(&self) -> Verilog {
        self._code.clone()
    }
}

impl Block for Rewritten {
    fn connect_all(&mut self) {}

    fn update_all(&mut self) {}

    fn has_changed(&self) -> bool {
        false
    }

    fn accept(&self, _name: &str, _probe: &mut dyn Probe) {}
}

fn is_clock(descriptor: &TypeDescriptor) -> bool {
    descriptor.name == Clock::descriptor().name
}

fn reset_of(clock: &str) -> String {
    let prefix = clock.strip_suffix("clock");
    format!(
        "{}reset",
        prefix.expect("the name of a clock ends in `clock`")
    )
}

pub(super) fn constant(name: &str) -> Option<u64> {
    if name == "ZERO" {
        return Some(0);
    }
    let mut path = name.rsplit('$');
    let (member, group) = (path.next()?, path.next()?);
    let own = [&tuning::GROUP, &xgmii::GROUP];
    let mut groups = viaduct_abi::CONSTANT_GROUPS.iter().chain(own);
    let members = groups.find(|candidate| candidate.name == group)?.members;
    members
        .iter()
        .find(|(candidate, _)| *candidate == member)
        .map(|(_, value)| *value)
}

/// rust-hdl works out a subscript itself, and knows no constants.
fn resolve_subscript(name: &mut String) {
    if let (Some(open), Some(close)) = (name.find('['), name.find(']'))
        && let Some(value) = constant(&name[open + 1..close])
    {
        name.replace_range(open + 1..close, &value.to_string());
    }
}

struct Rewriter<'a> {
    module: &'a Module,
    /// The constants that the module's code names.
    constants: BTreeMap<String, u64>,
    /// What each clock of a child has been connected to.
    clocks: BTreeMap<String, Domain>,
}

impl Rewriter<'_> {
    fn block(&mut self, statements: &mut [Statement]) {
        for statement in statements {
            self.statement(statement);
        }
    }

    fn statement(&mut self, statement: &mut Statement) {
        match statement {
            Statement::Assignment(target, value) => {
                self.expression(target);
                self.expression(value);
                if let Some(connection) = self.connect_clock(target, value) {
                    *statement = connection;
                }
            }
            Statement::SliceAssignment {
                base, replacement, ..
            } => {
                self.expression(base);
                self.expression(replacement);
            }
            Statement::If(conditional) => {
                self.expression(&mut conditional.test);
                self.block(&mut conditional.then);
                match &mut conditional.otherwise {
                    Otherwise::Block(statements) => self.block(statements),
                    Otherwise::Conditional(next) => self.statement(next),
                    Otherwise::None => {}
                }
            }
            Statement::Match(selection) => {
                self.expression(&mut selection.test);
                for case in &mut selection.cases {
                    self.block(&mut case.block);
                }
            }
            Statement::Loop(repeated) => self.block(&mut repeated.block),
            Statement::Macro(statements) => self.block(statements),
            Statement::Comment(_) | Statement::Link(_) => {}
        }
    }

    /// A clock goes straight from port to port, with its reset. Through a procedural assignment,
    /// simulators would take each copy for a clock of its own.
    fn connect_clock(&mut self, target: &Expression, value: &Expression) -> Option<Statement> {
        let (Expression::Signal(target), Expression::Signal(clock)) = (target, value) else {
            return None;
        };
        if !is_clock(&self.module.net(clock)?.descriptor) {
            return None;
        }
        let target = target.trim_end_matches("$next");
        let link = |owner_name, other_name| {
            let my_name = String::new();
            VerilogLink::Bidirectional(VerilogLinkDetails {
                my_name,
                owner_name,
                other_name,
            })
        };
        let domain = |port: &str| Domain {
            clock: port.to_owned(),
            reset: reset_of(clock),
        };
        let Some(child) = clock.strip_suffix("$inner_clock") else {
            self.clocks.insert(target.to_owned(), domain(clock));
            return Some(Statement::Link(vec![
                link(clock.clone(), target.to_owned()),
                link(reset_of(clock), reset_of(target)),
            ]));
        };
        let port = self.clocks.get(&format!("{child}$clock"));
        let port = port.map(|outer| outer.clock.clone());
        let port = port.unwrap_or_else(|| panic!("connect {child}.clock before its inner_clock"));
        self.clocks.insert(target.to_owned(), domain(&port));
        Some(Statement::Macro(vec![
            Statement::Link(vec![link(port, target.to_owned())]),
            Statement::Assignment(
                Expression::Signal(reset_of(target) + "$next"),
                Expression::Signal(reset_of(clock)),
            ),
        ]))
    }

    fn expression(&mut self, expression: &mut Expression) {
        match expression {
            Expression::Signal(name) => {
                name.retain(|character| !character.is_whitespace());
                resolve_subscript(name);
                if let Some(value) = constant(name) {
                    self.constants.insert(name.clone(), value);
                } else if let Some(slice) = self.nested_field(name) {
                    *expression = slice;
                }
            }
            Expression::Index(base, offset) | Expression::Slice(base, _, offset) => {
                self.expression(base);
                self.expression(offset);
                // Verilog cannot select from a selection, so add the offsets.
                if let Expression::Slice(whole, _, start) = (**base).clone() {
                    let within = Box::new(Expression::Paren(offset.clone()));
                    **offset = Expression::Binary(start, VerilogOp::Add, within);
                    *base = whole;
                }
            }
            Expression::Cast(inner, _)
            | Expression::Signed(inner)
            | Expression::Unsigned(inner)
            | Expression::Paren(inner)
            | Expression::Unary(_, inner) => self.expression(inner),
            Expression::Binary(left, _, right) => {
                self.expression(left);
                self.expression(right);
            }
            Expression::IndexReplace(base, index, value) => {
                self.expression(base);
                self.expression(index);
                self.expression(value);
            }
            Expression::Literal(_) => {}
        }
    }

    /// rust-hdl leaves `x.val().a.b` and `x.next.a.b` as one long name.
    fn nested_field(&self, name: &str) -> Option<Expression> {
        let (root, path) = name
            .split_once("$val()$")
            .or_else(|| name.split_once("$next$"))?;
        let field = self
            .module
            .net(root)
            .and_then(|net| net.field(path.split('$')));
        let (offset, width) =
            field.unwrap_or_else(|| panic!("{} has no field {name}", self.module.name));
        let offset = Expression::Literal((offset as u32).into());
        Some(Expression::Slice(
            Expression::Signal(root.to_owned()).into(),
            width,
            offset.into(),
        ))
    }
}
