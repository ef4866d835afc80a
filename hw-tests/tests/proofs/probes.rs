//! Writes `dut.svh`, through which a harness drives a block and sees into it.
//!
//! Yosys has no hierarchical names, but when it flattens it joins a `hierconn` wire to the signal
//! whose path is its name. So a harness can say `dut.check.asked_q.address`.

use std::collections::BTreeMap;

use rust_hdl_core::prelude::{AtomKind, TypeKind};
use viaduct_hw::emit::Net;

use crate::instance::{Instance, Port, spelled};
use crate::rams::Ram;

/// Declares the block as `dut`, with a wire of the same name on each port. Inputs take any value in
/// any cycle, and so do the clocks if there are several. A lone clock ticks in every step.
pub fn header(instance: &Instance, cuts: &[&str]) -> String {
    let mut lines = Vec::new();
    for port @ Port { name, input, range } in &instance.ports() {
        let value = match input {
            true if port.is_clock() && instance.has_one_clock() => " = 1",
            true => " = $anyseq",
            false => "",
        };
        lines.push(format!("wire {range} {name}{value};"));
    }
    lines.push("dut dut(.*);".to_owned());
    for net in instance.module.ports() {
        fields(&spelled(&net.name), net, &mut lines);
    }
    arrays(instance, &mut lines);
    inside("dut", instance, cuts, &mut lines);
    lines.join("\n") + "\n"
}

/// Joins `sinks_0_valid`, `sinks_1_valid` and so on into `sinks_valid`, with the first lowest.
fn arrays(instance: &Instance, lines: &mut Vec<String>) {
    let mut arrays = BTreeMap::<_, Vec<_>>::new();
    for net in instance.module.ports() {
        if let [array, index, member] = net.name.split('$').collect::<Vec<_>>()[..]
            && index.parse::<usize>().is_ok()
        {
            let name = format!("{array}_{member}");
            arrays.entry(name).or_default().push(net);
        }
    }
    for (name, nets) in arrays {
        let top_bit = nets.iter().map(|net| net.width).sum::<usize>() - 1;
        let members: Vec<_> = nets.iter().rev().map(|net| spelled(&net.name)).collect();
        let members = members.join(", ");
        lines.push(format!("wire [{top_bit}:0] {name} = {{{members}}};"));
    }
}

fn inside(path: &str, instance: &Instance, cuts: &[&str], lines: &mut Vec<String>) {
    for net in &instance.module.nets {
        if net.kind != AtomKind::Constant {
            probe(&format!("{path}.{}", spelled(&net.name)), net, lines);
        }
    }
    for child in &instance.module.children {
        if let Some(q) = child.ports().find(|net| net.name == "q") {
            probe(&format!("{path}.{}_q", spelled(&child.name)), q, lines);
        }
    }
    for child in instance.children() {
        let path = format!("{path}.{}", spelled(&child.module.name));
        if child.is_among(cuts) {
            for net in child.module.ports() {
                probe(&format!("{path}.{}", spelled(&net.name)), net, lines);
            }
        } else {
            inside(&path, &child, cuts, lines);
        }
    }
    if let Some(ram) = Ram::of(instance.module) {
        let row = instance.module.net("write_data").expect("a RAM has it");
        probe(&format!("{path}.rows.stored"), row, lines);
        let (top_bit, rows) = (ram.address_bits() - 1, ram.rows);
        lines.push(format!(
            "(* hierconn *) wire [{top_bit}:0] \\{path}.rows.watched ;"
        ));
        lines.push(format!("localparam \\{path}.ROWS = {rows};"));
    }
}

fn probe(name: &str, net: &Net, lines: &mut Vec<String>) {
    let top_bit = net.width - 1;
    lines.push(format!("(* hierconn *) wire [{top_bit}:0] \\{name} ;"));
    fields(name, net, lines);
}

/// Declares a wire for each field of `name`, and for each field of those.
fn fields(name: &str, net: &Net, lines: &mut Vec<String>) {
    let mut unvisited = vec![(Vec::new(), &net.descriptor)];
    while let Some((path, descriptor)) = unvisited.pop() {
        let TypeKind::Composite(members) = &descriptor.kind else {
            continue;
        };
        for member in members {
            let path = [&path[..], &[member.fieldname.as_str()]].concat();
            let (offset, width) = net.field(path.iter().copied()).expect("it was just found");
            let (top_bit, field) = (width - 1, path.join("."));
            lines.push(format!(
                "wire [{top_bit}:0] \\{name}.{field} = \\{name} [{offset}+:{width}];"
            ));
            unvisited.push((path, &member.kind));
        }
    }
}
