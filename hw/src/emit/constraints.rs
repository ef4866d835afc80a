//! The timing constraints of a design's clock crossings, as Vivado's XDC.

use rust_hdl_core::prelude::Verilog;

use super::Module;

/// Less than the period of any clock that a card top takes, of which 3.103 ns is the shortest. So
/// the constraints need name no clock, and can be read before the clocks are defined.
const MAX_DELAY_NS: &str = "3.000";

pub(super) fn of(top: &Module) -> String {
    let name = &top.name;
    let mut text = format!(
        "# The clock crossings within the module {name}. Read this file with `read_xdc -ref {name}`.\n\
         # Put no false path or asynchronous clock group between its clocks: they would override these.\n"
    );
    for child in &top.children {
        constrain(child, "", &mut text);
    }
    text
}

fn constrain(module: &Module, parent: &str, text: &mut String) {
    let path = format!("{parent}{}/", module.name.replace('$', "_"));
    let has = |register| matches!(&module.code, Verilog::Wrapper(it) if it.code.contains(register));
    if has("cdc_launch") {
        let cells = |register| format!("[get_cells {{{path}{register}_reg*}}]");
        let (from, to) = (cells("cdc_launch"), cells("cdc_first"));
        let limit = format!("-from {from} -to {to} {MAX_DELAY_NS}\n");
        *text += &format!("set_max_delay -datapath_only {limit}");
        if module.ports().any(|port| port.width > 1) {
            *text += &format!("set_bus_skew {limit}");
        }
    }
    if has("cdc_caught") {
        *text += &format!("set_false_path -to [get_pins {{{path}cdc_caught_reg*/PRE}}]\n");
    }
    for child in &module.children {
        constrain(child, &path, text);
    }
}
