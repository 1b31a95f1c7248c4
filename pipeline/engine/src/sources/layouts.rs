//! Telling a message that is laid out like an earlier one, so that its columns are known.

use std::hash::{BuildHasher, Hasher};

use foldhash::HashSet;

const MOST_LAYOUTS: usize = 10_000;

/// The layouts that have been seen. All runs of digits are alike.
#[derive(Default)]
pub(super) struct Layouts {
    known: HashSet<u64>,
    /// Of the same messages, a hash that is ten times as quick, but tells 9 from 10.
    shapes: HashSet<u64>,
}

impl Layouts {
    /// Whether a message's layout is new. It is known from then on.
    pub fn insert(&mut self, message: &[u8]) -> bool {
        for set in [&mut self.known, &mut self.shapes] {
            if set.len() == MOST_LAYOUTS {
                set.clear();
            }
        }
        self.shapes.insert(self.shape(message)) && self.known.insert(layout(message))
    }

    fn shape(&self, message: &[u8]) -> u64 {
        let ((words, rest), mut hasher) = (message.as_chunks(), self.known.hasher().build_hasher());
        let mut last = [0; 8];
        last[..rest.len()].copy_from_slice(rest);
        words.iter().chain([&last]).for_each(|word| hasher.write_u64(without_digits(*word)));
        hasher.finish()
    }
}

/// Eight bytes, each as its difference from `0`, or as zero if it is a digit.
fn without_digits(bytes: [u8; 8]) -> u64 {
    const EACH: u64 = u64::from_le_bytes([1; 8]);
    let word = u64::from_le_bytes(bytes) ^ (0x30 * EACH);
    // The sum carries into a byte's top bit from 10 on.
    let is_other = ((((word & (0x7f * EACH)) + 0x76 * EACH) | word) >> 7) & EACH;
    word & (is_other * 0xff)
}

fn layout(message: &[u8]) -> u64 {
    let (mut hash, mut was_digit) = (0u64, false);
    for byte in message {
        let is_digit = byte.is_ascii_digit();
        // Where a number ends cannot be predicted, so this has no branch.
        let counts = u32::from(!(is_digit & was_digit));
        let class = std::hint::select_unpredictable(is_digit, 1, u32::from(*byte));
        hash = hash.rotate_left(7 * counts).wrapping_add((class * counts).into());
        was_digit = is_digit;
    }
    hash
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_byte_but_another_digit_makes_a_new_layout() {
        let first = *b"{\"a\":1,\"b\":5,\"c\":7}";
        for at in [5, 11, 17] {
            let mut layouts = Layouts::default();
            assert!(layouts.insert(&first));
            assert!(!layouts.insert(b"{\"a\":100,\"b\":5,\"c\":77}"));
            // The layout's hash has 1 stand for a digit.
            for byte in (0..=u8::MAX).filter(|byte| *byte != 1) {
                let mut message = first;
                message[at] = byte;
                assert_eq!(layouts.insert(&message), !byte.is_ascii_digit(), "{at} {byte}");
            }
        }
    }
}
