//! Each field's crop and texture, which set its root-zone limits.

use std::sync::Arc;

use soilflow_engine::Collection;
use soilflow_records::{Field, Real, TOPSOIL_FROM_CM, Texture, record};
use soilflow_tables::{Latest, ZoneRow};
use soilflow_watch::{Soil, texture_class};

record! {
    /// The better comes first.
    enum Basis {
        Lab,
        SoilMap,
    }
}

/// By field. The texture is as the fields file gives it, else by the lab, else by the soil map.
pub(super) fn soils<'s>(
    fields: Collection<'s, (Arc<str>, Field)>,
    lab: Collection<'s, Latest>,
    zones: Collection<'s, ZoneRow>,
) -> Collection<'s, (Arc<str>, Soil)> {
    let fractions = lab.flat_map(|row| {
        let is_topsoil = row.depth_from_cm.is_none_or(|top| top.0 <= TOPSOIL_FROM_CM);
        let value =
            row.value.filter(|_| is_topsoil && ["sand", "clay"].contains(&&*row.property))?;
        Some((row.field_id?, (row.property, value)))
    });
    let measured = fractions.group(|_, fractions| {
        let percent = |name: &str| Some(fractions.iter().rfind(|(own, _)| **own == *name)?.1.0);
        Some((Basis::Lab, texture_class(percent("sand")?, percent("clay")?)?))
    });
    let mapped = zones.key_by(|zone| zone.field_id.clone()).group(|_, zones| {
        let area: Real = zones.iter().map(|zone| zone.area_ha).sum();
        let mean = |of: fn(&ZoneRow) -> Option<Real>| {
            let sum: Option<Real> = zones.iter().map(|zone| Some(of(zone)? * zone.area_ha)).sum();
            Some((sum? / area).0)
        };
        Some((Basis::SoilMap, texture_class(mean(|zone| zone.sand)?, mean(|zone| zone.clay)?)?))
    });
    fields.cogroup(measured.concat(mapped), |_, fields, found: &[&(Basis, Texture)]| {
        let field = fields.first()?;
        let given = field.texture.as_ref().and_then(|name| name.parse().ok());
        let texture = match (given, found.first()) {
            (Some(texture), _) => Some((texture, "the fields file".into())),
            (None, Some((Basis::Lab, texture))) => Some((*texture, "lab samples".into())),
            (None, Some((Basis::SoilMap, texture))) => Some((*texture, "the soil map".into())),
            (None, None) => None,
        };
        Some(Soil { crop: field.crop.clone(), texture })
    })
}
