fn main() {
    let (from, to) = ("profile".repeat(1000), "flame".repeat(1000));
    let edits = distance::edit_distance(from.as_bytes(), to.as_bytes());
    println!("{edits} edits");
}
