//! The `.bit` files that `viaduct board flash` reads.

use viaduct_boards::image::{IDCODE_MASK, Image};
use viaduct_boards::{BOARDS, Board};
use viaduct_fuzz::spoil::{self, pick};
use viaduct_fuzz::{Rng, Tally, variant};

/// An image that goes into a board is as long as it says, and is for that board's FPGA.
pub fn try_one(random: &mut Rng, tally: &Tally) {
    let board = pick(random, BOARDS);
    let mut file = image(&board);
    (0..random.u8(..3)).for_each(|_| spoil::bytes(random, &mut file));
    match Image::parse(&file).and_then(|image| image.check_fits(&board).map(|()| image)) {
        Ok(image) => {
            let (header, packets) = file.split_at(file.len() - image.bytes as usize);
            assert!(header.ends_with(&image.bytes.to_be_bytes()));
            let mut words = packets.windows(4).map(|it| it.try_into().unwrap());
            assert!(words.any(|it| u32::from_be_bytes(it) & IDCODE_MASK == board.part.idcode));
            assert!(!format!("{}{}", image.part, image.built).contains(char::is_control));
            tally.count("image accepted");
        }
        Err(refusal) => {
            assert!(!refusal.to_string().contains(char::is_control));
            tally.count(format!("image refused as {}", variant(&refusal)));
        }
    }
}

/// The header that Vivado writes, and packets that check the part, carry two words and end.
fn image(board: &Board) -> Vec<u8> {
    let mut file = b"\x00\x09\x0F\xF0\x0F\xF0\x0F\xF0\x0F\xF0\x00\x00\x01".to_vec();
    let design = format!("top;UserID=0X{:08X}", board.mark());
    for (key, text) in (b'a'..).zip([&design, board.part.name, "2026/01/31", "12:00:00"]) {
        file.push(key);
        file.extend((text.len() as u16 + 1).to_be_bytes());
        file.extend(text.bytes().chain([0]));
    }
    let packets = [
        [u32::MAX, 0xAA99_5566],
        [0x3001_8001, board.part.idcode],
        [0x3000_4000, 0x5000_0002],
        [1, 2],
        [0x3000_8001, 13],
    ];
    file.push(b'e');
    file.extend((size_of_val(&packets) as u32).to_be_bytes());
    file.extend(
        packets
            .as_flattened()
            .iter()
            .flat_map(|it| it.to_be_bytes()),
    );
    file
}
