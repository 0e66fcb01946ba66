//! Allocates 3,000,000 bytes in `kept`, which stay, and 9,000,000 in `dropped`.

#[inline(never)]
fn kept() {
    for _ in 0..1000 {
        observe(Box::leak(vec![1u8; 3000].into_boxed_slice()));
    }
}

#[inline(never)]
fn dropped() {
    for _ in 0..1000 {
        observe(&vec![0u8; 9000]);
    }
}

fn observe(bytes: &[u8]) {
    // SAFETY: the slice is not empty.
    unsafe { std::ptr::read_volatile(bytes.as_ptr()) };
}

fn main() {
    kept();
    dropped();
}
