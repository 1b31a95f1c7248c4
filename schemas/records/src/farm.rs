//! Where things are: fields, and the installations of nodes.

use std::collections::BTreeMap;
use std::sync::Arc;

use geo::orient::Direction;
use geo::{BoundingRect, GeodesicArea, Intersects, MultiPolygon, Orient, Point};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{NodeId, Real, Shared, Time, real};

crate::record! {
    /// A place in WGS 84 degrees.
    #[derive(Copy)]
    pub struct LonLat {
        /// East of Greenwich.
        pub lon: Real,
        /// North of the equator.
        pub lat: Real,
    }

    /// What is known of how a node's antenna array lies in the soil.
    #[derive(Copy, Default)]
    pub enum Placement {
        /// Antenna 1, the apex, is on top.
        Upright,
        /// Unknown.
        #[default]
        Any,
    }

    /// A relation between permittivity and moisture.
    #[derive(Copy)]
    #[serde(rename_all = "lowercase")]
    pub enum Curve {
        /// Fitted to the node model's training samples.
        Lab,
        /// Topp, Davis and Annan (1980), for mineral soil.
        Topp,
        /// Equation 1 of the SoilX paper, linear in √ε.
        Soilx,
    }

    /// The user's choice of curve for a node.
    #[derive(Copy, Default)]
    pub struct MoistureCurve {
        /// `None` leaves the choice to the node model.
        pub curve: Option<Curve>,
        /// Added to the node's moisture, in m³/m³.
        pub offset: Real,
    }

    /// One node in one place: a row of `nodes.csv`.
    pub struct Installation {
        /// The node.
        pub node_id: NodeId,
        /// Where it lies.
        pub position: Option<LonLat>,
        /// The first instant there.
        pub since: Option<Time>,
        /// The first instant after it was taken away.
        pub until: Option<Time>,
        /// How the array lies.
        pub placement: Placement,
        /// Below the surface.
        pub depth_cm: Option<Real>,
        /// The edge of the antenna tetrahedron.
        pub antenna_spacing_m: Real,
        /// How permittivity becomes moisture.
        pub moisture_curve: MoistureCurve,
    }

    /// Why a node or sample belongs to none of the farm's fields.
    pub enum Misplaced {
        /// With longitude and latitude exchanged, it would lie in this field.
        Swapped(String),
        /// With the other sign of its longitude or latitude, it would lie in this field.
        WrongSign(String),
        /// It lies outside every field.
        Outside,
        /// It names this field, which the farm does not have.
        UnknownField(String),
    }
}

impl Misplaced {
    /// A place itself, and then those that it may be a slip for: swapped, or with other signs.
    pub fn mistaken_for(LonLat { lon, lat }: LonLat) -> [LonLat; 5] {
        [(lon, lat), (lat, lon), (-lon, lat), (lon, -lat), (-lon, -lat)]
            .map(|(lon, lat)| LonLat { lon, lat })
    }

    /// What is wrong with a place, given the field at each of [`Misplaced::mistaken_for`].
    /// `None` if it lies in a field.
    pub fn of<'a>(fields: impl IntoIterator<Item = Option<&'a str>>) -> Option<Misplaced> {
        match fields.into_iter().enumerate().find_map(|(rank, field)| Some((rank, field?))) {
            Some((0, _)) => None,
            Some((1, field)) => Some(Misplaced::Swapped(field.into())),
            Some((_, field)) => Some(Misplaced::WrongSign(field.into())),
            None => Some(Misplaced::Outside),
        }
    }

    /// What happened to `what`, such as `node n1`, and what to do about it in `file`.
    pub fn problem(&self, what: &str, file: &str) -> String {
        match self {
            Misplaced::Swapped(field) => format!(
                "{what} lies in no field, and its lon and lat look swapped: the other way round \
                 it lies in the field {field:?}. Exchange them in {file}"
            ),
            Misplaced::WrongSign(field) => format!(
                "{what} lies in no field, but with the other sign of its lon or lat it lies in \
                 the field {field:?}. West and south are negative: correct it in {file}"
            ),
            Misplaced::Outside => format!(
                "{what} lies in no field, so it counts towards none. Correct its position in \
                 {file}, or add its field to the farm's boundaries"
            ),
            Misplaced::UnknownField(field) => format!(
                "{what} names the field {field:?}, which does not exist in the farm's boundaries. \
                 Give it a name from the table fields in {file}, or add that field"
            ),
        }
    }
}

impl LonLat {
    /// The great-circle distance to another place, in metres.
    pub fn distance_m(self, other: LonLat) -> f64 {
        use geo::{Distance, Haversine};
        Haversine.distance(self.point(), other.point())
    }

