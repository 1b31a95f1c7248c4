//! Numbers as people read them: in familiar units, and with no more digits than they deserve.

use soilflow_records::Real;
use soilflow_tables::Latest;

/// A unit of the tables, as it is shown.
#[derive(Clone, Copy)]
pub struct Unit<'a> {
    /// From the stored number to the shown one.
    pub factor: f64,
    /// Empty for pH.
    pub label: &'a str,
}

impl<'a> Unit<'a> {
    pub fn of(stored: &'a str) -> Unit<'a> {
        match stored {
            "m3/m3" | "1" => Unit { factor: 100.0, label: "%" },
            "pH" => Unit { factor: 1.0, label: "" },
            "g/cm3" => Unit { factor: 1.0, label: "g/cm³" },
            label => Unit { factor: 1.0, label },
        }
    }

    /// A number that is already in this unit, with its label.
    pub fn after(self, number: &str) -> String {
        let space = if ["", "%", "°"].contains(&self.label) { "" } else { "\u{a0}" };
        format!("{number}{space}{}", self.label)
    }

    /// A limit or a lab's result, which is shown as it was given.
    pub fn exact(self, stored: f64) -> String {
        self.after(&significant(stored * self.factor, 4))
    }
}

/// The power of ten of a number's first digit.
fn magnitude(number: f64) -> i32 {
    if number.is_normal() { number.abs().log10().floor() as i32 } else { 0 }
}

/// With `place` the power of ten of the last digit.
fn to_place(number: f64, place: i32, round: fn(f64) -> f64) -> String {
    let step = 10f64.powi(place);
    // 0.29 × 100 is 28.999…, which must not be floored to 28.
    let steps = round((number / step * 1e6).round() / 1e6);
    // Adding zero turns −0 into 0.
    format!("{:.*}", (-place).max(0) as usize, steps * step + 0.0)
}

/// At most this many significant digits, and no trailing zeros.
pub fn significant(number: f64, digits: i32) -> String {
    let text = to_place(number, magnitude(number) + 1 - digits, f64::round);
    match text.contains('.') {
        true => text.trim_end_matches('0').trim_end_matches('.').into(),
        false => text,
    }
}

/// A rate, which is shown as the spreader gets it.
pub fn as_given(number: f64) -> String {
    significant(number, 6)
}

pub fn hectares(area: Real) -> String {
    significant(area.0, if area.0 < 1000.0 { 3 } else { 4 }) + "\u{a0}ha"
}

/// An amount of a product, in tonnes if it is of so many kilograms.
pub fn total(
    amount: Option<Real>,
    low: Option<Real>,
    high: Option<Real>,
    unit: &str,
) -> Amount<'_> {
    let is_tonnes = unit == "kg" && amount.is_some_and(|amount| amount.0 >= 1000.0);
    let [amount, low, high] =
        [amount, low, high].map(|part| Some(part? / if is_tonnes { 1000.0 } else { 1.0 }));
    Amount::new(amount, low, high, if is_tonnes { "t" } else { unit }).with_digits(3)
}

/// A chance or a share. It is never rounded to certainty.
pub fn percent(share: f64) -> String {
    match share {
        _ if (0.995..1.0).contains(&share) => "over 99%".into(),
        _ if share > 0.0 && share <= 0.005 => "under 1%".into(),
        _ => format!("{:.0}%", share * 100.0),
    }
}

/// A value with its interval. Any part may be missing.
#[derive(Clone, Copy)]
pub struct Amount<'a> {
    value: Option<f64>,
    low: Option<f64>,
    high: Option<f64>,
    limit: Option<f64>,
    /// The coarsest place that its last digit may have.
    coarsest: i32,
    pub unit: Unit<'a>,
}

impl<'a> Amount<'a> {
    pub fn new(value: Option<Real>, low: Option<Real>, high: Option<Real>, unit: &'a str) -> Self {
        let unit = Unit::of(unit);
        let [value, low, high] = [value, low, high].map(|part| Some(part?.0 * unit.factor));
        Amount { value, low, high, limit: None, coarsest: i32::MAX, unit }
    }

    pub fn of(row: &'a Latest) -> Self {
        Amount::new(row.value, row.low, row.high, &row.unit)
    }

    /// Keeps the digits that show which side of a limit the value is on.
    pub fn beside(self, limit: Option<Real>) -> Self {
        Amount { limit: limit.map(|limit| limit.0 * self.unit.factor), ..self }
    }

    /// Keeps so many digits however wide its interval is, as an amount to apply or to order must.
    pub fn with_digits(self, digits: i32) -> Self {
        Amount { coarsest: magnitude(self.value.unwrap_or(0.0)) + 1 - digits, ..self }
    }

    /// The power of ten of the last digit: at most a quarter of the interval's width, or the third
    /// significant digit if that is coarser or there is no interval.
    pub fn place(&self) -> i32 {
        let third_digit = magnitude(self.value.or(self.high).or(self.low).unwrap_or(0.0)) - 2;
        match self.low.zip(self.high) {
            Some((low, high)) if high > low => {
                magnitude((high - low) / 4.0).min(self.coarsest).max(third_digit)
            }
            _ => third_digit,
        }
    }

    /// The value without its unit, or the bound if that is all that the lab gave.
    pub fn number(&self) -> String {
        let Some(value) = self.value else {
            return match (self.low, self.high) {
                (_, Some(high)) => format!("<\u{a0}{}", significant(high, 3)),
                (Some(low), None) => format!(">\u{a0}{}", significant(low, 3)),
                (None, None) => "–".into(),
            };
        };
        let side = |number: f64, limit: f64| ((number - limit) * 1e9).round().clamp(-1.0, 1.0);
        let keeps_side = |text: &String| match (self.limit, text.parse()) {
            (Some(limit), Ok(shown)) => side(shown, limit) == side(value, limit),
            _ => true,
        };
        let to_finer = |digits| to_place(value, self.place() - digits, f64::round);
        (0..4).map(to_finer).find(keeps_side).unwrap_or_else(|| to_finer(4))
    }

    pub fn with_unit(&self) -> String {
        self.unit.after(&self.number())
    }

    /// The interval, rounded outwards.
    pub fn interval(&self) -> Option<String> {
        let (low, high) =
            self.value.and(self.low.zip(self.high)).filter(|(low, high)| low < high)?;
        let place = self.place();
        let (low, high) = (to_place(low, place, f64::floor), to_place(high, place, f64::ceil));
        Some(if low.starts_with('-') {
            format!("{low} to {high}")
        } else {
            format!("{low}–{high}")
        })
    }
}

impl std::fmt::Display for Amount<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.with_unit())?;
        self.interval().map_or(Ok(()), |interval| write!(f, " ({interval})"))
    }
}
