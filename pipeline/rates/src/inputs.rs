//! Finding the value of each name in a formula, among a zone's soil and its field's attributes.

use std::cmp::Reverse;
use std::time::Duration;

use soilflow_records::{Field, Real};
use soilflow_settings::Recommendation;
use soilflow_tables::{EARLIER_ZONES, FIELD_MEAN, MAP, ZONE_SAMPLES, ZoneEstimate};

use crate::formula::Input;

/// In `methods`, it stands for a result whose sheet names none.
const UNSTATED: &str = "unstated";
/// What a zone's value may rest on, from the strongest to the weakest.
const BASES: [&str; 4] = [ZONE_SAMPLES, MAP, EARLIER_ZONES, FIELD_MEAN];
/// A value that is this much older than another gives way to it, whatever each rests on.
const OUTDATED: Duration = Duration::from_hours(365 * 24);

/// What a name in a formula stands for.
pub(crate) struct Name {
    pub input: Input,
    /// Whether it is that of a property which labs report. No attribute stands in for one.
    pub is_analyte: bool,
    /// The lab methods that the formula holds for. With none, any.
    methods: Vec<String>,
}

/// A name's value in one zone.
pub(crate) enum Found<'a> {
    Soil(&'a ZoneEstimate),
    Text(Option<&'a str>),
    Number(Option<f64>),
}

fn letters(text: &str) -> String {
    text.to_lowercase().replace(|letter: char| !letter.is_alphanumeric(), "")
}

/// The greater, the weaker.
pub(crate) fn weakness(value: &ZoneEstimate) -> usize {
    BASES.iter().position(|basis| *basis == value.rests_on).unwrap_or(BASES.len())
}

impl Name {
    pub fn new(input: Input, recommendation: &Recommendation) -> Result<Name, String> {
        let name = &input.name;
        let is_analyte = soilflow_formats::property_named(name).is_ok_and(|known| known == *name);
        if is_analyte && input.is_text {
            return Err(format!("{name} is a number, and stands beside text"));
        }
        // As a sheet's header would be read, so that `Mehlich III` is `mehlich-3`.
        let spelled = |method: &String| {
            let known = soilflow_formats::property_of(&format!("Zn {method} (mg/kg)"));
            known.and_then(|(.., method)| method).unwrap_or_else(|| method.to_lowercase())
        };
        let methods = recommendation.methods.get(name).into_iter().flatten().map(spelled).collect();
        Ok(Name { input, is_analyte, methods })
    }

    /// Whether it names a property by some method. `p_olsen` names `p` by Olsen's, and `p` names
    /// `p_olsen` too where `methods` asks for that.
    fn is_of(&self, property: &str, method: Option<&str>) -> bool {
        let with_method = |name: &str| Some(format!("{name}_{}", letters(method?)));
        let name = Some(self.input.name.as_str());
        name == Some(property)
            || name == with_method(property).as_deref()
            || !self.methods.is_empty()
                && Some(property) == with_method(&self.input.name).as_deref()
    }

    /// `h2o` takes in `h2o 1:2.5`.
    fn takes(&self, method: Option<&str>) -> bool {
        let method = method.unwrap_or(UNSTATED);
        let fits = |asked: &String| {
            let rest = method.strip_prefix(asked.as_str());
            letters(asked) == letters(method)
                || rest.is_some_and(|rest| !rest.starts_with(char::is_alphanumeric))
        };
        self.methods.is_empty() || self.methods.iter().any(fits)
    }

    /// Whether a property by some method may be its value.
    pub fn accepts(&self, property: &str, method: Option<&str>) -> bool {
        self.is_of(property, method) && self.takes(method)
    }

    /// Its value, or why it has none. Of several results it takes the best founded that is recent.
    pub fn find<'a>(
        &self,
        field: &'a Field,
        soil: &'a [ZoneEstimate],
    ) -> Result<Found<'a>, String> {
        let Input { name, is_text, has_default } = &self.input;
        let usable =
            soil.iter().filter(|it| !is_text && self.accepts(&it.property, it.method.as_deref()));
        let since = usable.clone().filter_map(|it| it.time).max().map(|time| time - OUTDATED);
        let rank =
            |it: &&ZoneEstimate| (it.time < since, weakness(it), Reverse(it.time), it.depth_cm);
        if let Some(best) = usable.min_by_key(rank) {
            return Ok(Found::Soil(best));
        }
        if self.is_analyte || !self.methods.is_empty() {
            return Err(self.lack(soil));
        }
        let attribute = match name.as_str() {
            "field_id" => Some(&*field.field_id),
            "crop" => field.crop.as_deref(),
            "land_use" => field.land_use.as_deref(),
            "texture" => field.texture.as_deref(),
            _ => field.attribute(name),
        };
        match attribute {
            None if !has_default => Err(format!("the field has no {name}")),
            text if *is_text => Ok(Found::Text(text)),
            None => Ok(Found::Number(None)),
            Some(text) => match number(text) {
                None => Err(format!("the field's {name} is {text:?}, which is not a plain number")),
                number => Ok(Found::Number(number)),
            },
        }
    }

    fn lack(&self, soil: &[ZoneEstimate]) -> String {
        let name = &self.input.name;
        let is_alike = |it: &&ZoneEstimate| {
            self.is_of(&it.property, it.method.as_deref())
                || name.strip_prefix(&it.property).is_some_and(|rest| rest.starts_with('_'))
                    && soilflow_formats::property_of(name).is_some_and(|own| own.0 == it.property)
        };
        let Some(other) = soil.iter().find(is_alike) else {
            return format!("there is no value of {name}");
        };
        let asked = if self.methods.is_empty() { name.clone() } else { self.methods.join(" or ") };
        match &other.method {
            Some(method) => format!(
                "{} is by the method {method}, and the formula asks for {asked}",
                other.property
            ),
            None => format!(
                "the lab sheet names no method for {}, and the formula asks for {asked}",
                other.property
            ),
        }
    }
}

/// With a point or a comma before its decimals. `8,500` could be either, and so is none.
fn number(text: &str) -> Option<f64> {
    let is_doubtful = text.split_once(',').is_some_and(|(_, rest)| rest.len() == 3);
    text.replace(',', ".").parse().ok().filter(|number: &f64| number.is_finite() && !is_doubtful)
}

impl Found<'_> {
    /// As in `p = 12 mg/kg (olsen, zone samples)`.
    pub fn in_words(&self, name: &str) -> String {
        let figure = |value: Real| format!("{:.3e}", value.0).parse().unwrap_or(value.0);
        match self {
            Found::Soil(ZoneEstimate { value, low, high, unit, method, rests_on, .. }) => {
                let bounds = low
                    .zip(*high)
                    .map(|(low, high)| format!("{} to {}", figure(low), figure(high)));
                let shown =
                    value.map(|value| figure(value).to_string()).or(bounds).unwrap_or_default();
                let unit = if unit == "pH" { String::new() } else { format!(" {unit}") };
                let method = method.iter().map(|method| format!("{method}, ")).collect::<String>();
                format!("{name} = {shown}{unit} ({method}{rests_on})")
            }
            Found::Text(Some(text)) => format!("{name} = {text}"),
            Found::Number(Some(number)) => format!("{name} = {number}"),
            Found::Text(None) | Found::Number(None) => format!("no {name}"),
        }
    }
}
