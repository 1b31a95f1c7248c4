//! SigMF recordings (sigmf.org), with soilflow's extension fields.

use serde_json::{Value, json};
use soilflow_records::{Capture, Kind, NodeId, SampleType, real};

use crate::advice::Setting;
use crate::input::{Context, Input, quoted};
use crate::instant::{FIRST_NODE_YEAR, instant, plausible};
use crate::limits::{MIB, MOST_JSON_VALUES, check_bytes, check_json, check_name};

const DATATYPES: [(&str, SampleType); 4] = [
    ("cf32_le", SampleType::Cf32),
    ("ci16_le", SampleType::Ci16),
    ("ci8", SampleType::Ci8),
    ("cu8", SampleType::Cu8),
];
const USUAL_CHIRPS_PER_ANTENNA: f64 = 1.5;
const LARGEST_METADATA: usize = MIB;
/// The most bytes of samples. A 3 s packet at 2 million `cf32_le` samples a second has 46 MiB.
pub const LARGEST_RECORDING: usize = 256 * MIB;

/// Reads a recording from its metadata and its sample bytes.
pub fn capture(meta: &[u8], data: Vec<u8>, context: &Context) -> Result<Capture, String> {
    capture_in(meta, &data, context).map(|(capture, iq)| Capture { iq: iq.into(), ..capture })
}

/// The same, with the samples left where they are: [`Capture::iq`] is empty.
pub fn capture_in<'a>(
    meta: &[u8],
    iq: &'a [u8],
    context: &Context,
) -> Result<(Capture, &'a [u8]), String> {
    let input = Input::new(context, Some(Kind::Chirps));
    check_bytes(meta.len(), LARGEST_METADATA, "the SigMF metadata")?;
    check_bytes(iq.len(), LARGEST_RECORDING, "the recording")?;
    let meta = encoding_rs::UTF_8.decode(meta).0;
    check_json(&meta, MOST_JSON_VALUES)?;
    let meta: Value = serde_json::from_str(&meta)
        .map_err(|error| format!("the SigMF metadata is broken JSON: {error}"))?;
    if !meta["global"].is_object() {
        return Err("the SigMF metadata has no \"global\" object".into());
    }
    let segments = meta["captures"].as_array().map_or(0, Vec::len);
    if segments != 1 {
        return Err(format!(
            "the SigMF metadata has {segments} segments in \"captures\"; one packet needs one"
        ));
    }
    let fields = Fields { global: &meta["global"], segment: &meta["captures"][0], input };

    let sample_type = fields.sample_type()?;
    let sample_rate_hz = fields.positive("core:sample_rate", None)?;
    let (bandwidth_hz, carrier_hz, spreading_factor, node_id) = input.gather(|input| {
        let fields = Fields { global: fields.global, segment: fields.segment, input };
        Ok((
            fields.positive("soilflow:bandwidth", Some("125000"))?,
            fields.positive("core:frequency", Some("915e6"))?,
            fields.positive("soilflow:spreading_factor", Some("9"))?,
            fields.node_id()?,
        ))
    })?;
    if bandwidth_hz < 7_800.0 {
        return Err(format!(
            "soilflow:bandwidth is {bandwidth_hz} Hz, less than LoRa's narrowest, 7800"
        ));
    }
    if sample_rate_hz < bandwidth_hz {
        return Err(format!(
            "core:sample_rate, {sample_rate_hz} Hz, is below the bandwidth, {bandwidth_hz} Hz"
        ));
    }
    if carrier_hz < 1e6 {
        return Err(format!("core:frequency is {carrier_hz}, which is no LoRa carrier in Hz"));
    }
    if spreading_factor.fract() != 0.0 || !(7.0..=12.0).contains(&spreading_factor) {
        return Err(format!("soilflow:spreading_factor is {spreading_factor}, not one of 7 to 12"));
    }
    let chirps_per_antenna = match fields.number("soilflow:chirps_per_antenna")? {
        Some(chirps) if chirps <= 0.0 => {
            return Err(format!("soilflow:chirps_per_antenna is {chirps}, not above 0"));
        }
        chirps => chirps.unwrap_or(USUAL_CHIRPS_PER_ANTENNA),
    };
    let datetime = fields.get("core:datetime").and_then(Value::as_str);
    let datetime = datetime.ok_or("the SigMF metadata has no core:datetime")?;
    let time = instant(datetime.trim(), input.mapping.date_order, input.mapping.time_zone, input)
        .map_err(|reason| format!("core:datetime: {reason}"))?;
    check_name(&node_id)?;
    let capture = Capture {
        node_id,
        time: plausible(time, FIRST_NODE_YEAR, input)?,
        revision: fields.whole("soilflow:revision")?,
        sample_type,
        sample_rate_hz: real(sample_rate_hz),
        carrier_hz: real(carrier_hz),
        bandwidth_hz: real(bandwidth_hz),
        spreading_factor: spreading_factor as u8,
        chirps_per_antenna: real(chirps_per_antenna),
        iq: Vec::new(),
    };
    Ok((capture, fields.samples(iq, sample_type)?))
}

