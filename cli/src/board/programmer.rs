//! The programs that drive a JTAG probe. They work in a scratch folder, on a copy of the image, so
//! they get the very bytes that were checked and never a path of the user's.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, anyhow, bail};
use tempfile::TempDir;
use viaduct_boards::Board;
use viaduct_boards::image::IDCODE_MASK;

use super::tell;
use super::tool::{self, Vivado};

const LOADER: &str = "openFPGALoader";
/// The names that `flash.tcl` uses too.
const IMAGE: &str = "image.bit";
const BACKUP: &str = "backup.bin";

#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    /// Use openFPGALoader and not Vivado, with this kind of probe, such as digilent_hs2
    #[arg(long, value_name = "NAME", conflicts_with = "vivado")]
    cable: Option<String>,
    /// The Vivado program, if it is neither on PATH nor under XILINX_VIVADO
    #[arg(long, value_name = "FILE")]
    vivado: Option<PathBuf>,
    /// The serial number of the JTAG probe, if several are plugged in
    #[arg(long, value_name = "SERIAL")]
    probe: Option<String>,
}

#[derive(Clone, Copy)]
pub enum Action {
    /// Fails unless the probe reaches the board's FPGA. It disturbs nothing.
    Detect,
    Load,
    /// Copies the whole flash to the scratch folder.
    Read,
    Write,
}

enum Program {
    Vivado(Vivado),
    Loader {
        path: PathBuf,
        cable: String,
        board: &'static str,
    },
}

pub struct Programmer {
    program: Program,
    board: Board,
    probe: Option<String>,
    scratch: TempDir,
}

impl Options {
    /// The name of the program that these options choose, if it can serve the board.
    pub fn name(&self, board: &Board) -> Result<&'static str> {
        Ok(self.loader(board)?.map_or("Vivado", |_| LOADER))
    }

    /// The cable and the board as openFPGALoader knows them, if it is to be used.
    fn loader(&self, board: &Board) -> Result<Option<(String, &'static str)>> {
        match (&self.cable, board.jtag.open_fpga_loader) {
            (None, _) => Ok(None),
            (Some(cable), Some(name)) => Ok(Some((cable.clone(), name))),
            (Some(_), None) => bail!(
                "{LOADER} does not know the FPGA of the {}; leave out --cable, to use Vivado",
                board.title
            ),
        }
    }
}

impl Programmer {
    /// Finds the program, without starting it.
    pub fn find(options: &Options, board: &Board, image: &[u8]) -> Result<Self> {
        let program = match options.loader(board)? {
            Some((cable, board)) => {
                let mend = "install it, or leave out --cable to use Vivado";
                let path = tool::on_path(LOADER);
                let path = path.ok_or_else(|| anyhow!("{LOADER} is not on PATH; {mend}"))?;
                Program::Loader { path, cable, board }
            }
            None => {
                let found = Vivado::find(options.vivado.as_deref(), &["vivado", "vivado_lab"]);
                Program::Vivado(found.map_err(|error| match board.jtag.open_fpga_loader {
                    Some(_) => anyhow!("{error}; or give --cable NAME to use {LOADER}"),
                    None => error,
                })?)
            }
        };
        let prepare = || {
            let scratch = tempfile::tempdir()?;
            for (name, text) in board.flash_scripts() {
                fs::write(scratch.path().join(name), text)?;
            }
            fs::write(scratch.path().join(IMAGE), image).map(|()| scratch)
        };
        let scratch = prepare().context("cannot write a scratch folder; set TMPDIR")?;
        let probe = options.probe.clone();
        Ok(Self {
            program,
            board: *board,
            probe,
            scratch,
        })
    }

