//! Vivado's `.bit` files: a header that names the part, and then the packets that configure it.

use crate::{BOARDS, Board};

const MAGIC: &[u8] = b"\x00\x09\x0F\xF0\x0F\xF0\x0F\xF0\x0F\xF0\x00\x00\x01";
/// The packets follow this word.
const SYNC: [u8; 4] = [0xAA, 0x99, 0x55, 0x66];
const WRITE: u32 = 2;
const COMMAND_REGISTER: u32 = 4;
const IDCODE_REGISTER: u32 = 12;
/// The command that ends configuration.
const DESYNC: u32 = 13;
/// The bits of an IDCODE that are not the silicon's revision.
pub const IDCODE_MASK: u32 = 0x0FFF_FFFF;

/// Why a file cannot go into a board. Each message continues a sentence about the file.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("is {0}, and not a .bit file; give the .bit file that `viaduct board build` writes")]
    Foreign(&'static str),
    #[error("is cut short; copy it again, or build it again")]
    Truncated,
    #[error("is damaged: {0}; copy it again as a binary file, or build it again")]
    Damaged(&'static str),
    #[error(
        "was built for {found}, and the {title} has the part {part}; name the right board, or \
         build an image with `viaduct board build {name}`",
        title = .board.title, part = .board.part.name, name = .board.name
    )]
    OtherPart { found: String, board: Box<Board> },
    #[error("was built for the board {0}, which has the same part and other pins; name that board")]
    OtherBoard(&'static str),
}

/// What a whole, well-formed `.bit` file says of itself.
#[derive(Debug, PartialEq, Eq)]
pub struct Image {
    pub part: String,
    /// The date and time of its making.
    pub built: String,
    /// The device that its packets are for.
    pub idcode: u32,
    pub user_id: Option<u32>,
    /// Its size in flash.
    pub bytes: u32,
}

impl Board {
    /// The user ID that `build.tcl` gives an image once it has passed this board's checks: a hash
    /// (FNV-1a) of the board's name.
    pub fn mark(&self) -> u32 {
        let mix = |hash: u32, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
        self.stem().bytes().fold(0x811C_9DC5, mix)
    }
}

impl Image {
    pub fn parse(file: &[u8]) -> Result<Self, Refusal> {
        let rest = file.strip_prefix(MAGIC).ok_or_else(|| foreign(file))?;
        let mut reader = Reader(rest);
        let design = reader.text(b'a')?;
        let part = reader.text(b'b')?;
        let built = format!("{} {}", reader.text(b'c')?, reader.text(b'd')?);
        reader.key(b'e')?;
        let bytes = reader.word()?;
        let body = reader.take(bytes as usize)?;
        if !reader.0.is_empty() {
            return Err(Refusal::Damaged("it is longer than its header says"));
        }
        let mut options = design
            .split(';')
            .filter_map(|option| option.split_once('='));
        let user_id = options
            .find(|(name, _)| *name == "UserID")
            .and_then(|(_, value)| {
                u32::from_str_radix(value.to_lowercase().trim_start_matches("0x"), 16).ok()
            });
        let idcode = idcode(body).map_err(|refusal| match refusal {
            Refusal::Truncated => Refusal::Damaged("its packets stop before their end"),
            other => other,
        })?;
        Ok(Self {
            part,
            built,
            idcode,
            user_id,
            bytes,
        })
    }

    /// Refuses an image that was built for something else. The speed grade is let differ.
    pub fn check_fits(&self, board: &Board) -> Result<(), Refusal> {
        let other_part = |found| Refusal::OtherPart {
            found,
            board: Box::new(*board),
        };
        let device_and_package = |part: &str| {
            let words = part.split('-').take(2);
            words.map(str::to_lowercase).collect::<Vec<_>>()
        };
        if device_and_package(&self.part) != device_and_package(board.part.name) {
            return Err(other_part(format!("the part {}", self.part)));
        }
        if self.idcode & IDCODE_MASK != board.part.idcode {
            return Err(other_part(format!(
                "an FPGA with the IDCODE {:#010x}",
                self.idcode
            )));
        }
        match BOARDS.iter().find(|other| self.is_checked_for(other)) {
            Some(other) if other.name != board.name => Err(Refusal::OtherBoard(other.name)),
            _ => Ok(()),
        }
    }

    /// Whether it bears the mark of a build that checked the rules of `board`.
    pub fn is_checked_for(&self, board: &Board) -> bool {
        self.user_id == Some(board.mark())
    }
}

/// Names the files that are likely to be given by mistake.
fn foreign(file: &[u8]) -> Refusal {
    match file {
        [] => Refusal::Foreign("empty"),
        _ if MAGIC.starts_with(file) => Refusal::Truncated,
        [0x1F, 0x8B, ..] | [b'P', b'K', 3, 4, ..] => Refusal::Foreign("a compressed archive"),
        [b':', b'0', ..] => Refusal::Foreign("a flash file (.mcs)"),
        [0xFF, 0xFF, 0xFF, 0xFF, ..] => Refusal::Foreign("raw data (.bin), which names no part"),
        _ => Refusal::Foreign("some other kind of file"),
    }
}

/// Walks the packets to their end, and returns the IDCODE that they check the device for.
fn idcode(body: &[u8]) -> Result<u32, Refusal> {
    let sync = body.windows(SYNC.len()).position(|word| word == SYNC);
    let sync = sync.ok_or(Refusal::Damaged("it has no sync word"))?;
    let mut reader = Reader(&body[sync + SYNC.len()..]);
    let mut idcode = None;
    loop {
        let header = reader.word()?;
        // A packet of type 2 is a long one, for the register of the packet before it.
        let (register, words) = match header >> 29 {
            1 => (Some(header >> 13 & 0x1F), header & 0x7FF),
            2 => (None, header & 0x07FF_FFFF),
            _ => {
                return Err(Refusal::Damaged(
                    "a packet is malformed, or it is encrypted",
                ));
            }
        };
        if header >> 27 & 3 != WRITE {
            continue;
        }
        let value = Reader(reader.take(4 * words as usize)?).word().ok();
        match (register, value) {
            (Some(IDCODE_REGISTER), _) => idcode = idcode.or(value),
            (Some(COMMAND_REGISTER), Some(DESYNC)) => {
                return idcode.ok_or(Refusal::Damaged("it names no IDCODE"));
            }
            _ => {}
        }
    }
}

/// What is left of a file. All its numbers are big-endian.
struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn take(&mut self, bytes: usize) -> Result<&'a [u8], Refusal> {
        self.0.split_off(..bytes).ok_or(Refusal::Truncated)
    }

    fn number(&mut self, bytes: usize) -> Result<u32, Refusal> {
        let bytes = self.take(bytes)?.iter();
        Ok(bytes.fold(0, |number, &byte| number << 8 | u32::from(byte)))
    }

    fn word(&mut self) -> Result<u32, Refusal> {
        self.number(4)
    }

    fn key(&mut self, key: u8) -> Result<(), Refusal> {
        match self.take(1)? == [key] {
            true => Ok(()),
            false => Err(Refusal::Damaged("its header is malformed")),
        }
    }

    /// A field of the header. It will be shown, so only printable characters are kept.
    fn text(&mut self, key: u8) -> Result<String, Refusal> {
        self.key(key)?;
        let length = self.number(2)?;
        let bytes = self.take(length as usize)?.iter();
        Ok(bytes
            .filter(|byte| byte.is_ascii_graphic())
            .map(|&byte| char::from(byte))
            .collect())
    }
}