/// The text of a capture's `.sigmf-meta` file.
pub fn sigmf_meta(capture: &Capture) -> String {
    let datatype =
        DATATYPES.iter().find(|(_, own)| *own == capture.sample_type).map(|found| found.0);
    let mut meta = json!({
        "global": {
            "core:version": "1.2.0",
            "core:datatype": datatype,
            "core:sample_rate": capture.sample_rate_hz.0,
            "core:extensions": [{ "name": "soilflow", "version": "1.0.0", "optional": true }],
            "soilflow:node_id": &*capture.node_id,
            "soilflow:spreading_factor": capture.spreading_factor,
            "soilflow:bandwidth": capture.bandwidth_hz.0,
            "soilflow:chirps_per_antenna": capture.chirps_per_antenna.0,
        },
        "captures": [{
            "core:sample_start": 0,
            "core:frequency": capture.carrier_hz.0,
            "core:datetime": capture.time.to_string(),
        }],
        "annotations": [],
    });
    if let Some(revision) = capture.revision {
        meta["global"]["soilflow:revision"] = revision.into();
    }
    format!("{meta:#}\n")
}

struct Fields<'a> {
    global: &'a Value,
    segment: &'a Value,
    input: Input<'a>,
}

/// A field's name without its namespace, which is its name among a mapping's constants.
fn bare(name: &str) -> &str {
    name.split_once(':').map_or(name, |(_, bare)| bare)
}

fn text_of(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), |text| text.trim().into())
}

