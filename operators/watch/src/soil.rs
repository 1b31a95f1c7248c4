//! A field's crop and texture, and the water that they leave the crop.

use soilflow_records::{Crop, Real, Texture, real, record};
use soilflow_settings::RootZone;

/// An alert ends once this share of the readily available water is back.
const REFILLED: f64 = 0.2;

record! {
    /// What is known of a field's soil.
    #[derive(Default)]
    pub struct Soil {
        /// As the fields file spells it.
        pub crop: Option<String>,
        /// With where it is from, in words.
        pub texture: Option<(Texture, String)>,
    }
}

/// The class of the USDA's texture triangle, from percent of sand and of clay.
///
/// `None` if they are not the shares of one soil.
pub fn texture_class(sand: f64, clay: f64) -> Option<Texture> {
    let silt = 100.0 - sand - clay;
    // Shares that were rounded one by one can add up to a little over 100.
    if !(sand >= 0.0 && clay >= 0.0 && silt >= -1.0) {
        return None;
    }
    Some(match clay {
        _ if silt + 1.5 * clay < 15.0 => Texture::Sand,
        _ if silt + 2.0 * clay < 30.0 => Texture::LoamySand,
        35.0.. if sand > 45.0 => Texture::SandyClay,
        40.0.. if silt >= 40.0 => Texture::SiltyClay,
        40.0.. => Texture::Clay,
        20.0.. if sand > 45.0 && silt < 28.0 => Texture::SandyClayLoam,
        27.0.. if sand > 20.0 => Texture::ClayLoam,
        27.0.. => Texture::SiltyClayLoam,
        ..12.0 if silt >= 80.0 => Texture::Silt,
        _ if silt >= 50.0 => Texture::SiltLoam,
        7.0.. if sand <= 52.0 => Texture::Loam,
        _ => Texture::SandyLoam,
    })
}

/// Field capacity and wilting point in m³/m³: the middles of the ranges in FAO-56's table 19.
pub fn water_held(texture: Texture) -> (f64, f64) {
    match texture {
        Texture::Sand => (0.12, 0.045),
        Texture::LoamySand => (0.15, 0.065),
        Texture::SandyLoam => (0.23, 0.11),
        Texture::Loam => (0.25, 0.12),
        Texture::SiltLoam => (0.29, 0.15),
        Texture::Silt => (0.32, 0.17),
        Texture::SiltyClayLoam => (0.335, 0.205),
        Texture::SiltyClay => (0.36, 0.23),
        Texture::Clay => (0.36, 0.22),
        // The table lacks these. They follow Saxton and Rawls (2006) at 2.5% organic matter, and
        // at 60 and 25, 30 and 35, and 50 and 40 percent of sand and clay.
        Texture::SandyClayLoam => (0.27, 0.17),
        Texture::ClayLoam => (0.36, 0.22),
        Texture::SandyClay => (0.36, 0.25),
    }
}

/// How far a root zone may dry.
#[derive(Clone, Copy)]
pub(crate) struct Allowance {
    pub root_depth_cm: f64,
    pub limit: Real,
    pub clear_at: Real,
    texture: Texture,
    depletion: f64,
}

impl Allowance {
    /// From a rule, and its field's crop and texture. `None` if they leave something unknown.
    pub fn of(rule: &RootZone, crop: Option<Crop>, soil: Option<&Soil>) -> Option<Allowance> {
        let crop = rule.crop.or(crop);
        let root_depth_cm = rule.root_depth_cm.or(crop.map(|crop| crop.root_depth_cm))?.0;
        let depletion = rule.depletion.or(crop.map(|crop| crop.depletion))?.0;
        let texture = rule.texture.or_else(|| Some(soil?.texture.as_ref()?.0))?;
        let (capacity, wilting) = water_held(texture);
        // FAO-56, equations 82 and 83, for a unit of depth.
        let readily_available = depletion * (capacity - wilting);
        let used = |share: f64| real(((capacity - share * readily_available) * 1e4).round() / 1e4);
        let (limit, clear_at) = (used(1.0), used(1.0 - REFILLED));
        Some(Allowance { root_depth_cm, limit, clear_at, texture, depletion })
    }

    /// Where the limit comes from.
    pub fn explain(&self, rule: &RootZone, soil: Option<&Soil>) -> String {
        let Allowance { root_depth_cm, clear_at, texture, depletion, .. } = *self;
        let (capacity, wilting) = water_held(texture);
        let of_field = soil.and_then(|soil| soil.texture.as_ref());
        let source = of_field.filter(|_| rule.texture.is_none()).map_or("the rule", |of| &of.1);
        let crop = soil.and_then(|soil| soil.crop.as_deref());
        let crop = crop.filter(|_| rule.crop.is_none() && !sets_crop_values(rule));
        format!(
            "FAO-56: {} may use {:.0}% of the available water in the top {root_depth_cm} cm. \
             Typical {texture} ({source}) holds {capacity} at field capacity and {wilting} \
             at wilting point. An alert ends at {clear_at}.",
            crop.unwrap_or("the crop"),
            depletion * 100.0,
        )
    }
}

fn sets_crop_values(rule: &RootZone) -> bool {
    rule.root_depth_cm.is_some() && rule.depletion.is_some()
}

/// What to add, where a rule and a field make no [`Allowance`].
pub(crate) fn lacking(rule: &RootZone, is_in_field: bool, soil: Option<&Soil>) -> String {
    let whom = if is_in_field { "the field or the rule" } else { "the rule" };
    let mut notes = Vec::new();
    if !is_in_field {
        notes.push("The node lies in no field.".to_string());
    }
    if rule.crop.is_none() && !sets_crop_values(rule) {
        match soil.and_then(|soil| soil.crop.as_ref()).map(|name| name.parse::<Crop>()) {
            None => notes.push(format!("The crop is unknown: give {whom} a `crop`.")),
            Some(Err(unknown)) => notes.push(format!("{unknown}.")),
            Some(Ok(_)) => {}
        }
    }
    if rule.texture.is_none() && soil.is_none_or(|soil| soil.texture.is_none()) {
        notes.push(format!("The texture is unknown: give {whom} a `texture`, such as \"loam\"."));
    }
    notes.join(" ")
}
