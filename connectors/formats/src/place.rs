//! Positions, in degrees or in a mapped coordinate system.

use soilflow_records::{LonLat, real};

use crate::advice::Setting;
use crate::columns::{Columns, Source};
use crate::header::Header;
use crate::input::quoted;
use crate::number::{Numbers, Size, is_missing};
use crate::role::{Role, role};
use crate::table::Cell;

const LON: Role = role(
    "lon",
    "lon longitude long lng londd longitudedd londeg gpslon gpslongitude decimallongitude",
);
const LAT: Role =
    role("lat", "lat latitude latdd latitudedd latdeg gpslat gpslatitude decimallatitude");
const X: Role = role("lon", "easting x pointx xcoord coordx utmx utme east");
const Y: Role = role("lat", "northing y pointy ycoord coordy utmy utmn north");

pub(crate) const WHICH_COLUMN: &str = "each a header, or a column's number from 1";

/// What to ask of an input in which no position was found.
pub(crate) fn place_questions() -> [Setting; 2] {
    ["lon", "lat"].map(|name| Setting::entry("columns", name, "ITS HEADER").ask(WHICH_COLUMN))
}

pub(crate) fn is_coordinate(header: &Header) -> bool {
    [LON, LAT, X, Y].iter().any(|role| role.is_named_by(header))
}

/// The two columns of a position.
pub(crate) struct PlaceColumns {
    east: Source,
    north: Source,
    /// Whether the headers say longitude and latitude, and not just x and y.
    pub named_degrees: bool,
    uses_crs: bool,
}

impl PlaceColumns {
    pub fn find(columns: &Columns) -> Result<Option<PlaceColumns>, String> {
        let pair = |east, north| Ok::<_, String>(columns.peek(east)?.zip(columns.peek(north)?));
        let (degrees, grid) = (pair(LON, LAT)?, pair(X, Y)?);
        // Beside a pair in degrees, the mapping's CRS describes the other pair.
        let uses_crs = degrees.is_none() || grid.is_none() || degrees == grid;
        let named_degrees = degrees.is_some();
        let Some((east, north)) = degrees.or(grid) else { return Ok(None) };
        let crs = columns.input.mapping.crs.as_deref().filter(|_| uses_crs);
        for (source, name) in [(&east, "lon"), (&north, "lat")] {
            if let Source::Column(index) = source {
                columns.read_as(*index, name, Some(crs.unwrap_or("°")));
            }
        }
        Ok(Some(PlaceColumns { east, north, named_degrees, uses_crs }))
    }

    pub fn read(&self, row: &[Cell], numbers: &Numbers) -> Result<Option<LonLat>, String> {
        let input = numbers.input;
        let crs = input.mapping.crs.as_deref().filter(|_| self.uses_crs);
        let size = if crs.is_none() && self.named_degrees { Size::Small } else { Size::Any };
        let east = coordinate(self.east.cell(row), ["E", "W"], size, numbers)?;
        let north = coordinate(self.north.cell(row), ["N", "S"], size, numbers)?;
        let (x, y) = match (east, north) {
            (Some(x), Some(y)) => (x, y),
            (None, None) => return Ok(None),
            _ => return Err("the position has only one of its two coordinates".into()),
        };
        if x == 0.0 && y == 0.0 {
            return Err("the position 0, 0 is what a GPS without a fix reports".into());
        }
        let is_nmea = || {
            let [east, north] = [&self.east, &self.north].map(|own| own.cell(row).text.as_str());
            self.named_degrees && is_nmea(east, north)
        };
        let (lon, lat) = match crs.filter(|crs| !crs.eq_ignore_ascii_case("EPSG:4326")) {
            None if is_nmea() => {
                input.infer("positions are in degrees and minutes, as NMEA writes them");
                (from_nmea(x)?, from_nmea(y)?)
            }
            Some(crs) => {
                (input.context.to_lon_lat)(crs, x, y).map(|place| (place.lon.0, place.lat.0))?
            }
            None => (x, y),
        };
        let fits = |lon: f64, lat: f64| lon.abs() <= 180.0 && lat.abs() <= 90.0;
        // Metres on a plot's own grid are small numbers too, but round ones.
        let is_round = |value: f64| ((value * 100.0).round() - value * 100.0).abs() < 1e-7;
        let may_be_metres = crs.is_none() && !self.named_degrees && is_round(x) && is_round(y);
        if fits(lon, lat) && !may_be_metres {
            Ok(Some(LonLat { lon: real(lon), lat: real(lat) }))
        } else if fits(lat, lon) && !may_be_metres {
            Err(format!(
                "latitude and longitude look swapped: {lat} is no latitude, but {lon} could be"
            ))
        } else if crs.is_some() || (self.named_degrees && x.abs().max(y.abs()) <= 360.0) {
            Err(format!("longitude {lon}, latitude {lat} is not a place on Earth"))
        } else {
            let mut problem = format!("the coordinates {x}, {y} look projected, and need a crs");
            if self.named_degrees && x.abs() <= 18_000.0 && y.abs() <= 9_000.0 {
                problem += ". If they are degrees and minutes, as in 5210.5N, no crs is right: \
                            end each with its N, S, E or W";
            }
            let crs = Setting::key("crs", "EPSG:32614");
            Err(input.need(&problem, [crs.ask("the code of their system; degrees are EPSG:4326")]))
        }
    }
}

