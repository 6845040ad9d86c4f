//! The executor alone: one job splits itself up, and idle workers steal the parts.
//!
//! ```sh
//! cargo run --example count_primes
//! ```

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::mpsc::{self, Sender};
use std::{io, thread};

use executor_core::Pool;

/// Sends the name of the worker and the number of primes for each part of `numbers`.
fn count(pool: &Pool, mut numbers: Range<u32>, results: Sender<(String, usize)>) {
    while numbers.len() > 5000 {
        let middle = numbers.start + (numbers.end - numbers.start) / 2;
        let (upper_half, its_pool, results) = (middle..numbers.end, pool.clone(), results.clone());
        // A job spawned by a worker goes on that worker's own queue, where others can steal it.
        pool.spawn(move || count(&its_pool, upper_half, results)).expect("a worker is running");
        numbers.end = middle;
    }
    let worker = thread::current().name().unwrap_or_default().to_owned();
    results.send((worker, numbers.filter(|&n| is_prime(n)).count())).expect("main is listening");
}

fn is_prime(n: u32) -> bool {
    n >= 2 && (2..=n.isqrt()).all(|divisor| !n.is_multiple_of(divisor))
}

fn main() -> io::Result<()> {
    let pool = Pool::new(4);
    let (its_pool, (sender, results)) = (pool.clone(), mpsc::channel());
    pool.spawn(move || count(&its_pool, 0..1_000_000, sender))?;
    pool.wait_idle();

    let mut by_worker = BTreeMap::<_, usize>::new();
    for (worker, primes) in results.try_iter() {
        *by_worker.entry(worker).or_default() += primes;
    }
    for (worker, primes) in &by_worker {
        println!("{worker} found {primes}");
    }
    let total: usize = by_worker.values().sum();
    assert_eq!(total, 78_498);
    println!("OK: there are {total} primes below a million.");
    Ok(())
}
