//! What the cards hold at power-on.

use super::*;

/// The data on the outputs of two cards that have had neither a reset nor a clock.
fn first_outputs(board: &Board, seed: u64) -> [[u8; 64]; 2] {
    let mut model = Model::new(board, &[0, 1], &mut fastrand::Rng::with_seed(seed), None);
    [0, 1].map(|card| {
        let mut ports = Ports::default();
        model.settle(card, 0, &mut ports);
        ports.rq.beat.data
    })
}

#[test]
fn each_card_starts_with_other_values_and_the_seed_fixes_them() {
    for board in boards() {
        let [first, again, other] = [1, 1, 2].map(|seed| first_outputs(&board, seed));
        assert_eq!(first, again);
        assert_ne!(first[0], first[1]);
        assert_ne!(first[0], other[0]);
    }
}
