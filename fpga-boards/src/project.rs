//! The text of a board's Vivado project, and of the scripts that program it.
//!
//! Only `settings.tcl` is generated, and only from constants: no path and no text of the user's
//! ever becomes Tcl.

use std::fmt::Display;

use viaduct_abi::adapters::functions;
use viaduct_abi::registers::{bar, identity};

use crate::{Board, CardTop};

/// The Vivado release that the scripts are written for.
pub const VIVADO_RELEASE: &str = "2025.2";

/// What a script prints before the reason why it stops.
pub const FAILURE: &str = "viaduct: ";
/// The last line that a script prints if all went well.
pub const SUCCESS: &str = "viaduct finished";

/// A file's relative path, and its text.
pub type File = (&'static str, String);

const COMMON: &str = include_str!("../project/common.tcl");

impl Board {
    /// What the names of a build's image, log and work folder begin with.
    pub fn stem(&self) -> String {
        format!("viaduct-{}", self.name)
    }

    /// All that Vivado needs to build this board's image.
    pub fn project(&self) -> Vec<File> {
        let design = self.design();
        let copied = [
            ("build.tcl", include_str!("../project/build.tcl")),
            ("project.tcl", include_str!("../project/project.tcl")),
            ("scripts/checks.tcl", include_str!("../project/checks.tcl")),
            ("scripts/common.tcl", COMMON),
            (
                "scripts/configure.tcl",
                include_str!("../project/configure.tcl"),
            ),
            ("scripts/ip.tcl", self.sources.ip_tcl),
            ("constraints/board.xdc", self.sources.board_xdc),
            ("constraints/timing.xdc", self.sources.timing_xdc),
            ("rtl/top.sv", self.sources.top_sv),
            ("rtl/pcie.sv", include_str!("../project/pcie.sv")),
        ];
        let generated = [
            ("scripts/settings.tcl", self.settings()),
            ("constraints/viaduct.xdc", design.constraints()),
            ("rtl/viaduct.v", design.verilog),
        ];
        let copied = copied.map(|(path, text)| (path, text.to_owned()));
        copied.into_iter().chain(generated).collect()
    }

    /// `flash.tcl` and what it reads.
    pub fn flash_scripts(&self) -> [File; 3] {
        [
            ("flash.tcl", include_str!("../project/flash.tcl").to_owned()),
            ("common.tcl", COMMON.to_owned()),
            ("settings.tcl", self.settings()),
        ]
    }

    fn settings(&self) -> String {
        let mut settings = Dictionary::default();
        settings.add("release", VIVADO_RELEASE);
        settings.add("title", self.title);
        settings.add("stem", self.stem());
        settings.add("mark", format!("0x{:08X}", self.mark()));
        settings.add("part", self.part.name);
        settings.add("idcode", format!("0x{:08X}", self.part.idcode));
        settings.add("low_pins", self.low_pins.join(" "));
        settings.add("forbidden_pins", self.forbidden_pins.join(" "));
        settings.add("jtag_hertz", self.jtag.hertz);
        settings.add("flash_part", self.flash.part);
        settings.add("flash_megabytes", self.flash.bytes >> 20);
        settings.add("flash_address", format!("0x{:08X}", self.flash.address));
        settings.add("pcie", pcie(self.card_top).text());
        let version = env!("CARGO_PKG_VERSION");
        let heading = format!(
            "# Written by Viaduct {version} for the board {}.",
            self.name
        );
        format!("{heading}\n\nset settings {{{}}}\n", settings.text())
    }
}

/// The PCIe block's properties, from what the card top and the driver expect of it.
fn pcie(card_top: CardTop) -> Dictionary {
    let mut block = Dictionary::default();
    block.add("mode_selection", "Advanced");
    block.add("PL_LINK_CAP_MAX_LINK_SPEED", "8.0_GT/s");
    block.add(
        "PL_LINK_CAP_MAX_LINK_WIDTH",
        format!("X{}", card_top.pcie_lanes()),
    );
    block.add("axisten_freq", 1000 / identity::CYCLE_NS);
    block.add("axisten_if_width", format!("{}_bit", card_top.pcie_bits()));
    match card_top {
        CardTop::X16Cmac => {
            block.add("AXISTEN_IF_EXT_512_CQ_STRADDLE", false);
            block.add("AXISTEN_IF_EXT_512_RQ_STRADDLE", false);
            block.add("AXISTEN_IF_EXT_512_RC_4TLP_STRADDLE", true);
        }
        CardTop::X8Xgmii => block.add("AXISTEN_IF_RC_STRADDLE", true),
    }
    block.add("axisten_if_enable_client_tag", true);
    block.add("extended_tag_field", true);
    block.add("pf0_dev_cap_max_payload", "1024_bytes");
    block.add("PF0_DEV_CAP_FUNCTION_LEVEL_RESET_CAPABLE", true);
    block.add("MSI_X_OPTIONS", "MSI-X_External");

    // The properties above hold for all functions, though some are named for the first.
    block.add("TL_PF_ENABLE_REG", functions::PHYSICAL);
    block.add("copy_pf0", false);
    // Without Access Control Services, Linux puts all the functions in one IOMMU group.
    block.add("acs_ext_cap_enable", true);
    for function in 0..functions::PHYSICAL {
        add_function(&mut block, function);
    }
    block
}

/// One physical function's properties. All look alike to a host.
fn add_function(block: &mut Dictionary, function: u8) {
    // The prefix is in upper case or in lower, as the first letter of the rest is.
    let mut add = |name: &str, value: &dyn Display| {
        let key = match (name, function) {
            ("vendor_id", 0) => name.to_owned(),
            _ if name.starts_with(char::is_uppercase) => format!("PF{function}_{name}"),
            _ => format!("pf{function}_{name}"),
        };
        block.add(&key, value);
    };
    for name in ["vendor_id", "SUBSYSTEM_VENDOR_ID"] {
        add(name, &format!("{:04X}", identity::PCI_VENDOR));
    }
    for name in ["DEVICE_ID", "SUBSYSTEM_ID"] {
        add(name, &format!("{:04X}", identity::PCI_DEVICE));
    }
    // Vivado may derive the class code from its three bytes, and ignore it as a whole.
    let [_, base, sub, interface] = identity::PCI_CLASS.to_be_bytes();
    add("Use_Class_Code_Lookup_Assistant", &false);
    add("class_code_base", &format!("{base:02X}"));
    add("class_code_sub", &format!("{sub:02X}"));
    add("class_code_interface", &format!("{interface:02X}"));
    add("CLASS_CODE", &format!("{:06X}", identity::PCI_CLASS));

    add("bar0_64bit", &true);
    add("bar0_prefetchable", &false);
    let (scale, size) = match bar::BYTES >> 20 {
        0 => ("Kilobytes", bar::BYTES >> 10),
        megabytes => ("Megabytes", megabytes),
    };
    add("bar0_scale", &scale);
    add("bar0_size", &size);

    add("INTERRUPT_PIN", &"NONE");
    add("msi_enabled", &false);
    add("msix_enabled", &true);
    add("MSIX_CAP_TABLE_SIZE", &format!("{:03X}", bar::PAGES - 1));
    add("MSIX_CAP_TABLE_BIR", &"BAR_1:0");
    add("MSIX_CAP_TABLE_OFFSET", &format!("{:08X}", bar::MSIX_TABLE));
    add("MSIX_CAP_PBA_BIR", &"BAR_1:0");
    add("MSIX_CAP_PBA_OFFSET", &format!("{:08X}", bar::MSIX_PENDING));
}

/// A Tcl dictionary, with a line for each entry. Braces keep a value as it is.
#[derive(Default)]
struct Dictionary(String);

impl Dictionary {
    fn add(&mut self, key: &str, value: impl Display) {
        self.0 += &format!("\n{key} {{{value}}}");
    }

    fn text(&self) -> String {
        self.0.replace('\n', "\n    ") + "\n"
    }
}
