use std::hint::black_box;

fn main() {
    let (from, to) = ([b'a'; 6000], [b'b'; 6000]);
    black_box(distance::edit_distance(black_box(&from), black_box(&to)));
}
