//! Each field's crop and texture, which set its root-zone limits.

use std::collections::BTreeMap;
use std::sync::Arc;

use soilflow_history::Soils;
use soilflow_records::{Real, Shared, record};
use soilflow_tables::Latest;
use soilflow_watch::{Soil, texture_class};

use crate::combine::{group, values};
use crate::soil::TOPSOIL_FROM_CM;
use crate::zones::Zones;
use crate::{Collection, Fields};

record! {
    /// The fields come first.
    enum Fact {
        Fields(Shared<Fields>),
        /// A field's percentage of a fraction, by a source.
        Fraction(Arc<str>, String, String, Real),
    }
}

const LAB: &str = "lab samples";
const MAP: &str = "the soil map";

/// The texture is as the fields file gives it, else by the lab, else by the soil map.
///
/// There is always exactly one record.
pub(crate) fn soils<'s>(
    fields: Collection<'s, Shared<Fields>>,
    lab: Collection<'s, Latest>,
    zones: Collection<'s, Zones>,
) -> Collection<'s, Soils> {
    let measured = lab.flat_map(|row| {
        let is_topsoil = row.depth_from_cm.is_none_or(|top| top.0 <= TOPSOIL_FROM_CM);
        let value =
            row.value.filter(|_| is_topsoil && ["sand", "clay"].contains(&&*row.property))?;
        Some(Fact::Fraction(row.field_id?, LAB.into(), row.property.to_string(), value))
    });
    let mapped = zones.flat_map(|Zones { zoned, .. }| {
        let rows = || zoned.zones.iter().map(|(row, _)| row);
        let area: Real = rows().map(|row| row.area_ha).sum();
        let sand: Option<Real> = rows().map(|row| Some(row.sand? * row.area_ha)).sum();
        let clay: Option<Real> = rows().map(|row| Some(row.clay? * row.area_ha)).sum();
        let fact = |(name, sum): (&str, Option<Real>)| {
            Some(Fact::Fraction(zoned.order.field_id.clone(), MAP.into(), name.into(), sum? / area))
        };
        [("sand", sand), ("clay", clay)].into_iter().filter_map(fact).collect::<Vec<_>>()
    });
    let facts = fields.map(Fact::Fields).concatenate([measured, mapped]).map(|fact| ((), fact));
    values(group(facts, |(), facts| {
        let (Fact::Fields(fields), facts) = facts.split_first()? else { return None };
        let mut fractions = BTreeMap::new();
        for fact in facts {
            if let Fact::Fraction(field, source, name, percent) = fact {
                fractions.insert((&**field, source.as_str(), name.as_str()), percent.0);
            }
        }
        let soils = fields.all().map(|field| {
            let by = |source: &'static str| {
                let percent = |name| fractions.get(&(&*field.field_id, source, name)).copied();
                Some((texture_class(percent("sand")?, percent("clay")?)?, source.to_string()))
            };
            let given = field.texture.map(|texture| (texture, "the fields file".to_string()));
            let texture = given.or_else(|| by(LAB)).or_else(|| by(MAP));
            (field.field_id.clone(), Soil { crop: field.crop.clone(), texture })
        });
        Some(Arc::new(soils.collect()))
    }))
}
