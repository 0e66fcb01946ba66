//! Sorts, hashes and allocates in two threads.
use std::collections::HashMap;

#[inline(never)]
fn work(rounds: u64) -> usize {
    let mut counts: HashMap<String, u64> = HashMap::new();
    for round in 0..rounds {
        let mut keys: Vec<String> = (0..5000).map(|i| (i * round % 1009).to_string()).collect();
        keys.sort();
        for key in keys {
            *counts.entry(key).or_default() += 1;
        }
    }
    counts.len()
}

fn main() {
    let other = std::thread::spawn(|| work(200));
    println!("{}", work(200) + other.join().unwrap());
}
