//! `primaryLocationLineHash` as GitHub defines it. Its `upload-sarif` action computes the same
//! value, and warns of any other.

use crate::base::Map;

/// How many UTF-16 code units, counted from the start of a line, the hash covers.
const WINDOW_LENGTH: usize = 100;
const MULTIPLIER: u64 = 37;
const END_OF_FILE: u16 = 0xffff;

/// Returns `HASH:OCCURRENCE` for each line of `text`. Spaces, tabs and the kind of line ending
/// do not affect it.
pub(crate) fn hash_lines(text: &str) -> Vec<String> {
    let normalized = text.replace("\r\n", "\n").replace('\r', "\n").replace([' ', '\t'], "");
    let mut units = Vec::from_iter(normalized.encode_utf16());
    units.push(END_OF_FILE);
    units.extend([0; WINDOW_LENGTH - 1]);
    let mut occurrence_counts = Map::<u64, usize>::default();
    let mut hashes = Vec::new();
    for (offset, window) in units.windows(WINDOW_LENGTH).enumerate() {
        if offset == 0 || units[offset - 1] == u16::from(b'\n') {
            let hash = window
                .iter()
                .fold(0_u64, |hash, &unit| hash.wrapping_mul(MULTIPLIER).wrapping_add(unit.into()));
            let occurrence = occurrence_counts.entry(hash).or_default();
            *occurrence += 1;
            hashes.push(format!("{hash:x}:{occurrence}"));
        }
    }
    hashes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hashes_equal_those_of_the_upload_action() {
        assert_eq!(hash_lines(""), ["c129715d7a2bc9a3:1"]);
        for text in [" a\nb\n  \t\tc\n d", "a\r\nb\rc\r\nd"] {
            assert_eq!(
                hash_lines(text),
                [
                    "271789c17abda88f:1",
                    "54703d4cd895b18:1",
                    "180aee12dab6264:1",
                    "a23a3dc5e078b07b:1"
                ]
            );
        }
    }
}
