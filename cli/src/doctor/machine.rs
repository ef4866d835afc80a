//! The checks that only read the machine's files.

use std::fs;
use std::path::PathBuf;

use viaduct_abi::registers::identity::{PCI_DEVICE, PCI_VENDOR};
use viaduct_driver::vfio::{AGENT_LOCKED_BYTES, Host, PciAddress, Problem};

use super::chart::{Chart, Fault, Finding};
use super::separation;

const UNSAFE_INTERRUPTS: &str = "sys/module/vfio_iommu_type1/parameters/allow_unsafe_interrupts";

pub struct Machine {
    root: PathBuf,
    host: Host,
}

pub fn no_card() -> Fault {
    Fault::new(
        format!("no PCI device has Viaduct's ID, {PCI_VENDOR:04x}:{PCI_DEVICE:04x}"),
        "load a bitstream with `viaduct board flash`, then restart the machine without turning \
         it off",
    )
}

impl Machine {
    /// The machine whose `sys`, `dev` and `proc` lie in `root`.
    pub fn at(root: impl Into<PathBuf>) -> Self {
        let root = root.into();
        let host = Host::at(&root);
        Self { root, host }
    }

    /// The first function of each.
    pub fn cards(&self) -> Vec<PciAddress> {
        let mut cards = self.host.cards();
        cards.dedup_by(|later, first| later.shares_slot(*first));
        cards
    }

    /// Makes each check that the failures before it leave a meaning to. Says whether all passed.
    ///
    /// An agent lends its clients the card, so with one running they need not open it themselves.
    pub fn check(&self, card: PciAddress, has_agent: bool, chart: &mut Chart) -> bool {
        let host = &self.host;
        let fact = |text: &str, outcome: Result<(), Problem>| Ok(outcome.map(|()| text.into())?);
        if !chart.record("device", fact("a Viaduct card", host.check_identity(card))) {
            return false;
        }
        let group = host.check_iommu(card).map(|it| format!("group {it}"));
        let has_iommu = chart.record("IOMMU", group.map_err(Fault::from));
        let mut all = has_iommu;
        if has_iommu {
            all &= chart.record("interrupt remapping", self.interrupt_remapping());
            all &= chart.record("group", fact(&self.company(card), host.check_group(card)));
            // A card whose functions are not kept apart still works.
            separation::check(host, &self.text_of("proc/cmdline"), card, chart);
        }
        let is_bound = chart.record("binding", fact("vfio-pci", host.check_binding(card)));
        all &= is_bound;
        if has_iommu && is_bound && !has_agent {
            let finding = fact("this user may open the card", host.check_permission(card));
            all &= chart.record("permissions", finding);
        }
        let limit = host.locked_memory().map_or("no limit".into(), |bytes| {
            let raise = "for more, raise `memlock` in /etc/security/limits.conf";
            format!(
                "{} KiB, which bounds registered memory; {raise}",
                bytes >> 10
            )
        });
        let finding = fact(&limit, host.check_locked_memory(AGENT_LOCKED_BYTES));
        chart.record("locked memory", finding) && all
    }

    /// On x86, Linux puts `IR-` before the name of each interrupt controller that is remapped.
    /// Elsewhere only an attempt to open the card tells.
    fn interrupt_remapping(&self) -> Finding {
        let interrupts = self.text_of("proc/interrupts");
        let has = |prefix| (interrupts.split_whitespace()).any(|word| word.starts_with(prefix));
        if has("IR-") {
            Ok("on".into())
        } else if !has("IO-APIC") {
            Ok("not shown by this machine".into())
        } else if self.text_of(UNSAFE_INTERRUPTS).trim() == "Y" {
            Ok("off, which allow_unsafe_interrupts allows".into())
        } else {
            Err(Problem::NoInterruptRemapping.into())
        }
    }

    fn text_of(&self, path: &str) -> String {
        fs::read_to_string(self.root.join(path)).unwrap_or_default()
    }

    /// Says what else is in the card's IOMMU group.
    fn company(&self, card: PciAddress) -> String {
        let members = fs::read_dir(self.host.folder(card).join("iommu_group/devices"));
        let members = members.into_iter().flatten().flatten();
        let names = members.map(|member| member.file_name().to_string_lossy().into_owned());
        let mut others: Vec<_> = names.filter(|name| *name != card.to_string()).collect();
        others.sort();
        match others.is_empty() {
            true => "the card is alone in it".into(),
            false => format!("shared with {}, to no harm", others.join(", ")),
        }
    }
}
