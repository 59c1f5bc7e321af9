//! A known chain through a thread, a closure and a trait object, under the thread name "known".

use std::hint::black_box;

#[inline(never)]
fn mix(value: u64) -> u64 {
    black_box(value).rotate_left(5) ^ 0x9e37
}

#[inline(never)]
fn churn(rounds: u64) -> u64 {
    (0..rounds).fold(0, |sum, round| mix(sum + round) & 0xffff)
}

#[inline(never)]
fn dispatch(work: &dyn Fn(u64) -> u64) -> u64 {
    black_box(work)(black_box(150_000_000)) + 1
}

fn main() {
    let thread = std::thread::Builder::new().name("known".into()).spawn(|| dispatch(&|rounds| churn(rounds) + 1) + 1);
    black_box(thread.unwrap().join().unwrap());
}
