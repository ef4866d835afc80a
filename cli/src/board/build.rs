//! `viaduct board build`: writes the project and has Vivado run its `build.tcl`.

use std::fs;
use std::num::NonZeroU8;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use viaduct_boards::Board;
use viaduct_boards::image::Image;

use super::tool::Vivado;
use super::{project, tell};

#[derive(clap::Args)]
pub struct Options {
    /// The board; `viaduct board list` names them
    #[arg(value_parser = super::named)]
    board: Board,
    /// The directory for the project, its reports and its image [default: viaduct-BOARD]
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// The Vivado program, if it is neither on PATH nor under XILINX_VIVADO
    #[arg(long, value_name = "FILE")]
    vivado: Option<PathBuf>,
    /// Try a release of Vivado other than the one that the scripts are written for
    #[arg(long)]
    any_release: bool,
    /// How many runs Vivado may have going at once
    #[arg(short, long, value_name = "N", default_value = "2")]
    jobs: NonZeroU8,
}

pub fn run(options: &Options) -> Result<()> {
    let board = &options.board;
    let vivado = Vivado::find(options.vivado.as_deref(), &["vivado"]).map_err(|error| {
        anyhow!("{error}. `viaduct board project` writes the project for another machine")
    })?;
    let stem = board.stem();
    let directory = options.output.clone().unwrap_or(PathBuf::from(&stem));
    let _lock = project::write(board, &directory)?;

    // The script does this too, but Vivado may fail before it gets that far.
    let image = directory.join(format!("{stem}.bit"));
    if image.exists() {
        fs::rename(&image, image.with_extension("bit.old"))
            .with_context(|| format!("cannot move the earlier image {image:?} aside"))?;
    }

    let mut command = vivado.command(&directory, "build.tcl");
    command.args(["-log", &format!("{stem}.log"), "-tclargs"]);
    command.arg(format!("jobs={}", options.jobs));
    command.args(options.any_release.then_some("any-release"));
    Vivado::run(command)?;

    let bytes = fs::read(&image).with_context(|| format!("Vivado left no image at {image:?}"))?;
    let parsed = Image::parse(&bytes).and_then(|parsed| parsed.check_fits(board));
    parsed.map_err(|refusal| anyhow!("Vivado's image {image:?} {refusal}"))?;
    tell(format_args!("timing is met, and the image is {image:?}"));
    Ok(())
}
