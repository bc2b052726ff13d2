//! Seeded mutation fuzzing, for the tests of whatever reads users' text.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use fastrand::Rng;

/// Only turns a hang into a failure: a case takes milliseconds.
const PATIENCE: Duration = Duration::from_secs(60);

/// Tries the seeds below `rounds`, and then more until `BCTL_FUZZ_SECONDS` have passed.
/// `case` says whether its input got as far as a result, which enough of them must.
pub fn run(rounds: u64, case: fn(u64) -> bool) {
    let seconds = std::env::var("BCTL_FUZZ_SECONDS").map_or(0, |text| text.parse().unwrap());
    let deadline = Instant::now() + Duration::from_secs(seconds);
    let (sender, outcomes) = mpsc::channel();
    let worker = move || {
        (0..)
            .take_while(|seed| *seed < rounds || Instant::now() < deadline)
            .try_for_each(|seed| sender.send(case(seed)))
    };
    // As much stack as the program's main thread has.
    let worker = std::thread::Builder::new()
        .stack_size(8 << 20)
        .spawn(worker)
        .unwrap();
    let (mut seed, mut results) = (0, 0);
    loop {
        match outcomes.recv_timeout(PATIENCE) {
            Ok(has_result) => results += u64::from(has_result),
            Err(RecvTimeoutError::Timeout) => panic!("seed {seed} hangs"),
            Err(RecvTimeoutError::Disconnected) => break,
        }
        seed += 1;
    }
    assert!(worker.join().is_ok(), "seed {seed} failed");
    eprintln!("{seed} cases, {results} with a result");
    assert!(
        results > seed / 10,
        "the mutations are too harsh to test much"
    );
}

/// The text with up to two slips in it: a line lost, moved or repeated, or one of `tokens` typed.
pub fn mutate(text: &str, tokens: &[&str], rng: &mut Rng) -> String {
    let mut text = text.to_owned();
    for _ in 0..rng.usize(0..3) {
        let mut lines: Vec<_> = text.split_inclusive('\n').map(str::to_owned).collect();
        if lines.is_empty() {
            break;
        }
        let (one, other) = (rng.usize(..lines.len()), rng.usize(..lines.len()));
        let line = &mut lines[one];
        let start = line.floor_char_boundary(rng.usize(..line.len()));
        let end = line.floor_char_boundary(start + rng.usize(..8));
        let token = tokens[rng.usize(..tokens.len())];
        match rng.u8(..6) {
            0 => line.clear(),
            1 => line.insert_str(0, token),
            2 => line.replace_range(start..end, token),
            3 => line.replace_range(start..end, ""),
            4 => lines.swap(one, other),
            _ => lines.insert(one, lines[other].clone()),
        }
        text = lines.concat();
    }
    text
}

/// The outcome of a case that ends in an error. Showing the error must not panic either.
pub fn refused(error: impl std::fmt::Display) -> bool {
    assert_ne!(format!("{error:#}"), "");
    false
}
