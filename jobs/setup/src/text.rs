//! A file's bytes as text to edit, and back into the same encoding.

use anyhow::{Result, ensure};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

/// Bytes that are not UTF-8, as in an old comment, are held as characters of private use from here.
const STRAY_BYTES: u32 = 0x10_FF00;

/// How a file's text is stored.
pub struct Spelling {
    encoding: &'static Encoding,
    byte_order_mark: Vec<u8>,
}

/// `encoding` is that of a file with no byte-order mark.
pub fn decode(bytes: &[u8], encoding: &'static Encoding) -> (String, Spelling) {
    let (encoding, length) = Encoding::for_bom(bytes).unwrap_or((encoding, 0));
    let (mark, bytes) = bytes.split_at(length);
    let mut text = String::new();
    if encoding == UTF_8 {
        for chunk in bytes.utf8_chunks() {
            let held = |byte: &u8| char::from_u32(STRAY_BYTES + u32::from(*byte));
            text += chunk.valid();
            text.extend(chunk.invalid().iter().filter_map(held));
        }
    } else {
        text += &encoding.decode_without_bom_handling(bytes).0;
    }
    (text, Spelling { encoding, byte_order_mark: mark.into() })
}

impl Spelling {
    pub fn encode(&self, text: &str) -> Result<Vec<u8>> {
        let mut bytes = self.byte_order_mark.clone();
        if self.encoding == UTF_8 {
            for letter in text.chars() {
                // No such byte is ASCII, so no typed character becomes a quote or a line end.
                match u32::from(letter).checked_sub(STRAY_BYTES).filter(|own| *own >= 0x80) {
                    Some(stray) => bytes.push(stray as u8),
                    None => bytes.extend(letter.encode_utf8(&mut [0; 4]).as_bytes()),
                }
            }
        } else if self.encoding == UTF_16LE {
            bytes.extend(text.encode_utf16().flat_map(u16::to_le_bytes));
        } else if self.encoding == UTF_16BE {
            bytes.extend(text.encode_utf16().flat_map(u16::to_be_bytes));
        } else {
            let (encoded, _, has_gaps) = self.encoding.encode(text);
            let name = self.encoding.name();
            ensure!(!has_gaps, "the file is in {name}, which lacks one of these letters");
            bytes.extend(&*encoded);
        }
        Ok(bytes)
    }
}

/// The line end that a text uses first.
pub fn line_end(text: &str) -> &'static str {
    match text.find(['\r', '\n']).map(|at| &text[at..]) {
        Some(rest) if rest.starts_with("\r\n") => "\r\n",
        Some(rest) if rest.starts_with('\r') => "\r",
        _ => "\n",
    }
}
