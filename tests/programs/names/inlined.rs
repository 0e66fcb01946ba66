mod work {
    #[inline(always)]
    fn inner(round: u64) -> u64 {
        std::hint::black_box(round).wrapping_mul(31)
    }

    #[inline(never)]
    pub fn outer(rounds: u64) -> u64 {
        let mut sum = 0;
        for round in 0..rounds {
            sum ^= inner(round); // calls inner
        }
        sum
    }
}

fn main() {
    std::hint::black_box(work::outer(std::hint::black_box(300_000_000)));
}
