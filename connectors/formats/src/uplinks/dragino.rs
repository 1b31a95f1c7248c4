//! The bytes of Dragino's soil probes, as dragino/dragino-end-node-decoder lays them out.

use serde_json::{Value, json};

use super::makers::Frame;

pub(super) const READING_PORT: u64 = 2;
pub(super) const DATALOG_PORT: u64 = 3;
const STATUS_PORT: u64 = 5;
/// The first byte of the status of an SE01-LB, an SE02-LB and an SE0X-LB.
const SOIL_MODELS: [u8; 3] = [0x26, 0xf1, 0xf9];
/// Moisture, temperature and conductivity: three big-endian words.
const PROBE_BYTES: usize = 6;
/// In the byte of flags: the probes send permittivity and counts (`AT+MOD=1`).
const RAW_MODE: u8 = 0x80;

pub(super) fn frame(port: u64, bytes: &[u8]) -> Option<Frame> {
    match port {
        READING_PORT => reading(bytes),
        DATALOG_PORT => datalog(bytes),
        STATUS_PORT => (bytes.len() == 7).then_some(Frame::Status),
        _ => None,
    }
}

/// Whether the bytes are a status that names a soil probe.
pub(super) fn is_soil_status(port: u64, bytes: &[u8]) -> bool {
    port == STATUS_PORT && bytes.len() == 7 && SOIL_MODELS.contains(&bytes[0])
}

/// The battery and a thermometer come first, in a word each.
fn reading(bytes: &[u8]) -> Option<Frame> {
    let mut fields = json!({});
    let flags = match (bytes.len(), bytes.get(4..)?) {
        // LSE01, SE01-LB and SE02-LB.
        (11 | 17, [probes @ .., flags]) => {
            add_probes(&mut fields, probes);
            fields["s_flag"] = (flags >> 4 & 1).into();
            flags
        }
        // SE0X-LB, whose flags say which of its four probes are there.
        (29, [flags, probes @ ..]) => {
            for (index, probe) in probes.as_chunks().0.iter().enumerate() {
                if flags >> (3 - index) & 1 == 1 {
                    add_probe(&mut fields, &(index + 1).to_string(), probe);
                }
            }
            fields["s_flag"] = u8::from(flags & 0x0f != 0).into();
            flags
        }
        _ => return None,
    };
    Some(if flags & RAW_MODE == 0 { Frame::Readings(fields) } else { Frame::Raw })
}

/// Entries of one or two probes' words, a byte of flags and a Unix time. Zeros stand for no entry.
fn datalog(bytes: &[u8]) -> Option<Frame> {
    let time = |entry: &[u8]| entry.last_chunk().map_or(0, |time| u32::from_be_bytes(*time));
    let span = |size: &usize| {
        let times = || bytes.chunks(*size).map(time);
        times().max().unwrap_or(0) - times().min().unwrap_or(0)
    };
    // 187 bytes fit both sizes. The wrong one scatters the times over decades.
    let sizes = [1, 2].map(|probes| probes * PROBE_BYTES + 5).into_iter();
    let size = sizes.filter(|size| bytes.len().is_multiple_of(*size)).min_by_key(span)?;
    let entries = bytes.chunks(size).filter(|entry| entry.iter().any(|byte| *byte != 0));
    let history: Vec<Value> = entries
        .map(|entry| {
            let mut fields = json!({ "timestamp": time(entry) });
            add_probes(&mut fields, &entry[..size - 5]);
            fields
        })
        .collect();
    match (bytes, &history[..]) {
        ([], _) => None,
        (_, []) => Some(Frame::Status),
        _ => Some(Frame::Readings(json!({ "history": history }))),
    }
}

fn add_probes(fields: &mut Value, bytes: &[u8]) {
    for (number, probe) in ["", "2"].into_iter().zip(bytes.as_chunks().0) {
        add_probe(fields, number, probe);
    }
}

fn add_probe(fields: &mut Value, number: &str, bytes: &[u8; PROBE_BYTES]) {
    let water = u16::from_be_bytes([bytes[0], bytes[1]]);
    let heat = i16::from_be_bytes([bytes[2], bytes[3]]);
    fields[format!("water_SOIL{number}")] = (f64::from(water) / 100.0).into();
    fields[format!("conduct_SOIL{number}")] = u16::from_be_bytes([bytes[4], bytes[5]]).into();
    // The maker's manual takes 0xffff, not 0x10000, from a negative temperature.
    fields[format!("temp_SOIL{number}")] = (f64::from(heat + i16::from(heat < 0)) / 100.0).into();
}