    /// Fails if the program could load the FPGA but not reach its flash.
    pub fn check_knows_flash(&self) -> Result<()> {
        let Program::Loader { path, board, .. } = &self.program else {
            return Ok(());
        };
        let boards = self.loader(path, &["--list-boards".to_owned()], false)?;
        match boards.split_whitespace().any(|word| word == *board) {
            true => Ok(()),
            false => bail!(
                "this {LOADER} does not know the board {board}, and so cannot reach its flash; \
                 install one that is newer than 1.1.1, or leave out --cable to use Vivado"
            ),
        }
    }

    /// All that the programmer reads from the flash.
    pub fn read_flash(&self) -> Result<Vec<u8>> {
        self.run(Action::Read)?;
        let dump = self.scratch.path().join(BACKUP);
        let content = fs::read(&dump).and_then(|content| fs::remove_file(&dump).map(|()| content));
        content.context("the programmer left no copy of the flash, so the flash was not written")
    }

    pub fn run(&self, action: Action) -> Result<()> {
        let (path, cable, board) = match &self.program {
            Program::Vivado(vivado) => return self.vivado(vivado, action),
            Program::Loader { path, cable, board } => (path, cable, board),
        };
        let flash = self.board.flash;
        let words = match action {
            Action::Detect => "--detect".to_owned(),
            Action::Load => format!("--write-sram {IMAGE}"),
            Action::Read => {
                format!(
                    "--board={board} --dump-flash --file-size={} {BACKUP}",
                    flash.bytes
                )
            }
            Action::Write => {
                format!(
                    "--board={board} --write-flash --verify --offset={} {IMAGE}",
                    flash.address
                )
            }
        };
        let mut arguments = vec![format!("--cable={cable}")];
        arguments.push(format!("--freq={}", self.board.jtag.hertz));
        arguments.extend(
            self.probe
                .iter()
                .map(|serial| format!("--ftdi-serial={serial}")),
        );
        arguments.extend(words.split(' ').map(str::to_owned));
        let output = self.loader(path, &arguments, true)?;
        match action {
            Action::Detect => self.check_chain(&output),
            _ => Ok(()),
        }
    }

    fn vivado(&self, vivado: &Vivado, action: Action) -> Result<()> {
        let step = match action {
            Action::Detect => "detect",
            Action::Load => "load",
            Action::Read => "read",
            Action::Write => "write",
        };
        let mut command = vivado.command(self.scratch.path(), "flash.tcl");
        command.args(["-nolog", "-tclargs", step]);
        command.env("VIADUCT_PROBE", self.probe.as_deref().unwrap_or_default());
        Vivado::run(command)
    }

    /// Runs openFPGALoader, and returns what it printed.
    fn loader(&self, path: &Path, arguments: &[String], shown: bool) -> Result<String> {
        let mut command = Command::new(path);
        command.current_dir(&self.scratch).args(arguments);
        let mut output = String::new();
        let status = tool::watch(command, |line| {
            if shown {
                tell(line);
            }
            output.extend([line, "\n"]);
        })?;
        if !status.success() {
            let last = output
                .trim_end()
                .lines()
                .last()
                .unwrap_or("it gave no reason");
            bail!("{LOADER} failed: {last}; check the probe, its wiring and --cable");
        }
        Ok(output)
    }

    /// openFPGALoader would send an image to any FPGA, so its list of IDCODEs is read first.
    fn check_chain(&self, output: &str) -> Result<()> {
        let found = output
            .lines()
            .filter_map(|line| line.trim().strip_prefix("idcode"));
        let found: Vec<_> = found.map(str::trim).collect();
        let is_ours = |text: &&str| {
            let idcode = u32::from_str_radix(text.trim_start_matches("0x"), 16);
            idcode.is_ok_and(|idcode| idcode & IDCODE_MASK == self.board.part.idcode)
        };
        if found.is_empty() {
            bail!("nothing answers on the JTAG probe; check its wiring and the card's power");
        } else if !found.iter().any(is_ours) {
            bail!(
                "the JTAG probe reaches {}, and not the FPGA of the {}; check which card it is \
                 plugged into",
                found.join(", "),
                self.board.title
            );
        }
        Ok(())
    }
}
