//! Splits a module's statements into processes that depend on as little as they can.
//!
//! rust-hdl puts all of a module in one `always` block, so each output seems to depend on every
//! input, and any two neighbours seem to form a loop. A simulator then runs them over and over
//! until they settle. Here each signal gets a process of its own, made of the statements that
//! assign it, unless it reads a value that a later statement replaces. Registers get a clocked
//! one, unless their `d` is read.

use std::collections::{BTreeMap, BTreeSet};

use ast::{
    VerilogBlockOrConditional as Otherwise, VerilogConditional, VerilogExpression as Expression,
    VerilogStatement as Statement,
};
use rust_hdl_core::prelude::*;

use super::Module;
use super::registers::{self, Domain, Register};

/// The comment that stands between two processes until [`separate`] has seen it.
const BOUNDARY: &str = "next process";

/// What follows [`BOUNDARY`] before a process that is not clocked.
const ANY_CHANGE: &str = "*";

type Names = BTreeSet<String>;

/// Reorders `statements` into processes, with a mark between each two. Also returns the children
/// whose place a clocked process takes. `domains` has the clocks of all children.
pub(super) fn split<'a>(
    module: &'a Module,
    statements: &[Statement],
    domains: &BTreeMap<String, Domain>,
) -> (Vec<Statement>, Vec<&'a Module>) {
    let mut analysis = Analysis::default();
    analysis.block(statements, &Names::new(), &mut Names::new());
    let mut processes = analysis.processes;

    let read = Names::from_iter(analysis.reads.values().flatten().cloned());
    let alone = processes.iter().filter(|process| process.len() == 1);
    let unread = alone.flatten().filter(|name| !read.contains(*name));
    let mut clocked = Vec::from_iter(unread.filter_map(|it| Register::fed_by(it, module, domains)));
    clocked.reverse();

    let reads_signal = |name: &String| {
        analysis.reads[name].iter().any(|it| {
            let net = module.net(it);
            it.ends_with("$inner_reset") || net.is_some_and(|net| net.kind != AtomKind::Constant)
        })
    };
    // A process that reads no signal would never run, so it joins that of the registers which stay
    // instances. One that reset clears is sure to wake it.
    if processes.iter().any(|it| !it.iter().any(reads_signal)) {
        let wakes = |it: &Register| it.cleared && it.elements.len() == 1;
        match clocked.iter().position(wakes) {
            Some(place) => drop(clocked.remove(place)),
            None => clocked.clear(),
        }
    }
    let ports = |it: &Register| ["d", "reset"].map(|port| format!("{}${port}", it.name));
    let gone = Names::from_iter(clocked.iter().flat_map(ports));
    processes.retain(|process| !process.is_subset(&gone));

    let is_register = |name: &String| {
        let child = name.strip_suffix("$d");
        let child = module
            .children
            .iter()
            .find(|it| Some(it.name.as_str()) == child);
        child.is_some_and(|child| matches!(child.code, Verilog::Custom(_)))
    };
    let registers = processes.extract_if(.., |process| process.iter().all(is_register));
    let registers: Names = registers.flatten().collect();
    processes.reverse();
    processes.extend(Some(registers).filter(|names| !names.is_empty()));

    let fixed = processes.extract_if(.., |process| !process.iter().any(reads_signal));
    let fixed: Names = fixed.flatten().collect();
    match processes.last_mut() {
        Some(last) => last.extend(fixed),
        None => processes.push(fixed),
    }

    let mut result = keep(statements, &|statement| {
        matches!(statement, Statement::Link(_))
    });
    let mark = |event: &str| Statement::Comment(format!("{BOUNDARY} {event}"));
    let assigning = |names: &Names| {
        keep(statements, &|it| {
            target(it).is_some_and(|name| names.contains(&name))
        })
    };
    for (place, names) in processes.iter().enumerate() {
        if place > 0 {
            result.push(mark(ANY_CHANGE));
        }
        result.extend(assigning(names));
    }
    for clock in BTreeSet::from_iter(clocked.iter().map(|it| &it.domain.clock)) {
        let on_clock = || clocked.iter().filter(|it| it.domain.clock == *clock);
        let inputs = on_clock().map(|it| format!("{}$d", it.name));
        result.push(mark(&format!("posedge {clock}")));
        result.extend(assigning(&inputs.collect()));
        result.extend(on_clock().filter_map(Register::clearing));
    }
    (
        result,
        clocked.into_iter().flat_map(|it| it.elements).collect(),
    )
}

/// Turns the marks that [`split`] left in the printed text into separate `always` blocks.
pub(super) fn separate(verilog: &str) -> String {
    let mark = format!("    // {BOUNDARY} ");
    let mut parts = verilog.split(&mark);
    let mut text = String::from_iter(parts.next());
    for part in parts {
        let (event, rest) = part.split_once('\n').expect("a mark is a whole line");
        text += &format!("end\n    always @({event}) begin\n");
        let mut lines = rest.split_inclusive('\n').peekable();
        if event != ANY_CHANGE {
            let body = std::iter::from_fn(|| lines.next_if(|line| *line != "    end\n"));
            text += &registers::clocked(body);
        }
        text.extend(lines);
    }
    text
}

/// Walks a module's statements from last to first.
#[derive(Default)]
struct Analysis {
    /// The signals that must be assigned together.
    processes: Vec<Names>,
    /// What each signal's statements and their conditions read.
    reads: BTreeMap<String, Names>,
}

