//! The classes of a soil map or a reference: a symbol, a name, and shares of sand, silt and clay.

use serde::{Deserialize, Serialize};
use soilflow_records::{Kind, LonLat};

use super::{Plan, SurveyRows, Surveyed, Tally, gathered};
use crate::advice::Setting;
use crate::columns::{self, Columns, Source};
use crate::header::{Header, squash};
use crate::input::{Context, Input, quoted};
use crate::number::{Numbers, Size};
use crate::role::{Role, role};
use crate::table::Cell;

const SYMBOL: Role = role(
    "symbol",
    "symbol klassenzeichen klassenzei klz bodenschätzung bodenschaetzung bodenart musym mapunit muname \
     soiltype soilclass soilunit texture textureclass soiltexture class soil series soilseries zone \
     label unit type name",
);
const NAME: Role =
    role("name", "texture textureclass soiltexture muname mapunitname bodenart description name");
const SHARES: [Role; 3] = [
    role("sand", "sand sand% sandpct sandpercent sandperc sandtotal sandtotalr sandcontent"),
    role(
        "silt",
        "silt silt% siltpct siltpercent siltperc silttotal silttotalr siltcontent schluff",
    ),
    role("clay", "clay clay% claypct claypercent clayperc claytotal claytotalr claycontent ton"),
];
/// What the three shares add up to: as fractions, in percent, and in g/kg.
const WHOLES: [f64; 3] = [1.0, 100.0, 1000.0];

/// What a soil map says of one polygon or point.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SoilClass {
    /// Its symbol, or else its shares in words.
    pub symbol: String,
    /// A longer name, which may hold a texture class.
    pub name: Option<String>,
    /// Sand, silt and clay in percent, where attributes give them.
    pub texture: Option<[f64; 3]>,
}

impl SoilClass {
    /// A class with no symbol, from three shares in any one unit.
    pub fn of_shares(shares: [f64; 3]) -> Option<SoilClass> {
        let texture = in_percent(shares, &WHOLES)?.map(f64::round);
        Some(SoilClass {
            symbol: in_words(texture),
            name: None,
            texture: in_percent(texture, &WHOLES),
        })
    }
}

fn in_words([sand, silt, clay]: [f64; 3]) -> String {
    format!("{sand:.0}/{silt:.0}/{clay:.0}")
}

/// Shares that add up to one of some wholes within a tenth, scaled to add up to 100.
fn in_percent(shares: [f64; 3], wholes: &[f64]) -> Option<[f64; 3]> {
    let sum: f64 = shares.iter().sum();
    let is_whole = wholes.iter().any(|whole| (sum / whole - 1.0).abs() <= 0.1);
    (is_whole && shares.iter().all(|share| *share >= 0.0))
        .then(|| shares.map(|share| share * 100.0 / sum))
}

#[derive(PartialEq)]
struct Classes {
    symbol: Option<Source>,
    name: Option<Source>,
    shares: [Option<Source>; 3],
    /// What the shares add up to, if the mapping or a header says.
    whole: Option<f64>,
    described: String,
}

