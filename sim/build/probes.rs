//! Finds the signals that `src/probes/stages.rs` names, and has Verilator keep them readable.

use crate::{Result, stages};
use std::collections::BTreeSet;
use viaduct_hw::emit::{Module, Net};

/// Where a term starts, unless it begins with `/`.
const CARD: &str = "body.core.card";

/// One bit of the Verilog, and the level that it must have.
struct Tap {
    /// The instances from the top module down, that included.
    scope: Vec<String>,
    signal: String,
    bit: usize,
    level: bool,
}

/// The taps of each of [`stages::probes`], in one card top.
pub struct Probes(Vec<Vec<Tap>>);

impl Probes {
    pub fn find(top: &Module) -> Result<Self> {
        let mut probes = Vec::new();
        for (probe, _) in stages::probes() {
            let mut found = Vec::new();
            for term in probe.split_whitespace() {
                found.extend(taps(top, term).map_err(|reason| {
                    format!(
                        "sim/src/probes/stages.rs watches `{term}`, but {reason}; \
                         give it the name that the RTL has now"
                    )
                })?);
            }
            probes.push(found);
        }
        Ok(Self(probes))
    }

    /// A configuration file for Verilator. Each instance has a module that is named after its path.
    pub fn verilator_config(&self) -> String {
        let line = |tap: &Tap| {
            let (module, signal) = (tap.scope.join("_"), &tap.signal);
            format!("public_flat_rd -module \"{module}\" -var \"{signal}\"\n")
        };
        let lines = BTreeSet::from_iter(self.0.iter().flatten().map(line));
        "`verilator_config\n".to_owned() + &String::from_iter(lines)
    }

    /// A Rust expression of the type `&[&[Tap]]`, with the `Tap` of `src/model`.
    pub fn source(&self) -> String {
        let tap = |tap: &Tap| {
            let (scope, signal, bit, level) =
                (tap.scope.join("."), &tap.signal, tap.bit, tap.level);
            format!("Tap {{ scope: c{scope:?}, signal: c{signal:?}, bit: {bit}, level: {level} }},")
        };
        let probe = |taps: &Vec<Tap>| format!("&[{}],", String::from_iter(taps.iter().map(tap)));
        format!("&[{}]", String::from_iter(self.0.iter().map(probe)))
    }
}

fn taps(top: &Module, term: &str) -> std::result::Result<Vec<Tap>, String> {
    let (level, term) = term
        .strip_prefix('!')
        .map_or((true, term), |it| (false, it));
    let path = term.strip_prefix('/');
    let path = path.map_or_else(|| format!("{CARD}.{term}"), str::to_owned);
    let path = Vec::from_iter(path.split('.'));

    let (mut module, mut scope, mut rest) = (top, vec![top.name.clone()], &path[..]);
    while let [name, inner @ ..] = rest
        && let Some(child) = module.children.iter().find(|child| child.name == *name)
    {
        (module, rest) = (child, inner);
        scope.push(child.name.clone());
    }
    let net = |name: String| module.nets.iter().find(|net| net.name == name);
    let tap = |net: &Net, bit| Tap {
        scope: scope.clone(),
        signal: net.name.replace('$', "_"),
        bit,
        level,
    };

    for prefix in ["", "t"] {
        let member = |name| net(format!("{}${prefix}{name}", rest.join("$")));
        if let (Some(valid), Some(ready)) = (member("valid"), member("ready")) {
            return match level {
                true => Ok(vec![tap(valid, 0), tap(ready, 0)]),
                false => Err("a handshake cannot be negated".into()),
            };
        }
    }
    for (name, fields) in (1..=rest.len()).map(|at| rest.split_at(at)) {
        if let Some(net) = net(name.join("$")) {
            let bit = bit_of(net, fields).ok_or("that is not one bit of its signal")?;
            return Ok(vec![tap(net, bit)]);
        }
    }
    let (block, name) = (scope.join("."), rest.join("."));
    Err(format!("{block} has no signal or stream `{name}`"))
}

/// The place of the one bit that a number, or a path of fields, picks.
fn bit_of(net: &Net, fields: &[&str]) -> Option<usize> {
    if let [number] = fields
        && let Ok(bit) = number.parse()
    {
        return (bit < net.width).then_some(bit);
    }
    let (offset, width) = net.field(fields.iter().copied())?;
    (width == 1).then_some(offset)
}
