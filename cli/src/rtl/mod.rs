//! `viaduct rtl`: the card as Verilog.

mod prefix;

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use viaduct_boards::{Board, Sizes, TOP_MODULE, U50};
use viaduct_hw::emit::{Design, elaborate};
use viaduct_hw::shell::Core;

/// The agent keeps a few entries of each table.
const FEWEST: usize = 8;
/// The timers' queue has a place for each VI, and holds no more.
const MOST_VIS: usize = 1 << 15;
/// A memory handle has 16 bits for its region.
const MOST_REGIONS: usize = 1 << 16;
/// A queue's number has 16 bits, and all ones means none.
const MOST_CQS: usize = 1 << 15;

#[derive(clap::Args)]
pub struct Options {
    /// The directory for the Verilog, its constraints and a file list; it is made if need be
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// The board whose ports and table sizes the design gets
    #[arg(long, default_value = U50.name, value_parser = crate::board::named)]
    board: Board,
    /// Write only the core, with 512-bit streams on one clock, for a design that has its own MAC
    #[arg(long)]
    core: bool,
    /// The number of VIs: from 8 to 32768
    #[arg(long, value_name = "N", value_parser = vi_count, allow_negative_numbers = true)]
    vis: Option<usize>,
    /// The number of memory regions: a power of two from 8 to 65536
    #[arg(long, value_name = "N", value_parser = size::<MOST_REGIONS>)]
    #[arg(allow_negative_numbers = true)]
    regions: Option<usize>,
    /// The number of completion queues: a power of two from 8 to 32768
    #[arg(long, value_name = "N", value_parser = size::<MOST_CQS>, allow_negative_numbers = true)]
    cqs: Option<usize>,
    /// The name of the top module and of the files, with which every other module's name starts
    #[arg(long, value_name = "NAME", default_value = TOP_MODULE, value_parser = prefix::parse)]
    prefix: String,
}

impl Options {
    fn sizes(&self) -> Sizes {
        Sizes {
            vis: self.vis.unwrap_or(self.board.sizes.vis),
            regions: self.regions.unwrap_or(self.board.sizes.regions),
            cqs: self.cqs.unwrap_or(self.board.sizes.cqs),
            ..self.board.sizes
        }
    }

    fn design(&self) -> Design {
        let (board, sizes) = (self.board, self.sizes());
        match self.core {
            true => elaborate(&self.prefix, || Core::new(sizes, board.pcie_lanes())),
            false => Board { sizes, ..board }.design_named(&self.prefix),
        }
    }

    /// The licence, and the command that makes the same files. Each line starts with `comment`.
    fn header(&self, comment: &str) -> String {
        let Sizes {
            vis, regions, cqs, ..
        } = self.sizes();
        format!(
            "{comment} SPDX-License-Identifier: {}\n\
             {comment} Viaduct {}, whose manual describes the ports. Tie `skipped` to zero. Made by:\n\
             {comment}   viaduct rtl --board {}{} --vis {vis} --regions {regions} --cqs {cqs} --prefix {}\n",
            env!("CARGO_PKG_LICENSE"),
            env!("CARGO_PKG_VERSION"),
            self.board.name,
            if self.core { " --core" } else { "" },
            self.prefix,
        )
    }
}

pub fn run(options: &Options) -> Result<()> {
    let refusal =
        |path: &Path, error| anyhow!("cannot write {path:?}: {error}; give -o another directory");
    let (directory, name) = (&options.output, &options.prefix);
    fs::create_dir_all(directory).map_err(|error| refusal(directory, error))?;
    let files = ["v", "xdc", "f"].map(|extension| directory.join(format!("{name}.{extension}")));
    let list = format!("{name}.v\n");
    for path in &files {
        ensure!(
            may_replace(path, &list).map_err(|error| refusal(path, error))?,
            "{path:?} is not from `viaduct rtl`; move it away, or give another -o or --prefix"
        );
    }
    let design = options.design();
    let texts = [
        options.header("//") + &design.verilog,
        options.header("#") + &design.constraints(),
        list,
    ];
    let mut paths = String::new();
    for (path, text) in files.iter().zip(texts) {
        fs::write(path, text).map_err(|error| refusal(path, error))?;
        paths += &format!("{}\n", path.display());
    }
    Ok(io::stdout().write_all(paths.as_bytes())?)
}

/// Whether a file is absent or empty, or has this command's header, or is the file list `list`.
fn may_replace(path: &Path, list: &str) -> io::Result<bool> {
    if !path.is_file() {
        return Ok(!path.exists());
    }
    let mut start = Vec::new();
    File::open(path)?.take(1024).read_to_end(&mut start)?;
    let start = String::from_utf8_lossy(&start);
    let mut lines = start.lines();
    let has_header = ["SPDX-License-Identifier", " Viaduct ", "viaduct rtl"]
        .iter()
        .all(|mark| lines.next().is_some_and(|line| line.contains(mark)));
    Ok(has_header || start.is_empty() || start.trim_end() == list.trim_end())
}

fn vi_count(text: &str) -> Result<usize> {
    let count = text
        .parse()
        .ok()
        .filter(|count| (FEWEST..=MOST_VIS).contains(count));
    count.ok_or_else(|| anyhow!("give a number from {FEWEST} to {MOST_VIS}, in digits"))
}

fn size<const MOST: usize>(text: &str) -> Result<usize> {
    let allowed = |size: &usize| size.is_power_of_two() && (FEWEST..=MOST).contains(size);
    let size = text.parse().ok().filter(allowed);
    size.ok_or_else(|| anyhow!("give a power of two from {FEWEST} to {MOST}, in digits"))
}
