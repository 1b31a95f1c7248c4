//! Why an uplink gave no reading, and the mapping that would give one.

use serde_json::{Value, json};

use super::fields::{find, paths};
use super::makers::{Channel, Maker};
use super::server::Uplink;
use crate::advice::Setting;
use crate::input::{Input, quoted};

const CODEC: &str = "Give the device its maker's decoder (codec, or payload formatter) on the \
                     network server";
pub(super) const RAW_MODE: &str = "it holds no moisture, as the probe is set to send raw values \
                                   (MOD=1). Set it back with AT+MOD=0";

pub(super) fn undecoded(uplink: &Uplink, preset: Option<Maker>, input: Input) -> String {
    let (length, port) = (uplink.payload().len(), uplink.port);
    let problem = format!("it has no decoded payload, only {length} bytes on port {port}. {CODEC}");
    let fitting = Maker::ALL.into_iter().find(|maker| maker.frame(uplink).is_some());
    match (fitting, preset) {
        (_, Some(maker)) => format!("{problem}: they do not fit the preset {}", maker.name()),
        (Some(maker), None) => {
            let preset = Setting::key("preset", maker.name());
            input.need(&problem, [preset.ask("in place of a decoder, if it is their soil probe")])
        }
        (None, None) => problem,
    }
}

pub(super) fn no_moisture(decoded: &Value, input: Input) -> String {
    if find(decoded, "DATALOG").is_some() {
        return "its DATALOG is not read, since it is no Dragino soil probe's or the message lacks \
                its bytes"
            .into();
    }
    let paths = paths(decoded);
    let is_likely = |path: &&String| {
        ["moist", "vwc", "water"].iter().any(|word| path.to_lowercase().contains(word))
    };
    let shown: Vec<String> = paths.iter().map(|path| quoted(path)).collect();
    let problem = format!("no moisture is known among its decoded fields, {}", shown.join(", "));
    let field = paths.iter().find(is_likely).map_or("ITS FIELD", |path| path);
    let column = Setting::entry("columns", "moisture", field).ask("if that is the soil's moisture");
    input.need(&problem, [column, which_unit()])
}

fn which_unit() -> Setting {
    Setting::entry("units", "moisture", "%").ask("or \"m3/m3\"")
}

pub(super) fn no_unit(field: &str, input: Input) -> String {
    input.need(&format!("nothing says whether {} is in percent", quoted(field)), [which_unit()])
}

pub(super) fn no_depths(channels: &[Channel], input: Input) -> String {
    let entry = |channel: &Channel| json!({ "depth_cm": null, "moisture": channel.moisture });
    let depths = Setting::key("depths", Value::from_iter(channels.iter().map(entry)));
    let problem = "the logger has several probes, and their depths are not known";
    input.need(problem, [depths.ask("with each probe's depth")])
}