/// Whether a position is spelled `00130.25W`, `5210.5N`. Decimal degrees have at most three and two
/// digits before the mark, and grid coordinates at least six.
fn is_nmea(east: &str, north: &str) -> bool {
    let digits = |text: &str| {
        let is_letter = |letter: char| letter.is_ascii_alphabetic();
        let number = text.strip_suffix(is_letter).or(text.strip_prefix(is_letter))?.trim();
        let whole = number.split(['.', ',']).next()?;
        whole.bytes().all(|byte| byte.is_ascii_digit()).then_some(whole.len())
    };
    matches!((digits(east), digits(north)), (Some(..=5), Some(4)) | (Some(4..=5), Some(..=4)))
}

fn from_nmea(angle: f64) -> Result<f64, String> {
    let minutes = angle % 100.0;
    if minutes.abs() >= 60.0 {
        return Err(format!("{} is not an angle in degrees and minutes", angle.abs()));
    }
    Ok((angle / 100.0).trunc() + minutes / 60.0)
}

/// A plain number, or an angle such as `96.61 W` or `39°06'12"N`.
fn coordinate(
    cell: &Cell,
    [plus, minus]: [&str; 2],
    size: Size,
    numbers: &Numbers,
) -> Result<Option<f64>, String> {
    // −99 is a longitude in Kansas, so most codes for a missing number do not apply.
    if is_missing(&cell.text, numbers.input)
        || cell.text.parse().is_ok_and(|v: f64| v == -9999.0 || v == -999.0)
    {
        return Ok(None);
    }
    let text = cell.text.to_ascii_uppercase();
    let without = |letter| text.strip_suffix(letter).or(text.strip_prefix(letter));
    let angle = without(plus).or(without(minus)).unwrap_or(&text).trim();
    let unreadable =
        || format!("{} is not a coordinate that counts {plus} or {minus}", quoted(&cell.text));
    let parts: Vec<&str> = match angle.contains(['°', 'º']) {
        true => angle
            .split(['°', 'º', '\'', '′', '"', '″'])
            .map(str::trim)
            .filter(|part| !part.is_empty())
            .collect(),
        false => vec![angle],
    };
    if !(1..=3).contains(&parts.len()) {
        return Err(unreadable());
    }
    let mut magnitude = 0.0;
    for (part, per_degree) in parts.into_iter().zip([1.0, 60.0, 3600.0]) {
        let (value, rest) = numbers
            .parse(part, cell.typed, size)
            .map_err(|reason| format!("coordinate {reason}"))?;
        if !rest.is_empty() || (per_degree > 1.0 && !(0.0..60.0).contains(&value)) {
            return Err(unreadable());
        }
        magnitude += value.abs() / per_degree;
    }
    let negative = without(minus).is_some() || angle.starts_with(['-', '−']);
    Ok(Some(if negative { -magnitude } else { magnitude }))
}
