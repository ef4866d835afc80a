//! `viaduct board flash`: checks all that can be checked, and only then touches the card.

use std::fs::File;
use std::io::Read;
use std::path::PathBuf;

use anyhow::{Result, anyhow, bail, ensure};
use viaduct_boards::Board;
use viaduct_boards::image::Image;
use viaduct_driver::vfio::PciAddress;

use super::backup::Backup;
use super::bus::Slot;
use super::programmer::{self, Action, Programmer};
use super::tell;

/// More than any FPGA's image, so that a wrong file of any size is refused quickly.
const MOST_BYTES: u64 = 1 << 28;

#[derive(clap::Args)]
pub struct Options {
    /// The board; `viaduct board list` names them
    #[arg(value_parser = super::named)]
    board: Board,
    /// The .bit file that `viaduct board build` wrote
    image: PathBuf,
    /// Also write the image to the card's flash, once it has been loaded and has enumerated
    #[arg(long)]
    write_flash: bool,
    /// Save the flash in this new file first; required if the image replaces the factory's
    #[arg(long, value_name = "FILE", requires = "write_flash")]
    backup: Option<PathBuf>,
    /// Check the image and print the steps, but start no program and change nothing
    #[arg(long)]
    dry_run: bool,
    /// The card's PCI address, or `none` if it is not on this machine's bus [default: look for it]
    #[arg(long, value_name = "ADDRESS", value_parser = place)]
    pci: Option<Place>,
    /// Confirm that the JTAG probe works at 1.8 V, on a board whose header takes no more
    #[arg(long)]
    probe_is_1v8: bool,
    /// Accept an image that has not passed the checks of `viaduct board build`; it may harm the card
    #[arg(long)]
    unchecked_image: bool,
    #[command(flatten)]
    programmer: programmer::Options,
    /// Where sysfs is mounted
    #[arg(long, value_name = "DIR", default_value = "/sys", hide = true)]
    sysfs: PathBuf,
}

#[derive(Clone)]
enum Place {
    At(String),
    Nowhere,
}

fn place(text: &str) -> Result<Place> {
    if text.eq_ignore_ascii_case("none") {
        return Ok(Place::Nowhere);
    }
    let address = text.parse::<PciAddress>().map_err(anyhow::Error::msg)?;
    Ok(Place::At(address.to_string()))
}

pub fn run(options: &Options) -> Result<()> {
    let bytes = options.read_image()?;
    let steps = options.steps()?;
    let probe = options.check_probe();
    let backup = options.backup();
    let programmer = Programmer::find(&options.programmer, &options.board, &bytes);
    let slot = options.slot();
    if options.dry_run {
        for (number, step) in (1..).zip(steps) {
            tell(format_args!("{number}. {step}"));
        }
        if let Ok(Some(slot)) = &slot {
            tell(format_args!("the card is {slot}"));
        }
        let obstacles = [probe.err(), backup.err(), programmer.err(), slot.err()];
        for obstacle in obstacles.into_iter().flatten() {
            tell(format_args!("a real run would not start: {obstacle:#}"));
        }
        tell("this was a dry run, and nothing was done");
        return Ok(());
    }
    probe?;
    let (backup, programmer, slot) = (backup?, programmer?, slot?);
    if options.write_flash {
        programmer.check_knows_flash()?;
    }
    programmer.run(Action::Detect)?;

    let load = || programmer.run(Action::Load);
    let Some(slot) = slot else {
        load()?;
        tell("loaded until power-off; reboot the card's host, without switching it off");
        return Ok(());
    };
    // Loading and finding the image in the same run leaves no doubt about which one enumerated.
    let enumerated = off_the_bus(&slot, load)?;
    match (options.write_flash, enumerated) {
        (false, true) => tell(format_args!(
            "loaded until power-off, and the card is back at {slot}"
        )),
        (false, false) => tell(
            "loaded until power-off, but the host has not found the card; reboot it, without \
             switching it off",
        ),
        (true, false) => bail!(
            "the image is loaded but has not enumerated at {slot}, so the flash was not written; \
             reboot without switching off, check that `viaduct doctor` finds the card, and try again"
        ),
        (true, true) => {
            off_the_bus(&slot, || write_flash(&programmer, backup, &options.board))?;
            tell("the flash is written; switch the host off and on to start from it");
        }
    }
    Ok(())
}

