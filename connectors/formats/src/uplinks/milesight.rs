//! The bytes of Milesight's EM500-SMTC, as Milesight-IoT/SensorDecoders lays them out.

use serde_json::json;

use super::makers::Frame;

pub(super) const PORT: u64 = 85;

/// A channel, a type and a little-endian value, repeated.
pub(super) fn frame(mut bytes: &[u8]) -> Option<Frame> {
    let (mut fields, mut history, mut is_status) = (json!({}), Vec::new(), !bytes.is_empty());
    while let Some((kind, rest)) = bytes.split_first_chunk::<2>() {
        let word = |at: usize| rest.get(at..)?.first_chunk().copied().map(u16::from_le_bytes);
        // 0xffff and 0xfffd stand for a failed measurement.
        let celsius = |word: u16| {
            (word != 0xffff && word != 0xfffd).then(|| f64::from(word.cast_signed()) / 10.0)
        };
        let (field, length) = match kind {
            [0x01, 0x75] => (None, 1),
            [0x03, 0x67] => (Some(("temperature", json!(celsius(word(0)?)))), 2),
            [0x83, 0xd7] => (Some(("temperature", json!(celsius(word(0)?)))), 5),
            [0x04, 0x68] => (Some(("humidity", json!(f64::from(*rest.first()?) / 2.0))), 1),
            [0x04, 0xca] => (Some(("moisture", json!(f64::from(word(0)?) / 100.0))), 2),
            [0x05, 0x7f] => (Some(("ec", json!(word(0)?))), 2),
            [0x20, 0xce] => {
                history.push(json!({
                    "timestamp": u32::from_le_bytes(*rest.first_chunk()?),
                    "ec": word(4)?,
                    "temperature": celsius(word(6)?),
                    "moisture": f64::from(word(8)?) / 100.0,
                }));
                (None, 10)
            }
            // The device's versions and serial number, and its answers to commands.
            [0xff | 0xfe, 0x01 | 0x0b | 0x0f | 0xfe] => (None, 1),
            [0xff | 0xfe, 0x03 | 0x09 | 0x0a | 0xff] => (None, 2),
            [0xff, 0x08] => (None, 6),
            [0xff, 0x16] => (None, 8),
            [0xff | 0xfe, _] if is_status => (None, rest.len()),
            _ => return None,
        };
        // An alarm repeats a temperature, and holds no moisture.
        is_status &= history.is_empty() && (field.is_none() || kind[0] == 0x83);
        if let Some((name, value)) = field {
            fields[name] = value;
        }
        bytes = rest.get(length..)?;
    }
    if !history.is_empty() {
        fields["history"] = history.into();
    }
    match (bytes, is_status) {
        ([], true) => Some(Frame::Status),
        ([], false) if fields != json!({}) => Some(Frame::Readings(fields)),
        _ => None,
    }
}