impl Analysis {
    /// `later` holds what may be assigned after `statements`, and gains what they assign. The
    /// conditions around them read `guards`.
    fn block(&mut self, statements: &[Statement], guards: &Names, later: &mut Names) {
        for statement in statements.iter().rev() {
            self.statement(statement, guards, later);
        }
    }

    fn statement(&mut self, statement: &Statement, guards: &Names, later: &mut Names) {
        let mut own_reads = Names::new();
        let branches = branches(statement);
        match statement {
            Statement::Assignment(_, value)
            | Statement::SliceAssignment {
                replacement: value, ..
            } => {
                collect(value, &mut own_reads);
            }
            Statement::If(conditional) => collect(&conditional.test, &mut own_reads),
            Statement::Match(selection) => collect(&selection.test, &mut own_reads),
            Statement::Loop(repeated) => later.extend(targets(&repeated.block)),
            _ => {}
        }
        let guards = guards | &own_reads;
        let after = later.clone();
        let mut assigned = Names::from_iter(target(statement));
        for name in &assigned {
            self.reads
                .entry(name.clone())
                .or_default()
                .extend(guards.iter().cloned());
            self.unite(Names::from([name.clone()]));
        }
        for branch in branches {
            self.block(branch, &guards, &mut after.clone());
            assigned.extend(targets(branch));
        }
        later.extend(assigned.iter().cloned());
        let replaced = &own_reads & later;
        if !replaced.is_empty() {
            self.unite(&replaced | &assigned);
        }
    }

    fn unite(&mut self, mut names: Names) {
        let touched: Vec<Names> = self
            .processes
            .extract_if(.., |process| !process.is_disjoint(&names))
            .collect();
        names.extend(touched.into_iter().flatten());
        self.processes.push(names);
    }
}

/// The blocks directly within a statement.
fn branches(statement: &Statement) -> Vec<&[Statement]> {
    match statement {
        Statement::If(conditional) => match &conditional.otherwise {
            Otherwise::Block(otherwise) => vec![&conditional.then, otherwise],
            Otherwise::Conditional(next) => vec![&conditional.then, std::slice::from_ref(next)],
            Otherwise::None => vec![&conditional.then],
        },
        Statement::Match(selection) => selection.cases.iter().map(|case| &*case.block).collect(),
        Statement::Loop(repeated) => vec![&repeated.block],
        Statement::Macro(statements) => vec![statements],
        _ => Vec::new(),
    }
}

/// One name for a signal however it is written, and for all elements of an array.
pub(super) fn signal(name: &str) -> String {
    let name = name.trim_end_matches("$next");
    match (name.split_once('['), name.rsplit_once(']')) {
        (Some((array, _)), Some((_, rest))) => format!("{array}[0]{rest}"),
        _ => name.to_owned(),
    }
}

fn target(statement: &Statement) -> Option<String> {
    let (Statement::Assignment(target, _) | Statement::SliceAssignment { base: target, .. }) =
        statement
    else {
        return None;
    };
    let whole = match target {
        Expression::Slice(whole, ..) => whole,
        whole => whole,
    };
    match whole {
        Expression::Signal(name) => Some(signal(name)),
        other => unreachable!("only signals are assigned, not {other:?}"),
    }
}

fn targets(statements: &[Statement]) -> Names {
    let nested = statements.iter().flat_map(branches).flat_map(targets);
    statements.iter().filter_map(target).chain(nested).collect()
}

fn collect(expression: &Expression, names: &mut Names) {
    struct Collector<'a>(&'a mut Names);

    impl VerilogVisitor for Collector<'_> {
        fn visit_signal(&mut self, name: &str) {
            self.0.insert(signal(name));
        }
    }

    Collector(names).visit_expression(expression);
}

/// The statements that are `wanted`, within the conditions and loops that surround them.
fn keep(statements: &[Statement], wanted: &dyn Fn(&Statement) -> bool) -> Vec<Statement> {
    let reduce = |statement: &Statement| {
        let mut parts = branches(statement)
            .into_iter()
            .map(|branch| keep(branch, wanted));
        let reduced = match statement {
            Statement::If(conditional) => {
                let then = parts.next().unwrap_or_default();
                let otherwise = match parts.next().unwrap_or_default() {
                    rest if rest.is_empty() => Otherwise::None,
                    mut rest if matches!(rest[..], [Statement::If(_)]) => {
                        Otherwise::Conditional(rest.remove(0).into())
                    }
                    rest => Otherwise::Block(rest),
                };
                Statement::If(VerilogConditional {
                    test: conditional.test.clone(),
                    then,
                    otherwise,
                })
            }
            Statement::Match(selection) => {
                let mut selection = selection.clone();
                selection
                    .cases
                    .iter_mut()
                    .zip(parts)
                    .for_each(|(case, part)| case.block = part);
                Statement::Match(selection)
            }
            Statement::Loop(repeated) => Statement::Loop(ast::VerilogLoop {
                block: parts.flatten().collect(),
                ..repeated.clone()
            }),
            Statement::Macro(_) => Statement::Macro(parts.flatten().collect()),
            simple => return wanted(simple).then(|| simple.clone()),
        };
        branches(&reduced)
            .iter()
            .any(|branch| !branch.is_empty())
            .then_some(reduced)
    };
    statements.iter().filter_map(reduce).collect()
}