impl Fields<'_> {
    fn get(&self, name: &str) -> Option<&Value> {
        [self.segment, self.global]
            .into_iter()
            .find_map(|part| part.get(name).filter(|value| !value.is_null()))
    }

    fn number(&self, name: &str) -> Result<Option<f64>, String> {
        if let Some(number) = self.get(name).and_then(Value::as_f64) {
            return Ok(Some(number));
        }
        let text = self.get(name).map(text_of).or_else(|| self.input.mapping.constant(bare(name)));
        let Some(text) = text else { return Ok(None) };
        let number = text.parse::<f64>().ok().filter(|number| number.is_finite());
        number
            .map(Some)
            .ok_or_else(|| format!("{name} is {}, which is not a number", quoted(&text)))
    }

    fn whole<T: std::str::FromStr>(&self, name: &str) -> Result<Option<T>, String> {
        let Some(text) = self.get(name).map(text_of) else { return Ok(None) };
        let number = text.strip_suffix(".0").unwrap_or(&text).parse();
        number.map(Some).map_err(|_| {
            format!("{name} is {}, which is not a whole number in range", quoted(&text))
        })
    }

    /// A number that must be there. With an `example`, a mapping may supply it.
    fn positive(&self, name: &str, example: Option<&str>) -> Result<f64, String> {
        match self.number(name)? {
            Some(number) if number > 0.0 => Ok(number),
            Some(number) => Err(format!("{name} is {number}, not above 0")),
            None => Err(self.lacks(name, example)),
        }
    }

    fn lacks(&self, name: &str, example: Option<&str>) -> String {
        let problem = format!("the SigMF metadata has no {name}");
        match example {
            Some(value) => {
                let value = serde_json::from_str::<Value>(value).unwrap_or_default();
                let setting = Setting::entry("constants", bare(name), value);
                self.input.need(&problem, [setting.ask("the sender's own")])
            }
            None => problem,
        }
    }

    fn node_id(&self) -> Result<NodeId, String> {
        let own = self.get("soilflow:node_id").filter(|id| id.is_string() || id.is_number());
        let own = own.map(text_of).filter(|id| !id.is_empty());
        let key = self.input.context.key.map(str::trim).filter(|key| !key.is_empty());
        match (own, key) {
            (Some(own), Some(key)) if own != key => Err(format!(
                "the message's key, {}, contradicts soilflow:node_id, {}",
                quoted(key),
                quoted(&own)
            )),
            (Some(own), _) => Ok(own.into()),
            (None, Some(key)) => Ok(key.into()),
            (None, None) => match self.input.mapping.constant("node_id") {
                Some(constant) => Ok(constant.into()),
                None => Err(self.lacks("soilflow:node_id", Some("\"node-01\""))),
            },
        }
    }

    fn sample_type(&self) -> Result<SampleType, String> {
        let name = self
            .get("core:datatype")
            .map(text_of)
            .ok_or_else(|| self.lacks("core:datatype", None))?;
        // Single bytes have no order, though some writers give them one.
        let name = name.to_ascii_lowercase().replace("8_le", "8").replace("8_be", "8");
        DATATYPES.iter().find(|(own, _)| *own == name).map(|found| found.1).ok_or_else(|| {
            let why = match &name {
                name if name.starts_with('r') => "holds real samples, and phases need complex ones",
                name if name.ends_with("_be") => "is big-endian",
                _ => "is not supported",
            };
            format!("core:datatype {} {why}: use cf32_le, ci16_le, ci8 or cu8", quoted(&name))
        })
    }

    /// The bytes of the segment's samples, to whose first `core:datetime` refers.
    fn samples<'a>(&self, iq: &'a [u8], sample_type: SampleType) -> Result<&'a [u8], String> {
        if let Some(channels) =
            self.whole::<u64>("core:num_channels")?.filter(|channels| *channels != 1)
        {
            return Err(format!("core:num_channels is {channels}; only one channel can be read"));
        }
        if self.get("core:metadata_only") == Some(&Value::Bool(true)) {
            return Err("core:metadata_only is set, so there are no samples".into());
        }
        let count = |name| self.whole::<usize>(name).map(Option::unwrap_or_default);
        let start = match (count("core:sample_start")?, count("core:offset")?) {
            (start, 0) => start,
            (start, offset) if start == offset || start == 0 => 0,
            // Writers disagree on whether the one counts from the other.
            _ => return Err("core:sample_start and core:offset are both set, and differ".into()),
        };
        let size = sample_type.bytes_per_sample();
        let first = start.saturating_mul(size).saturating_add(count("core:header_bytes")?);
        let end = iq.len().saturating_sub(count("core:trailing_bytes")?);
        if iq.is_empty() {
            return Err("the recording is truncated: it has no samples".into());
        }
        if first >= end {
            return Err(format!(
                "the recording is truncated: core:header_bytes, core:sample_start and core:trailing_bytes leave none of its {} bytes",
                iq.len()
            ));
        }
        if !(end - first).is_multiple_of(size) {
            return Err(format!(
                "the recording is truncated: {} bytes are not a whole number of {size}-byte samples",
                end - first
            ));
        }
        Ok(&iq[first..end])
    }
}
