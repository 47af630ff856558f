// Spins in worker > outer > spin, on a thread of its own.
use std::ptr::read_volatile;

#[inline(never)]
fn spin(rounds: u64) -> u64 {
    (0..rounds).fold(0, |sum: u64, round| sum.wrapping_mul(31).wrapping_add(unsafe { read_volatile(&round) }))
}

#[inline(never)]
fn outer(rounds: u64) -> u64 {
    spin(rounds) + 1
}

#[inline(never)]
fn worker() -> u64 {
    outer(200_000_000) + 1
}

fn main() {
    println!("sum {}", std::thread::spawn(|| worker() % 1000).join().unwrap());
}
