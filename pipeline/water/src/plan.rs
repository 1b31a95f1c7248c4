//! A field's crop, soil and irrigation, from its facts and its settings.

use chrono::Datelike;
use soilflow_records::{Crop, Day};
use soilflow_settings::{FieldWater, Water};
use soilflow_watch::water_held;
use soilflow_water_model::{Canopy, Habit, Plot, Season, Soil, Supply};

use crate::calendar::date;
use crate::graph::FieldFacts;

/// About that of sprinklers and pivots.
const EFFICIENCY: f64 = 0.85;
/// The root zone of a node with no crop.
const ROOT_DEPTH_CM: f64 = 60.0;

/// How far off a field capacity that the user sets is taken to be, in m³/m³.
const SET_CAPACITY_SD: f64 = 0.015;
/// Sown in autumn, these stand through the winter.
const WINTERING: [&str; 6] = ["wheat", "barley", "oat", "canola", "rapeseed", "oilseed rape"];

/// All that a field's balance depends on but weather, logs and readings.
#[derive(Clone, Debug)]
pub(crate) struct Plan {
    /// Or a sentence for each fact that is missing.
    pub crop: Result<Planting, Vec<String>>,
    /// The root zone on days with no crop.
    pub root_depth_cm: f64,
    /// The field capacity of its texture, and the one that is set.
    pub capacity: [Option<f64>; 2],
    pub supply: Supply,
    pub area_ha: f64,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Planting {
    pub season: Season,
    pub start: Day,
    pub soil: Soil,
}

impl Planting {
    pub fn canopy(&self, day: Day) -> Option<Canopy> {
        self.season.on(day.0 - self.start.0)
    }
}

/// Whether it was planted from August to December where winters are cold, or half a year off in the south.
fn is_sown_in_autumn(facts: &FieldFacts, own: &FieldWater) -> bool {
    let (planted, latitude) = (start(facts, own, None), facts.centre.lat.0);
    let autumn = if latitude > 0.0 { 8..=12 } else { 2..=6 };
    latitude.abs() > 35.0 && planted.is_ok_and(|day| autumn.contains(&date(day).month()))
}

fn season(facts: &FieldFacts, own: &FieldWater, section: &str) -> Result<Season, String> {
    let name = own.crop.as_deref().or(facts.crop.as_deref());
    let known = name.and_then(Crop::known_name);
    if known == Some("rice") && own.depletion.is_none() {
        return Err(format!(
            "Rice is kept near saturation, and the balance holds no standing water. \
             For upland rice, set `depletion` under {section}."
        ));
    }
    let listed = known.and_then(|name| {
        let crop = name.parse::<Crop>().ok()?;
        let of = |name| Season::of(name, crop.root_depth_cm.0, crop.depletion.0);
        let winters = WINTERING.contains(&name) && is_sown_in_autumn(facts, own);
        let stage_days = of(if winters { "winter wheat" } else { name })?.stage_days;
        Some(Season { stage_days, ..of(name)? })
    });
    let described = || {
        Some(Season {
            habit: Habit::Annual,
            stage_days: own.stage_days?,
            kcb: own.kcb?,
            height_m: 1.0,
            root_depth_cm: Season::roots(own.root_depth_cm?),
            depletion: own.depletion?,
        })
    };
    let season = listed.or_else(described).ok_or_else(|| match name {
        Some(name) => format!(
            "soilflow does not know the crop {name:?}: set `kcb`, `stage_days`, `root_depth_cm` \
             and `depletion` under {section}."
        ),
        None => "The crop is unknown: give the field a `crop`.".into(),
    })?;
    Ok(Season {
        stage_days: own.stage_days.unwrap_or(season.stage_days),
        kcb: own.kcb.unwrap_or(season.kcb),
        root_depth_cm: own.root_depth_cm.map_or(season.root_depth_cm, Season::roots),
        depletion: own.depletion.unwrap_or(season.depletion),
        ..season
    })
}

fn start(facts: &FieldFacts, own: &FieldWater, habit: Option<Habit>) -> Result<Day, String> {
    let planted = own.planted.map_or(facts.planted.clone(), |day| Ok(Some(day)));
    match (planted.map_err(|cause| format!("In the fields file, {cause}."))?, habit) {
        (Some(day), _) => Ok(day),
        // That day of 1970, or in the south half a year later.
        (None, Some(Habit::Perennial(day))) => {
            Ok(Day(i32::from(day) - 1 + if facts.centre.lat.0 < 0.0 { 183 } else { 0 }))
        }
        (None, _) => Err("The planting date is unknown: give the field `planted`.".into()),
    }
}

fn soil(facts: &FieldFacts, own: &FieldWater, section: &str) -> Result<Soil, String> {
    let typical = facts.texture.map(water_held);
    let capacity = own.field_capacity.or(typical.map(|(capacity, _)| capacity));
    // A capacity that is set keeps the texture's available water.
    let moved = typical.zip(capacity).map(|((full, dry), own)| (own - full + dry).max(0.3 * own));
    match capacity.zip(own.wilting_point.or(moved)) {
        Some((capacity, wilting)) if wilting < capacity => {
            let soil = Soil::new(capacity, wilting);
            Ok(Soil {
                capacity_sd: own.field_capacity.map_or(soil.capacity_sd, |_| SET_CAPACITY_SD),
                ..soil
            })
        }
        Some(_) => Err(format!("The `wilting_point` under {section} is above field capacity.")),
        None => Err(format!(
            "The texture is unknown: give the field a `texture`, such as \"loam\", \
             or set `field_capacity` and `wilting_point` under {section}."
        )),
    }
}

impl Plan {
    /// Of a field, or of a node that lies in none.
    pub fn of(facts: Option<&FieldFacts>, settings: &Water) -> Plan {
        let own = facts.map(|facts| settings.field(&facts.field_id)).unwrap_or_default();
        let efficiency = own.efficiency.or(settings.efficiency).unwrap_or(EFFICIENCY);
        let mut plan = Plan {
            crop: Err(Vec::new()),
            root_depth_cm: own.root_depth_cm.unwrap_or(ROOT_DEPTH_CM),
            capacity: [None, own.field_capacity],
            supply: Supply { gross_mm: 0.0, efficiency, wetted: own.wetted.unwrap_or(1.0) },
            area_ha: 0.0,
        };
        let Some(facts) = facts else { return plan };
        let section = format!("[water.fields.{:?}] in farm.toml", facts.field_id);
        let season = season(facts, &own, &section);
        let start = start(facts, &own, season.as_ref().ok().map(|season| season.habit));
        plan.root_depth_cm = season.as_ref().map_or(plan.root_depth_cm, |own| own.root_depth_cm[1]);
        plan.capacity[0] = facts.texture.map(|texture| water_held(texture).0);
        plan.area_ha = facts.area_ha.0;
        plan.crop = match (season, start, soil(facts, &own, &section)) {
            (Ok(season), Ok(start), Ok(soil)) => Ok(Planting { season, start, soil }),
            (a, b, c) => Err([a.err(), b.err(), c.err()].into_iter().flatten().collect()),
        };
        plan
    }

    /// `None` on a day with no balance.
    pub fn plot(&self, day: Day) -> Option<Plot> {
        let planting = self.crop.as_ref().ok()?;
        Some(Plot { canopy: planting.canopy(day)?, soil: planting.soil })
    }

    pub fn root_depth_cm(&self, day: Day) -> f64 {
        self.plot(day).map_or(self.root_depth_cm, |plot| plot.canopy.root_depth_cm)
    }
}