    /// West, south, east and north of a rectangle that is no larger than this place.
    pub fn bounds(self) -> [Real; 4] {
        [self.lon, self.lat, self.lon, self.lat]
    }

    /// As a geometry, with x the longitude.
    pub fn point(self) -> Point {
        Point::new(self.lon.0, self.lat.0)
    }
}

impl Installation {
    /// The defaults, which also stand for a node that `nodes.csv` does not list.
    pub fn unlisted(node_id: NodeId) -> Installation {
        Installation {
            node_id,
            position: None,
            since: None,
            until: None,
            placement: Placement::Any,
            depth_cm: None,
            antenna_spacing_m: real(0.132),
            moisture_curve: MoistureCurve::default(),
        }
    }

    /// Whether the node was there at an instant.
    pub fn covers(&self, time: Time) -> bool {
        self.since.is_none_or(|since| since <= time) && self.until.is_none_or(|until| time < until)
    }
}

crate::record! {
    /// A field of the farm.
    pub struct Field {
        /// Its name, unique on the farm.
        pub field_id: Arc<str>,
        /// What grows on it.
        pub crop: Option<String>,
        /// Such as `paddy`.
        pub land_use: Option<String>,
        /// The texture class of its soil, such as `sandy loam`.
        #[serde(default)]
        pub texture: Option<String>,
        /// All that the fields file says of it, as text, by [`Field::attribute_key`]. A date is
        /// `YYYY-MM-DD`. Where its parts differ, their values are joined by ` | `.
        #[serde(default)]
        pub attributes: Arc<BTreeMap<String, String>>,
        /// In WGS 84 degrees, with x the longitude.
        #[serde(serialize_with = "write_boundary", deserialize_with = "read_boundary")]
        pub boundary: Shared<MultiPolygon>,
    }
}

/// A Shapefile cuts an attribute's name to this many letters.
const SHAPEFILE_NAME_LENGTH: usize = 10;

fn write_boundary<S: Serializer>(
    boundary: &Shared<MultiPolygon>,
    to: S,
) -> Result<S::Ok, S::Error> {
    MultiPolygon::serialize(boundary, to)
}

fn read_boundary<'de, D: Deserializer<'de>>(from: D) -> Result<Shared<MultiPolygon>, D::Error> {
    MultiPolygon::deserialize(from).map(Shared::new)
}

/// West, south, east and north of an outline.
pub fn bounds_of(outline: &MultiPolygon) -> [Real; 4] {
    let (min, max) =
        outline.bounding_rect().map(|rect| (rect.min(), rect.max())).unwrap_or_default();
    [min.x, min.y, max.x, max.y].map(real)
}

impl Field {
    /// A field with no attributes.
    pub fn new(field_id: &str, boundary: MultiPolygon) -> Field {
        Field {
            field_id: field_id.into(),
            crop: None,
            land_use: None,
            texture: None,
            attributes: Arc::default(),
            boundary: Shared::new(boundary),
        }
    }

    /// An attribute's name as it is kept: `Target Yield` is `target_yield`.
    pub fn attribute_key(name: &str) -> String {
        let words = name.split(|letter: char| !letter.is_alphanumeric());
        words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_").to_lowercase()
    }

    /// The attribute of a key such as `planting_date`, also where a Shapefile has cut its name.
    pub fn attribute(&self, key: &str) -> Option<&str> {
        let cut = || self.attributes.get(key.get(..SHAPEFILE_NAME_LENGTH)?.trim_end_matches('_'));
        self.attributes.get(key).or_else(cut).map(String::as_str)
    }

    /// Its area on the WGS 84 ellipsoid.
    pub fn area_ha(&self) -> Real {
        real(self.boundary.orient(Direction::Default).geodesic_area_signed().abs() / 1e4)
    }

    /// West, south, east and north, in degrees.
    pub fn bounds(&self) -> [Real; 4] {
        bounds_of(&self.boundary)
    }

    /// The one of some fields that lies at a place. Where fields overlap or touch, the first by name.
    pub fn at<'a>(fields: impl IntoIterator<Item = &'a Field>, place: LonLat) -> Option<&'a Field> {
        let holders = fields.into_iter().filter(|field| field.boundary.intersects(&place.point()));
        holders.min_by_key(|field| &field.field_id)
    }

    /// The one of some fields that has a name, in another letter case if none is spelt the same.
    pub fn named<'a>(fields: impl IntoIterator<Item = &'a Field>, name: &str) -> Option<&'a Field> {
        let lower = name.to_lowercase();
        let alike = fields.into_iter().filter(|field| field.field_id.to_lowercase() == lower);
        alike.min_by_key(|field| (*field.field_id != *name, &field.field_id))
    }
}
