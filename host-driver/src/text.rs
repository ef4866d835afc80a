//! Reading a text file as people save it.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// The largest file that [`read`] takes.
pub const MAX_FILE_BYTES: u64 = 4 << 20;
/// The most characters of a word that a message repeats.
const MAX_QUOTED: usize = 60;

/// Why a file gave no text. The caller says which file.
#[derive(Debug, thiserror::Error)]
pub enum TextError {
    /// It could not be opened or read.
    #[error("cannot be read: {0}")]
    Io(#[from] io::Error),
    /// It is longer than [`MAX_FILE_BYTES`].
    #[error("is larger than {} MiB; check that it is the right file", MAX_FILE_BYTES >> 20)]
    TooLarge,
    /// It holds something that is no text, on this line.
    #[error("line {0}: this is not text; save the file as UTF-8")]
    NotText(usize),
}

/// Reads a file, and gives it as [`decode`] does. It never reads beyond the limit.
pub fn read(path: &Path) -> Result<String, TextError> {
    let mut bytes = Vec::new();
    let mut file = File::open(path)?.take(MAX_FILE_BYTES + 1);
    if file.read_to_end(&mut bytes)? as u64 > MAX_FILE_BYTES {
        return Err(TextError::TooLarge);
    }
    decode(&bytes)
}

/// Decodes UTF-8 or UTF-16, with or without a byte order mark. Other bytes are taken as Latin-1.
///
/// Every line of the result ends in `\n` alone. Unusual spaces become plain ones, and invisible
/// marks are dropped.
pub fn decode(bytes: &[u8]) -> Result<String, TextError> {
    let text = match bytes {
        [0xFF, 0xFE, ..] | [1..=0xFF, 0, ..] => utf16(bytes, u16::from_le_bytes),
        [0xFE, 0xFF, ..] | [0, 1..=0xFF, ..] => utf16(bytes, u16::from_be_bytes),
        _ => match str::from_utf8(bytes) {
            Ok(text) => text.to_owned(),
            Err(_) => bytes.iter().copied().map(char::from).collect(),
        },
    };
    let mut clean = String::with_capacity(text.len());
    // DOS ends a file with Ctrl-Z.
    for character in text.trim_end_matches('\x1A').replace("\r\n", "\n").chars() {
        match character {
            '\r' | '\n' => clean.push('\n'),
            '\t' => clean.push('\t'),
            '\u{FEFF}' | '\u{200B}'..='\u{200F}' | '\u{2060}' => {}
            _ if character.is_whitespace() => clean.push(' '),
            _ if character.is_ascii_control() => {
                return Err(TextError::NotText(clean.matches('\n').count() + 1));
            }
            _ => clean.push(character),
        }
    }
    Ok(clean)
}

/// Whether a character moves the cursor, turns the text round or shows as nothing.
pub fn is_invisible(character: char) -> bool {
    // Unicode counts these as letters or symbols.
    const BLANKS: [char; 5] = ['\u{115F}', '\u{1160}', '\u{2800}', '\u{3164}', '\u{FFA0}'];
    // After a letter, and but for quotes and backslashes, this escapes just what Unicode does not print.
    let is_escaped = format!("a{character}").escape_debug().count() > 2;
    is_escaped && !"\"'\\".contains(character) || BLANKS.contains(&character)
}

/// A word of a file in quotes, for a message. A long one is cut short.
pub(crate) fn quoted(text: &str) -> String {
    match text.char_indices().nth(MAX_QUOTED) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}

/// What is not UTF-16 comes out as NUL, which no text holds.
fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> String {
    let (pairs, rest) = bytes.as_chunks();
    let characters = char::decode_utf16(pairs.iter().copied().map(unit));
    let characters = characters.map(|character| character.unwrap_or('\0'));
    characters.chain(rest.iter().map(|_| '\0')).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLEAN: &str = "a b\n# café\n\tc\n";

    #[test]
    fn every_way_to_save_a_text_reads_alike() {
        for text in [
            CLEAN.to_owned(),
            format!("\u{FEFF}{CLEAN}"),
            CLEAN.replace('\n', "\r\n") + "\x1A",
            CLEAN.replace('\n', "\r"),
            CLEAN.replace(' ', "\u{A0}\u{200B}"),
        ] {
            let utf16 = |bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect();
            let utf8 = text.clone().into_bytes();
            for bytes in [utf8, utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)] {
                assert_eq!(decode(&bytes).unwrap(), CLEAN, "{bytes:x?}");
            }
        }
        assert_eq!(decode(b"a b\n# caf\xE9\n\tc\n").unwrap(), CLEAN);
        assert_eq!(decode(b"").unwrap(), "");
    }

    #[test]
    fn what_is_not_text_is_named_with_its_line() {
        let cut_short = b"\xFF\xFEa\0\n\0b";
        let lone_surrogate = b"\xFF\xFEa\0\n\0\0\xD8";
        for bytes in [&b"one\r\n\x7FELF\x02"[..], cut_short, lone_surrogate] {
            assert!(matches!(decode(bytes), Err(TextError::NotText(2))));
        }
    }

    #[test]
    fn a_file_is_read_up_to_the_limit_and_no_further() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, vec![b' '; 4 << 20]).unwrap();
        assert_eq!(read(file.path()).unwrap().len(), 4 << 20);
        file.as_file().set_len(1 << 40).unwrap();
        assert!(matches!(read(file.path()), Err(TextError::TooLarge)));
    }
}
