//! What the benches are told of a design and of `abi`, so that they copy no number.

use rust_hdl_core::prelude::AtomKind;
use serde_json::{Map, Value, json};
use viaduct_abi::CONSTANT_GROUPS;
use viaduct_hw::emit::Design;

/// A record's name, and the name and width of each of its fields.
macro_rules! layout {
    (little_endian $name:ident { $($field:ident: $ty:ident = $bits:literal,)* }) => {
        (stringify!($name).to_owned(), json!([$((stringify!($field), $bits)),*]))
    };
}

/// The JSON that `formats.py` reads.
pub fn of(name: &str, design: &Design) -> String {
    let constants = CONSTANT_GROUPS.iter().map(|group| {
        let members = Value::from_iter(group.members.iter().copied());
        (group.name.to_owned(), members)
    });
    let records = [
        viaduct_abi::bus_status_layout!(layout),
        viaduct_abi::command_layout!(layout),
        viaduct_abi::completion_entry_layout!(layout),
        viaduct_abi::cq_setup_layout!(layout),
        viaduct_abi::data_segment_layout!(layout),
        viaduct_abi::function_status_layout!(layout),
        viaduct_abi::membership_layout!(layout),
        viaduct_abi::pool_setup_layout!(layout),
        viaduct_abi::port_control_layout!(layout),
        viaduct_abi::port_status_layout!(layout),
        viaduct_abi::region_layout!(layout),
        viaduct_abi::ring_layout!(layout),
        viaduct_abi::share_layout!(layout),
        viaduct_abi::vi_setup_layout!(layout),
        viaduct_abi::window_layout!(layout),
        viaduct_abi::work_entry_layout!(layout),
    ];
    let outputs = design.top.ports();
    let outputs = outputs.filter(|port| port.kind != AtomKind::InputParameter);
    let facts = json!({
        "design": name,
        "outputs": Vec::from_iter(outputs.map(|port| port.name.replace('$', "_"))),
        "constants": Map::from_iter(constants),
        "records": Map::from_iter(records),
    });
    facts.to_string()
}
