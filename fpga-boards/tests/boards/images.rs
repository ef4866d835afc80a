//! The reader of `.bit` files, on real ones: the flash bridges that come with openFPGALoader.

use std::collections::HashSet;
use std::process::Command;
use std::{env, fs};

use viaduct_boards::image::{Image, Refusal};
use viaduct_boards::{AS02MC04, BOARDS, Board, Part, U50};

use crate::rig::Project;

fn bridge(part: &str) -> Vec<u8> {
    let path = env::var_os("PATH").unwrap();
    let name = format!("../share/openFPGALoader/spiOverJtag_{part}.bit.gz");
    let file = env::split_paths(&path)
        .map(|bin| bin.join(&name))
        .find(|file| file.exists());
    let file = file.expect("openFPGALoader is not installed; run `make setup`");
    let packed = fs::File::open(file).unwrap();
    let output = Command::new("gzip")
        .arg("-d")
        .stdin(packed)
        .output()
        .unwrap();
    assert!(output.status.success());
    output.stdout
}

#[test]
fn real_images_give_their_part_and_idcode() {
    // The IDCODEs are those of UG470 and UG570. The second FPGA has three dies.
    for (name, part, idcode) in [
        ("xc7a35tcsg324", "7a35tcsg324", 0x0362_D093),
        ("xcvu9p-flga2104", "xcvu9p-flga2104", 0x04B3_1093),
    ] {
        let image = Image::parse(&bridge(name)).unwrap();
        assert!(image.part.contains(part), "{image:?}");
        assert_eq!((image.idcode, image.user_id), (idcode, Some(u32::MAX)));
        let refusal = image.check_fits(&U50).unwrap_err().to_string();
        assert!(
            refusal.contains(part) && refusal.contains(U50.part.name),
            "{refusal}"
        );
    }
}

#[test]
fn a_real_image_fits_its_own_part_at_any_speed_but_is_not_vouched_for() {
    let image = Image::parse(&bridge("xcvu9p-flga2104")).unwrap();
    let board = |name, idcode| Board {
        part: Part {
            name,
            idcode,
            ..U50.part
        },
        ..U50
    };
    assert_eq!(
        image.check_fits(&board("xcvu9p-flga2104-3-e", 0x04B3_1093)),
        Ok(())
    );
    assert!(!image.is_checked_for(&U50));
    // Another package has other pins.
    assert!(
        image
            .check_fits(&board("xcvu9p-flgb2104-3-e", 0x04B3_1093))
            .is_err()
    );
    let refusal = image.check_fits(&board("xcvu9p-flga2104-3-e", U50.part.idcode));
    assert!(
        refusal
            .unwrap_err()
            .to_string()
            .contains("IDCODE 0x04b31093")
    );
}

#[test]
fn a_real_image_is_refused_wherever_it_is_cut() {
    let file = bridge("xc7a35tcsg324");
    for length in (1..400).chain([file.len() / 2, file.len() - 1]) {
        assert_eq!(
            Image::parse(&file[..length]),
            Err(Refusal::Truncated),
            "{length}"
        );
    }
}

#[test]
fn a_real_image_is_refused_if_it_was_copied_as_text_or_ends_in_zeros() {
    let file = bridge("xc7a35tcsg324");
    let as_text = file
        .split(|&byte| byte == b'\n')
        .collect::<Vec<_>>()
        .join(&b"\r\n"[..]);
    let mut unfinished = file.clone();
    unfinished[file.len() / 2..].fill(0);
    for damaged in [as_text, unfinished] {
        assert!(matches!(Image::parse(&damaged), Err(Refusal::Damaged(_))));
    }
}

#[test]
fn a_built_image_bears_the_mark_of_its_own_board_alone() {
    let project = Project::of(&AS02MC04).builds();
    let image = Image::parse(&fs::read(project.image()).unwrap()).unwrap();
    assert_eq!(image.check_fits(&AS02MC04), Ok(()));
    assert!(image.is_checked_for(&AS02MC04));

    let twin = Board {
        name: "twin",
        ..AS02MC04
    };
    assert_eq!(
        image.check_fits(&twin),
        Err(Refusal::OtherBoard("as02mc04"))
    );
    let marks: HashSet<_> = BOARDS.iter().map(Board::mark).collect();
    assert_eq!(marks.len(), BOARDS.len());
}