impl Classes {
    fn find(columns: &Columns, only_symbol: bool) -> Result<Classes, String> {
        let mut shares = [None, None, None];
        for (source, role) in shares.iter_mut().zip(SHARES).filter(|_| !only_symbol) {
            *source = columns.find(role)?;
        }
        if shares.iter().flatten().count() < 2 {
            shares.iter().flatten().for_each(|share| columns.not_read(share));
            shares = [None, None, None];
        }
        let has_shares = shares.iter().any(Option::is_some);
        let alone = (columns.headers.len() == 1).then_some(Source::Column(0));
        let symbol = columns.find(SYMBOL)?.or(alone);
        if symbol.is_none() && !has_shares {
            let symbol = Setting::entry("columns", "symbol", "ITS HEADER");
            return Err(columns.needs("the soil's class", [symbol.ask("or sand, silt and clay")]));
        }
        let header = |source: &Option<Source>| match source {
            Some(Source::Column(index)) => Some(&columns.headers[*index]),
            _ => None,
        };
        let whole_of = |unit: &String| match squash(unit).as_str() {
            "fraction" | "gg" | "kgkg" => Some(1.0),
            "%" | "percent" => Some(100.0),
            "gkg" => Some(1000.0),
            _ => None,
        };
        let mapped = SHARES.iter().find_map(|role| columns.input.mapping.units.get(role.name));
        let unknown = |unit| {
            format!("the unit {} of sand, silt and clay is none of %, g/kg, fraction", quoted(unit))
        };
        let mapped = mapped.map(|unit| whole_of(unit).ok_or_else(|| unknown(unit))).transpose()?;
        let noted =
            shares.iter().filter_map(header).flat_map(|header| &header.notes).find_map(whole_of);
        let roles = [SYMBOL].into_iter().chain(SHARES).zip([&symbol].into_iter().chain(&shares));
        let described = roles.filter_map(|(role, source)| {
            Some(format!("{} from {}", role.name, quoted(&header(source)?.text)))
        });
        let described = described.collect::<Vec<_>>().join("; ");
        let ranked =
            columns.free().filter_map(|(index, own)| Some((own.rank(NAME.headers)?, index)));
        let name = ranked.min().map(|(_, index)| Source::Column(index));
        for (source, role) in [(&name, NAME), (&symbol, SYMBOL)] {
            if let Some(Source::Column(index)) = source {
                columns.read_as(*index, role.name, None);
            }
        }
        Ok(Classes { symbol, name, shares, whole: mapped.or(noted), described })
    }

    fn texture(&self, row: &[Cell], numbers: &Numbers) -> Result<Option<[f64; 3]>, String> {
        let mut shares = [None; 3];
        for (share, source) in shares.iter_mut().zip(&self.shares) {
            let read = source
                .as_ref()
                .map_or(Ok(None), |source| numbers.read(source.cell(row), Size::Small))?;
            *share = read.map(|(share, _)| share);
        }
        let (given, sum) = (shares.iter().flatten().count(), shares.iter().flatten().sum::<f64>());
        // Maps give water and built land zeros.
        if given < 2 || sum == 0.0 {
            return Ok(None);
        }
        // A share that is left out is the rest. In percent, no soil has under 1 of the other two.
        let rest = self.whole.unwrap_or(if sum <= 1.0 { 1.0 } else { 100.0 }) - sum;
        let shares = shares.map(|share| share.unwrap_or(rest));
        let texture =
            in_percent(shares, self.whole.as_ref().map_or(&WHOLES[..], std::slice::from_ref));
        texture
            .map(Some)
            .ok_or_else(|| format!("sand, silt and clay of {shares:?} do not make up a whole"))
    }
}

impl Plan for Classes {
    type Value = SoilClass;

    fn read(&self, row: &[Cell], numbers: &Numbers) -> Result<Option<SoilClass>, String> {
        let texture = self.texture(row, numbers)?;
        let symbol = columns::name(self.symbol.as_ref(), row, numbers.input)?.map(|symbol| {
            // A measured reference reads the same with a decimal comma.
            match numbers.parse(symbol, false, Size::Any) {
                Ok((number, "")) if symbol.contains(',') => number.to_string(),
                _ => symbol.to_owned(),
            }
        });
        let name = columns::name(self.name.as_ref(), row, numbers.input).ok().flatten();
        let class = |symbol| SoilClass { symbol, name: name.map(Into::into), texture };
        Ok(symbol.or(texture.map(in_words)).map(class))
    }
}

/// Reads the classes of a soil map's rows. With `only_symbol`, sand, silt and clay are passed over.
pub fn soil_classes<Shape: From<LonLat>>(
    rows: SurveyRows<Shape>,
    only_symbol: bool,
    context: &Context,
) -> Result<Surveyed<Shape, SoilClass>, String> {
    let input = Input::new(context, Some(Kind::SoilMaps));
    let knows =
        |header: &Header| SHARES.iter().chain([&SYMBOL]).any(|role| role.is_named_by(header));
    gathered(rows, input, |rows, input| {
        let tally = Tally::of(rows, &knows, input, |columns| Classes::find(columns, only_symbol))?;
        let described = tally.plans.first().map(|plan| plan.described.clone()).unwrap_or_default();
        Ok(tally.finish(described))
    })
}
