// busy SECONDS: collections and formatting.
use std::collections::BTreeMap;
use std::time::Instant;

#[inline(never)]
fn shuffle_text(seed: usize) -> usize {
    let mut items = BTreeMap::new();
    for i in 0..2000 {
        items.insert(format!("item {}", i * seed % 997), vec![i; i % 16]);
    }
    items.values().map(Vec::len).sum()
}

fn main() {
    let seconds: f64 = std::env::args().nth(1).unwrap().parse().unwrap();
    let start = Instant::now();
    let mut sum = 1;
    while start.elapsed().as_secs_f64() < seconds {
        sum = shuffle_text(sum) + 1;
    }
}
