//! The card's LEDs.

use viaduct_hw::shell::Lamps;
use viaduct_hw_tests::Bench;

/// Lets a second pass, in steps of a millisecond, and counts how often `led` comes on.
fn flashes(bench: &mut Bench, led: &str) -> usize {
    bench.set("skipped", 250_000 - 1);
    let mut lit = bench.flag(led);
    let flash = |_: &u32| {
        bench.tick();
        let was_lit = std::mem::replace(&mut lit, bench.flag(led));
        lit && !was_lit
    };
    (0..1000).filter(flash).count()
}

#[test]
fn one_lamp_shows_the_link_and_one_beats_about_once_a_second() {
    let mut bench = Bench::new(Lamps::default);
    for up in [true, false] {
        bench.set("link_up", up);
        assert_eq!(flashes(&mut bench, "led_heartbeat"), 1);
        assert_eq!(bench.flag("led_link"), up);
    }
}

#[test]
fn one_beat_makes_one_flash_and_steady_traffic_a_blinking_that_can_be_seen() {
    let mut bench = Bench::new(Lamps::default);
    assert_eq!(flashes(&mut bench, "led_activity"), 0);
    bench.set("traffic", true);
    bench.tick();
    bench.set("traffic", false);
    assert_eq!(flashes(&mut bench, "led_activity"), 1);
    assert!(!bench.flag("led_activity"));
    bench.set("traffic", true);
    assert!((10..20).contains(&flashes(&mut bench, "led_activity")));
}
