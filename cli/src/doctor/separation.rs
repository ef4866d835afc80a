//! Whether the IOMMU keeps a card's functions apart, so that each can have a tenant of its own.

use viaduct_abi::adapters::functions;
use viaduct_driver::vfio::{Host, PciAddress};

use super::chart::{Chart, Fault, Finding};

const CHECK: &str = "separation";
/// With this option, a patched kernel makes groups as if the hardware had ACS.
const OVERRIDE: &str = "pcie_acs_override";

/// Says nothing if the machine sees no other function of the card, as a guest does. Function 0
/// works without separation, so only an adapter fails for want of it.
pub fn check(host: &Host, kernel_options: &str, card: PciAddress, chart: &mut Chart) {
    let mut all = host.cards();
    all.retain(|function| function.shares_slot(card));
    if all.len() < 2 {
        return;
    }
    match judge(host, kernel_options, &all) {
        Err(fault) if card.function() == functions::MANAGEMENT => chart.note(CHECK, &fault),
        finding => _ = chart.record(CHECK, finding),
    }
}

fn judge(host: &Host, kernel_options: &str, all: &[PciAddress]) -> Finding {
    let groups = all.iter().map(|function| host.check_iommu(*function));
    let groups = groups.collect::<Result<Vec<_>, _>>()?;
    let has_company = |group: &u32| groups.iter().filter(|other| *other == group).count() > 1;
    let mixed = all.iter().zip(&groups).filter(|it| has_company(it.1));
    let mixed = Vec::from_iter(mixed.map(|(function, _)| function.to_string()));
    if !mixed.is_empty() {
        return Err(Fault::new(
            format!(
                "the IOMMU does not separate {}: functions in one group cannot have an agent or a \
                 guest each",
                mixed.join(", ")
            ),
            "turn on ACS in the firmware's settings, use a slot on the processor's own lanes, and \
             check with `lspci -vv` that the card and each bridge above it show ACSCtl",
        ));
    }
    let mut options = kernel_options.split_whitespace();
    if options.any(|option| option.replace('-', "_").starts_with(OVERRIDE)) {
        return Err(Fault::new(
            format!("its functions have groups of their own, but {OVERRIDE} may only pretend that"),
            format!("boot without {OVERRIDE}, and check again"),
        ));
    }
    let count = all.len();
    Ok(format!("each of its {count} functions has its own group"))
}
