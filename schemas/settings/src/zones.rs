//! The `[zones]` section.

use std::collections::BTreeMap;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use soilflow_records::ZoneRecipe;

/// More zones than this are finer than a spreader follows.
const MOST_ZONES: usize = 12;

/// How to divide the fields.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Zones {
    all: ZoneRecipe,
    fields: BTreeMap<String, ZoneRecipe>,
    /// Sand, silt and clay in percent for a soil map's symbols, in place of soilflow's own. It
    /// cannot be set for one field.
    pub textures: BTreeMap<String, [f64; 3]>,
}

impl<'de> Deserialize<'de> for Zones {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Zones, D::Error> {
        fn read<T: serde::de::DeserializeOwned + Default>(
            value: Option<toml::Value>,
        ) -> Result<T, String> {
            let read = value.map(T::deserialize).transpose();
            read.map(Option::unwrap_or_default).map_err(|error| error.message().to_string())
        }
        let zones = |mut table: toml::Table| {
            let (fields, textures) =
                (read(table.remove("fields"))?, read(table.remove("textures"))?);
            let zones = Zones { all: read(Some(table.into()))?, fields, textures };
            zones.check().map(|()| zones)
        };
        zones(toml::Table::deserialize(deserializer)?)
            .map_err(|cause| D::Error::custom(format!("[zones]: {cause}")))
    }
}

impl Zones {
    /// The recipe for one field: what its own section sets, over what holds for all.
    pub fn recipe(&self, field_id: &str) -> ZoneRecipe {
        let all = self.all.clone();
        let own = self.fields.iter().find(|(name, _)| name.eq_ignore_ascii_case(field_id));
        let Some(own) = self.fields.get(field_id).or(own.map(|(_, own)| own)) else { return all };
        ZoneRecipe {
            count: own.count.or(all.count),
            cell_m: own.cell_m.or(all.cell_m),
            fusion: own.fusion.or(all.fusion),
            method: own.method.or(all.method),
            weights: all.weights.into_iter().chain(own.weights.clone()).collect(),
            smoothing_m: own.smoothing_m.or(all.smoothing_m),
            min_area_m2: own.min_area_m2.or(all.min_area_m2),
            min_width_m: own.min_width_m.or(all.min_width_m),
        }
    }

    /// The fields that have a section of their own.
    pub fn named_fields(&self) -> impl Iterator<Item = &String> {
        self.fields.keys()
    }

    fn check(&self) -> Result<(), String> {
        for recipe in self.fields.values().chain([&self.all]) {
            if recipe.count.is_some_and(|count| !(1..=MOST_ZONES).contains(&count)) {
                return Err(format!("count must be from 1 to {MOST_ZONES}"));
            }
            if !(recipe.cell_side_m().0 > 0.0 && recipe.cell_side_m().is_finite()) {
                return Err("cell_m must be above 0".into());
            }
            let sizes = [recipe.smoothing_m, recipe.min_area_m2, recipe.min_width_m];
            let mut numbers = sizes.iter().flatten().chain(recipe.weights.values());
            if let Some(number) = numbers.find(|number| !(0.0..=1e7).contains(&number.0)) {
                return Err(format!("{number} is not a usable weight or size"));
            }
        }
        let is_texture = |parts: &[f64; 3]| {
            parts.iter().all(|part| *part >= 0.0)
                && (parts.iter().sum::<f64>() - 100.0).abs() <= 2.0
        };
        match self.textures.iter().find(|(_, parts)| !is_texture(parts)) {
            Some((symbol, _)) => {
                Err(format!("sand, silt and clay of {symbol:?} must add up to 100"))
            }
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use soilflow_records::{ZoneSource, real};

    use crate::Settings;

    #[test]
    fn a_field_overrides_only_what_it_sets() {
        let text = "[zones]\ncount = 3\nsmoothing_m = 9\nweights = { eca = 2 }\n\
                    [zones.fields.North]\ncount = 4\nweights = { yield = 1 }";
        let zones = Settings::parse(text).unwrap().zones;
        let (north, south) = (zones.recipe("north"), zones.recipe("south"));
        assert_eq!((north.count, south.count), (Some(4), Some(3)));
        assert_eq!(north.smoothing_m, Some(real(9.0)));
        assert_eq!(
            north.weights,
            [(ZoneSource::Eca, real(2.0)), (ZoneSource::Yield, real(1.0))].into()
        );
    }

    #[test]
    fn settings_that_cannot_work_are_refused_with_the_cause() {
        for (body, cause) in [
            ("count = 0", "from 1 to 12"),
            ("cont = 3", "unknown field `cont`"),
            ("weights = { ecaa = 1 }", "expected one of `eca`"),
            ("weights = { eca = -1 }", "not a usable weight"),
            ("textures = { Sl = [0.8, 0.15, 0.05] }", "add up to 100"),
        ] {
            let message = Settings::parse(&format!("[zones]\n{body}")).unwrap_err().to_string();
            assert!(message.contains(cause), "{message}");
        }
    }
}
