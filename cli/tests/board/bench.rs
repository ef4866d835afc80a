//! A host with a card in it, made of files in a scratch folder.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;
use viaduct_boards::{AS02MC04, Board, U50};

use crate::stand_ins;

/// Everything in it that Tcl or a shell would read meaning into.
pub const AWKWARD: &str = "my \"cards\" [exit 3] $env(HOME) {a b's;c";
pub const CARD: &str = "0000:01:00.0";
pub const VIADUCT: (u16, u16) = (0x1234, 0x11E9);

pub struct Bench {
    scratch: TempDir,
    pub board: Board,
    /// How the stand-ins are to behave.
    pub given: String,
}

pub struct Outcome {
    pub passed: bool,
    pub out: String,
    pub error: String,
}

impl Bench {
    /// A host with only a disk on its bus, and the board's image in `image.bit`.
    pub fn without_card(board: Board) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let given = format!("idcode {:x}", board.part.idcode | 1 << 28);
        let bench = Self {
            scratch,
            board,
            given,
        };
        bench.write("host/sys/bus/pci/rescan", "");
        bench.add_device("0000:02:00.0", (0x144D, 0xA808), Some("nvme"));
        bench.write(
            "image.bit",
            image(board.part.name, board.part.idcode, board.mark()),
        );
        bench
    }

    /// A U50 with AMD's shell, which has two functions, each with its driver.
    pub fn u50() -> Self {
        let bench = Self::without_card(U50);
        bench.add_device(CARD, (0x10EE, 0x5020), Some("xclmgmt"));
        bench.add_device("0000:01:00.1", (0x10EE, 0x5021), Some("xocl"));
        bench
    }

    /// An AS02MC04 as it is sold.
    pub fn as02mc04() -> Self {
        let bench = Self::without_card(AS02MC04);
        bench.add_device(CARD, (0xDABC, 0x1017), None);
        bench
    }

    pub fn given(mut self, more: &str) -> Self {
        self.given += &format!(" {more}");
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn set(&self, address: &str, attribute: &str, value: &str) {
        self.write(
            &format!("host/sys/bus/pci/devices/{address}/{attribute}"),
            value,
        );
    }

    pub fn add_device(&self, address: &str, (vendor, device): (u16, u16), driver: Option<&str>) {
        self.set(address, "vendor", &format!("{vendor:#06x}\n"));
        self.set(address, "device", &format!("{device:#06x}\n"));
        self.set(
            address,
            "max_link_width",
            &format!("{}\n", self.board.pcie_lanes()),
        );
        self.set(address, "enable", "0\n");
        self.set(address, "remove", "");
        if let Some(driver) = driver {
            self.write(&format!("host/sys/bus/pci/drivers/{driver}/unbind"), "");
            let link = self.path(&format!("host/sys/bus/pci/devices/{address}/driver"));
            symlink(format!("../../drivers/{driver}"), link).unwrap();
        }
    }

    /// `viaduct board` with these words, in the scratch folder.
    pub fn command(&self, words: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_viaduct"));
        stand_ins::surround(&mut command, self.scratch.path(), &self.given);
        command.current_dir(&self.scratch).arg("board").args(words);
        command
    }

    pub fn flash_command(&self, image: &str, options: &str) -> Command {
        let mut command = self.command(&["flash", self.board.name, image, "--sysfs", "host/sys"]);
        command.args(options.split_whitespace());
        command
    }

    pub fn flash(&self, options: &str) -> Outcome {
        Outcome::of(&mut self.flash_command("image.bit", options))
    }

    /// All that was done to the card and to the bus, in order.
    pub fn events(&self) -> Vec<String> {
        let mut command = Command::new("tclsh");
        command
            .arg(stand_ins::folder("settle.tcl"))
            .env("STAND_IN_STATE", self.scratch.path());
        assert!(command.status().unwrap().success());
        let events = fs::read_to_string(self.path("events")).unwrap_or_default();
        events.lines().map(str::to_owned).collect()
    }

    /// Checks that a run is refused, and that nothing more than a look over JTAG has happened.
    #[track_caller]
    pub fn refuses(&self, options: &str, reason: &str) {
        self.flash(options).failed(reason);
        let events = self.events();
        assert!(events.iter().all(|event| event == "detect"), "{events:?}");
    }
}

impl Outcome {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            passed: output.status.success(),
            out: text(output.stdout),
            error: text(output.stderr),
        }
    }

    #[track_caller]
    pub fn said(&self, text: &str) -> &Self {
        assert!(
            self.passed && self.out.contains(text),
            "{}{}",
            self.out,
            self.error
        );
        self
    }

    #[track_caller]
    pub fn failed(&self, reason: &str) -> &Self {
        assert!(
            !self.passed && self.error.contains(reason),
            "{}{}",
            self.out,
            self.error
        );
        assert_eq!(self.error.lines().count(), 1, "{}", self.error);
        self
    }
}

/// A `.bit` file with the header that Vivado writes, and just the packets that begin and end one.
pub fn image(part: &str, idcode: u32, user_id: u32) -> Vec<u8> {
    let mut file = b"\x00\x09\x0F\xF0\x0F\xF0\x0F\xF0\x0F\xF0\x00\x00\x01".to_vec();
    let design = format!("top;COMPRESS=TRUE;UserID=0X{user_id:08X};Version=2025.2");
    for (key, text) in (b'a'..).zip([&design, part, "2026/01/31", "12:00:00"]) {
        file.push(key);
        file.extend((text.len() as u16 + 1).to_be_bytes());
        file.extend(text.bytes().chain([0]));
    }
    file.push(b'e');
    let words = [
        24,
        u32::MAX,
        0xAA99_5566,
        0x3001_8001,
        idcode,
        0x3000_8001,
        13,
    ];
    file.extend(words.into_iter().flat_map(u32::to_be_bytes));
    file
}
