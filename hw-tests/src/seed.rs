//! The one source of a test's randomness.

use std::cell::RefCell;
use std::env;
use std::sync::LazyLock;

use fastrand::Rng;

static SEED: LazyLock<u64> = LazyLock::new(|| match env::var("VIADUCT_SEED").as_deref() {
    Err(env::VarError::NotPresent) | Ok("") => 1,
    Ok("random") => fastrand::u64(..),
    text => text
        .ok()
        .and_then(|text| text.parse().ok())
        .expect("set VIADUCT_SEED to a whole number, or to `random`"),
});

thread_local! {
    // Each test has a thread of its own, and what it prints is shown only if it fails.
    static PARENT: RefCell<Rng> = {
        eprintln!("replay with: {}", replay_command());
        RefCell::new(Rng::with_seed(*SEED))
    };
}

/// The seed of this run, from `VIADUCT_SEED`. If the test fails, it prints how to replay it.
pub fn seed() -> u64 {
    PARENT.with(|_| *SEED)
}

/// A new generator at each call. The seed decides the whole series of them.
pub fn rng() -> Rng {
    PARENT.with_borrow_mut(Rng::fork)
}

fn replay_command() -> String {
    let program = env::current_exe().unwrap_or_default();
    let program = program.file_name().unwrap_or_default().to_string_lossy();
    let target = program.rsplit_once('-').map_or("*", |(name, _hash)| name);
    let features = match cfg!(feature = "system") {
        true => "",
        false => " --no-default-features",
    };
    format!(
        "VIADUCT_SEED={} cargo test -p viaduct-hw-tests{features} --test {target} -- --exact {}",
        *SEED,
        std::thread::current().name().unwrap_or_default()
    )
}
