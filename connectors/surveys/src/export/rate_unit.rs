//! The units of application rates, and how ISO 11783-11 counts them.

/// Setpoint Volume Per Area Application Rate, in 0.01 mm³/m².
const VOLUME: u16 = 1;
/// Setpoint Mass Per Area Application Rate, in mg/m².
const MASS: u16 = 6;
/// Setpoint Count Per Area Application Rate, in 0.001 /m².
const COUNT: u16 = 11;

const ACRE_M2: f64 = 4_046.856_422_4;
const POUND_MG: f64 = 453_592.37;
const US_GALLON_MM3: f64 = 3_785_411.784;

/// An amount's spellings, its data dictionary identifier, and its size in mg, 0.01 mm³ or thousandths.
const AMOUNTS: [(&str, u16, f64); 15] = [
    ("kg", MASS, 1e6),
    ("g", MASS, 1e3),
    ("dt", MASS, 1e8),
    ("t tonne tonnes", MASS, 1e9),
    ("lb lbs pounds", MASS, POUND_MG),
    ("ton tons", MASS, 2000.0 * POUND_MG),
    ("l litre litres liter liters", VOLUME, 1e8),
    ("ml", VOLUME, 1e5),
    ("m3", VOLUME, 1e11),
    ("gal gallon gallons", VOLUME, 100.0 * US_GALLON_MM3),
    ("qt", VOLUME, 100.0 * US_GALLON_MM3 / 4.0),
    ("pt", VOLUME, 100.0 * US_GALLON_MM3 / 8.0),
    ("floz", VOLUME, 100.0 * US_GALLON_MM3 / 128.0),
    ("seeds seed sds plants kernels körner", COUNT, 1e3),
    ("kseeds ksds", COUNT, 1e6),
];
const AREAS: [(&str, f64); 3] = [("ha hectare", 1e4), ("ac acre a", ACRE_M2), ("m2", 1.0)];

/// The units that rates are given in. Others, such as t/ac or ton/ha, could mean two things.
const NAMES: [&str; 19] = [
    "kg/ha",
    "g/ha",
    "dt/ha",
    "t/ha",
    "g/m2",
    "lb/ac",
    "ton/ac",
    "l/ha",
    "ml/ha",
    "m3/ha",
    "gal/ac",
    "qt/ac",
    "pt/ac",
    "floz/ac",
    "seeds/ha",
    "seeds/m2",
    "seeds/ac",
    "kseeds/ha",
    "kseeds/ac",
];

/// A unit of an amount per area.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RateUnit {
    /// Its usual spelling.
    pub name: &'static str,
    /// The data dictionary identifier of its setpoint.
    pub ddi: u16,
    /// How many of that setpoint's steps one of it is.
    pub steps: f64,
}

impl RateUnit {
    /// Reads spellings such as `kg/ha`, `L ha-1` and `lbs per acre`.
    pub fn parse(text: &str) -> Result<RateUnit, String> {
        let plain =
            text.to_lowercase().replace('²', "2").replace('³', "3").replace("fl oz", "floz");
        let plain = plain.replace(" per ", "/").replace("m-2", "m2");
        let plain = plain.trim_end_matches("-1").trim_end_matches("⁻¹");
        let words: Vec<&str> =
            plain.split(['/', ' ', '·']).filter(|word| !word.is_empty()).collect();
        let has =
            |spellings: &str, word: &str| spellings.split(' ').any(|spelling| spelling == word);
        let known = || {
            let [amount, area] = words[..] else { return None };
            let (amounts, ddi, size) =
                AMOUNTS.iter().find(|(spellings, ..)| has(spellings, amount))?;
            let (areas, area_m2) = AREAS.iter().find(|(spellings, _)| has(spellings, area))?;
            let usual = format!("{}/{}", amounts.split(' ').next()?, areas.split(' ').next()?);
            Some(RateUnit {
                name: NAMES.iter().find(|name| **name == usual)?,
                ddi: *ddi,
                steps: size / area_m2,
            })
        };
        known().ok_or_else(|| format!("the unit {text:?} is none of {}", NAMES.join(", ")))
    }

    /// A rate in whole steps of the setpoint, if that is within 1% of it.
    pub fn setpoint(&self, rate: f64) -> Result<i32, String> {
        let (exact, name) = (rate * self.steps, self.name);
        if exact.round() > f64::from(i32::MAX) {
            Err(format!(
                "{rate} {name} is more than the {:.0} that ISOXML can hold",
                f64::from(i32::MAX) / self.steps
            ))
        } else if (exact.round() - exact).abs() > 0.01 * exact {
            Err(format!(
                "{rate} {name} is too fine for ISOXML, which counts in steps of {:.4} {name}",
                self.steps.recip()
            ))
        } else {
            Ok(exact.round() as i32)
        }
    }
}
