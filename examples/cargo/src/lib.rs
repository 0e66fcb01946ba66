/// The fewest insertions, deletions and replacements that turn one text into the other.
///
/// ```
/// assert_eq!(distance::edit_distance(b"kitten", b"sitting"), 3);
/// ```
pub fn edit_distance(from: &[u8], to: &[u8]) -> usize {
    let mut row: Vec<usize> = (0..=to.len()).collect();
    for (done, letter) in from.iter().enumerate() {
        let mut diagonal = std::mem::replace(&mut row[0], done + 1);
        for (column, other) in to.iter().enumerate() {
            let replaced = diagonal + usize::from(letter != other);
            diagonal = row[column + 1];
            row[column + 1] = replaced.min(diagonal + 1).min(row[column] + 1);
        }
    }
    row[to.len()]
}

#[test]
fn texts_with_nothing_in_common_differ_by_the_longer() {
    assert_eq!(edit_distance(&[b'a'; 1500], &[b'b'; 1000]), 1500);
}