/// Does `work` with the card removed, and rescans even if that fails. Says whether Viaduct is back.
fn off_the_bus(slot: &Slot, work: impl FnOnce() -> Result<()>) -> Result<bool> {
    // An agent that waits for the card may have taken it since the last rescan.
    slot.check_removable()?;
    // Once it is off the bus, nothing else on the host can tell its address.
    tell(format_args!(
        "taking the card off the bus; if this run is cut short, repeat it with --pci {slot}"
    ));
    let done = slot.remove().and_then(|()| work());
    let found = slot.rescan();
    done.and(found)
}

fn write_flash(programmer: &Programmer, backup: Option<Backup>, board: &Board) -> Result<()> {
    if let Some(backup) = backup {
        backup.make(board.flash.bytes, || programmer.read_flash())?;
    }
    programmer.run(Action::Write).map_err(|error| {
        anyhow!(
            "{error:#}. The flash may be half written, but JTAG still works: run this again, with \
             the card's address in --pci, and keep the first backup"
        )
    })
}

impl Options {
    /// The image's bytes, if they may go into this board.
    fn read_image(&self) -> Result<Vec<u8>> {
        let (path, board) = (&self.image, &self.board);
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MOST_BYTES).read_to_end(&mut bytes))
            .map_err(|error| anyhow!("cannot read the image {path:?}: {error}"))?;
        let image = Image::parse(&bytes).and_then(|image| image.check_fits(board).map(|()| image));
        let image = image.map_err(|refusal| anyhow!("{path:?} {refusal}"))?;

        if !image.is_checked_for(board) && !self.unchecked_image {
            let low = board
                .low_pins
                .iter()
                .map(|pin| format!("holds pin {pin} low, "));
            bail!(
                "{path:?} is not from `viaduct board build {}`, so nothing shows that it {}shuts \
                 down when hot and avoids pins {}; build it that way, or give --unchecked-image at \
                 the risk of the card",
                board.name,
                low.collect::<String>(),
                board.forbidden_pins.join(", "),
            );
        }
        let room = board.flash.bytes - board.flash.address;
        ensure!(
            !self.write_flash || image.bytes <= room,
            "{path:?} takes {} bytes, and the flash has room for {room}; build it compressed",
            image.bytes
        );
        tell(format_args!(
            "the image is for {}, and was built on {}",
            image.part, image.built
        ));
        Ok(bytes)
    }

    fn check_probe(&self) -> Result<()> {
        ensure!(
            !self.board.jtag.bare_1v8 || self.probe_is_1v8,
            "the JTAG pins of the {} take 1.8 V, and a 3.3 V probe can destroy its FPGA; use a \
             probe that follows VREF, and confirm that with --probe-is-1v8",
            self.board.title
        );
        Ok(())
    }

    fn backup(&self) -> Result<Option<Backup>> {
        ensure!(
            !self.write_flash || !self.board.flash.loses_factory_image() || self.backup.is_some(),
            "writing the flash of the {} erases its factory image; give --backup FILE to save it",
            self.board.title
        );
        self.backup.as_deref().map(Backup::reserve).transpose()
    }

    fn slot(&self) -> Result<Option<Slot>> {
        let address = match &self.pci {
            Some(Place::Nowhere) if self.write_flash => bail!(
                "the flash is written only with an image that is seen to enumerate; run this on the \
                 card's host, without --pci none"
            ),
            Some(Place::Nowhere) => return Ok(None),
            Some(Place::At(address)) => Some(address.as_str()),
            None => None,
        };
        let slot = Slot::find(&self.sysfs, &self.board, address)?;
        slot.check_removable().map(|()| Some(slot))
    }

    /// What [`run`] does, in words.
    fn steps(&self) -> Result<Vec<String>> {
        let (program, flash) = (self.programmer.name(&self.board)?, self.board.flash);
        let idcode = self.board.part.idcode;
        let off_the_bus = |work: Vec<String>| match self.pci {
            Some(Place::Nowhere) => work,
            _ => {
                let remove = "unbind the card and remove it from the PCI bus".to_owned();
                [vec![remove], work, vec!["rescan the PCI bus".to_owned()]].concat()
            }
        };
        let mut steps = vec![format!(
            "have {program} look for the IDCODE {idcode:#010x} over JTAG"
        )];
        steps.extend(off_the_bus(vec![
            "load the image over JTAG, until power-off".to_owned(),
        ]));
        if self.write_flash {
            steps.push("stop unless the card has enumerated as Viaduct".to_owned());
            let save = |path| format!("read the flash twice, and save it in {path:?}");
            let write = format!(
                "write the image to flash at {:#010x}, and verify it",
                flash.address
            );
            steps.extend(off_the_bus(
                self.backup.iter().map(save).chain([write]).collect(),
            ));
        }
        Ok(steps)
    }
}
