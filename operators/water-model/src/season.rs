//! A crop through its season.

/// Roots start at this depth: FAO-56's annex 8 gives 15 to 20 cm.
const SEEDLING_ROOTS_CM: f64 = 20.0;
const SEEDLING_HEIGHT_M: f64 = 0.05;
/// A crop may stand this long after its last stage, since the tables' lengths are only typical.
const LATE_HARVEST_DAYS: i32 = 30;
/// The basal coefficient of bare or dormant land.
const BARE_KCB: f64 = 0.15;

/// How a crop's seasons follow each other.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Habit {
    /// It is planted for each, and its roots grow with its leaves.
    Annual,
    /// It keeps its roots. In the north, it typically starts to grow on this day of the year.
    Perennial(u16),
}

/// The numbers of FAO-56's tables 11, 12, 17 and 22 for one crop.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Season {
    /// Whether it is planted each year.
    pub habit: Habit,
    /// The lengths of the initial, development, middle and late stage.
    pub stage_days: [u16; 4],
    /// The basal coefficient at first, in the middle and at the end.
    pub kcb: [f64; 3],
    /// When fully grown.
    pub height_m: f64,
    /// At first and when fully grown.
    pub root_depth_cm: [f64; 2],
    /// The share of the available water that it can use without stress, at 5 mm a day.
    pub depletion: f64,
}

/// A crop on one day.
#[derive(Clone, Copy, Debug)]
pub struct Canopy {
    /// The basal crop coefficient.
    pub kcb: f64,
    /// Of the plants.
    pub height_m: f64,
    /// How deep the roots reach.
    pub root_depth_cm: f64,
    /// As in [`Season`].
    pub depletion: f64,
}

impl Season {
    /// With the usual depth of a seedling's roots.
    pub fn roots(full_depth_cm: f64) -> [f64; 2] {
        [SEEDLING_ROOTS_CM.min(full_depth_cm), full_depth_cm]
    }

    /// The days after planting on which an annual crop may still stand.
    pub fn last_day(&self) -> i32 {
        self.stage_days.iter().map(|days| i32::from(*days)).sum::<i32>() + LATE_HARVEST_DAYS
    }

    /// So many days after the season starts: figure 34 and equation 66. `None` where no crop stands.
    pub fn on(&self, day: i32) -> Option<Canopy> {
        let is_annual = self.habit == Habit::Annual;
        let day = if is_annual { day } else { (4 * day).rem_euclid(1461) / 4 };
        let is_over = !(0..=self.last_day()).contains(&day);
        if is_annual && is_over {
            return None;
        }
        let [initial, development, middle, late] = self.stage_days.map(f64::from);
        let through =
            |start: f64, days: f64| ((f64::from(day) - start) / days.max(1.0)).clamp(0.0, 1.0);
        let (grown, aged) =
            (through(initial, development), through(initial + development + middle, late));
        let ([first, most, last], [shallow, deep]) = (self.kcb, self.root_depth_cm);
        let kcb = first + grown * (most - first) + aged * (last - most);
        let size = if is_annual { grown } else { 1.0 };
        Some(Canopy {
            kcb: if is_over { BARE_KCB } else { kcb },
            height_m: SEEDLING_HEIGHT_M + size * (self.height_m - SEEDLING_HEIGHT_M),
            root_depth_cm: shallow + size * (deep - shallow),
            depletion: self.depletion,
        })
    }
}

impl Canopy {
    /// The share of the ground that it shades: equation 76.
    pub(crate) fn cover(&self, kc_max: f64) -> f64 {
        let share = ((self.kcb - BARE_KCB) / (kc_max - BARE_KCB)).max(0.0);
        libm::pow(share, 1.0 + 0.5 * self.height_m).min(0.99)
    }
}
