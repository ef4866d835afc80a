use std::sync::atomic::AtomicBool;
use std::sync::mpsc;
use std::thread;

use super::*;

/// The yields make threads meet a held stripe, and sleep on it.
#[test]
fn a_stripe_admits_one_thread_and_a_change_excludes_every_reader() {
    const TURNS: usize = 200;
    let (counts, pair) = ([Striped::new(0), Striped::new(0)], Common::new((0, 0)));
    thread::scope(|scope| {
        for count in counts.iter().cycle().take(4) {
            scope.spawn(|| {
                for _ in 0..TURNS {
                    let mut guard = count.lock();
                    let (count, pass) = guard.split();
                    let (before, (first, second)) = (*count, *pair.get(pass));
                    thread::yield_now();
                    *count = before + 1;
                    assert_eq!(first, second);
                }
            });
        }
        for _ in 0..TURNS {
            pair.change(|pair| {
                pair.0 += 1;
                thread::yield_now();
                pair.1 += 1;
            });
        }
    });
    assert_eq!(counts.each_ref().map(|count| *count.lock()), [2 * TURNS; 2]);
}

#[test]
fn the_key_of_another_stripe_opens_nothing() {
    let value = Striped::new(0);
    let other = Stripe::marked(value.stripe().mark() + size_of::<Stripe>());
    assert!(value.open(other.lock().key()).is_none());
    assert!(value.open(value.stripe().lock().key()).is_some());
}

#[test]
fn a_forked_child_finds_no_stripe_held() {
    watch_for_forks().unwrap();
    let (forked, (tell, told)) = (AtomicBool::new(false), mpsc::channel());
    let stripe = Stripe::next();
    thread::scope(|scope| {
        scope.spawn(|| {
            let _held = stripe.lock();
            tell.send(()).unwrap();
            while stripe.0.load(Ordering::Relaxed) & WANTED == 0 && !forked.load(Ordering::Relaxed)
            {
                thread::yield_now();
            }
        });
        told.recv().unwrap();
        let mut status = -1;
        // SAFETY: the child only reads atomics, and ends.
        unsafe {
            let child = libc::fork();
            if child == 0 {
                libc::_exit((!STRIPES.iter().all(Stripe::try_acquire)).into());
            }
            forked.store(true, Ordering::Relaxed);
            libc::waitpid(child, &mut status, 0);
        }
        assert_eq!(status, 0);
    });
}
