//! The seasons of common crops: FAO-56's tables 11, 12 and 17, as pyfao56 transcribes them.
//!
//! Where table 11 has several rows for a crop, this has one for a spring planting in a temperate
//! climate. Where it has none, the stages are a similar crop's. Forage has the mean of its cuttings.

use crate::Habit::{self, Annual, Perennial};
use crate::Season;

const ALL_YEAR: [u16; 4] = [60, 90, 120, 95];
const ORCHARD: [u16; 4] = [20, 70, 90, 30];
const MID_MARCH: Habit = Perennial(74);
const MID_APRIL: Habit = Perennial(105);

/// Names, habit, the days of each stage, the basal coefficients in hundredths, and the height in cm.
type Row = (&'static str, Habit, [u16; 4], [u8; 3], u16);

const CROPS: &[Row] = &[
    ("alfalfa,lucerne,clover", Perennial(1), ALL_YEAR, [90, 90, 90], 70),
    ("almond", MID_MARCH, [30, 50, 130, 30], [20, 85, 60], 500),
    ("apple,cherry,pear", MID_MARCH, ORCHARD, [35, 90, 65], 400),
    ("apricot,peach", MID_MARCH, ORCHARD, [35, 85, 60], 300),
    ("asparagus", Perennial(46), [90, 30, 200, 45], [15, 90, 20], 50),
    ("avocado", Perennial(1), ALL_YEAR, [50, 80, 70], 300),
    ("banana", Perennial(46), [120, 60, 180, 5], [60, 110, 105], 400),
    ("barley,oat,wheat,spring wheat", Annual, [20, 25, 60, 30], [15, 110, 15], 100),
    ("bean,dry bean", Annual, [20, 30, 40, 20], [15, 110, 25], 40),
    ("broccoli,brussels sprout", Annual, [35, 45, 40, 15], [15, 95, 85], 30),
    ("cabbage", Annual, [40, 60, 50, 15], [15, 95, 85], 40),
    ("canola,rapeseed,oilseed rape", Annual, [25, 35, 55, 30], [15, 110, 25], 60),
    ("carrot", Annual, [30, 40, 60, 20], [15, 95, 85], 30),
    ("cassava", Annual, [20, 40, 90, 60], [15, 70, 20], 100),
    ("cauliflower", Annual, [35, 50, 40, 15], [15, 95, 85], 40),
    ("celery", Annual, [25, 40, 45, 15], [15, 95, 90], 60),
    ("chickpea", Annual, [20, 30, 40, 20], [15, 95, 25], 40),
    ("citrus,orange,lemon", Perennial(1), ALL_YEAR, [65, 60, 65], 400),
    ("coffee", Perennial(1), ALL_YEAR, [80, 90, 90], 250),
    ("corn,maize", Annual, [30, 40, 50, 30], [15, 115, 50], 200),
    ("cotton", Annual, [30, 50, 55, 45], [15, 112, 45], 135),
    ("cucumber", Annual, [20, 30, 40, 15], [15, 95, 70], 30),
    ("faba bean", Annual, [20, 30, 35, 15], [15, 110, 105], 80),
    ("flax", Annual, [25, 35, 50, 40], [15, 105, 20], 120),
    ("garlic", Annual, [15, 25, 70, 40], [15, 90, 60], 30),
    ("grape,table grape", MID_MARCH, [20, 50, 75, 60], [15, 80, 40], 200),
    ("green bean", Annual, [20, 30, 30, 10], [15, 100, 80], 40),
    ("hop", MID_APRIL, [25, 40, 80, 10], [15, 100, 80], 500),
    ("kiwi", MID_MARCH, ORCHARD, [20, 100, 100], 300),
    ("lentil", Annual, [20, 30, 60, 40], [15, 105, 20], 50),
    ("lettuce", Annual, [20, 30, 15, 10], [15, 90, 90], 30),
    ("melon", Annual, [25, 35, 40, 20], [15, 100, 70], 40),
    ("millet", Annual, [20, 30, 55, 35], [15, 95, 20], 150),
    ("olive", MID_MARCH, [30, 90, 60, 185], [55, 65, 65], 400),
    ("onion", Annual, [15, 25, 70, 40], [15, 95, 65], 40),
    ("pasture,grass", Perennial(1), ALL_YEAR, [85, 85, 85], 22),
    ("pea", Annual, [15, 25, 35, 15], [15, 110, 105], 50),
    ("peanut,groundnut", Annual, [35, 45, 35, 25], [15, 110, 50], 40),
    ("pepper", Annual, [30, 35, 40, 20], [15, 100, 80], 70),
    ("pistachio", Perennial(46), [20, 60, 30, 40], [20, 105, 40], 400),
    ("potato", Annual, [30, 35, 50, 30], [15, 110, 65], 60),
    ("pumpkin", Annual, [25, 35, 35, 25], [15, 95, 70], 40),
    ("radish", Annual, [5, 10, 15, 5], [15, 85, 75], 30),
    ("rice", Annual, [30, 30, 60, 30], [100, 115, 57], 100),
    ("sorghum", Annual, [20, 35, 40, 30], [15, 100, 35], 150),
    ("soy,soybean", Annual, [20, 35, 60, 25], [15, 110, 30], 75),
    ("spinach", Annual, [20, 20, 20, 5], [15, 90, 85], 30),
    ("strawberry", MID_MARCH, ORCHARD, [30, 80, 70], 20),
    ("sugar beet", Annual, [50, 40, 50, 40], [15, 115, 50], 50),
    ("sugarcane", Annual, [35, 60, 190, 120], [15, 120, 70], 300),
    ("sunflower", Annual, [25, 35, 45, 25], [15, 110, 25], 200),
    ("sweet corn", Annual, [30, 30, 30, 10], [15, 110, 100], 150),
    ("sweet potato", Annual, [20, 30, 60, 40], [15, 110, 55], 40),
    ("tea", Perennial(1), ALL_YEAR, [90, 95, 90], 150),
    ("tomato", Annual, [30, 40, 45, 30], [15, 110, 70], 60),
    ("turnip", Annual, [15, 25, 20, 10], [15, 100, 85], 60),
    ("walnut", MID_APRIL, [20, 10, 130, 30], [40, 105, 60], 450),
    ("watermelon", Annual, [20, 30, 30, 30], [15, 95, 70], 40),
    ("wine grape", MID_APRIL, [30, 60, 40, 80], [15, 65, 40], 175),
    ("winter wheat", Annual, [160, 75, 75, 25], [15, 110, 15], 100),
    ("zucchini", Annual, [20, 30, 25, 15], [15, 90, 70], 30),
];

impl Season {
    /// A crop's, by its name in lower case and the singular.
    pub fn of(name: &str, root_depth_cm: f64, depletion: f64) -> Option<Season> {
        let &(_, habit, stage_days, kcb, height_cm) =
            CROPS.iter().find(|row| row.0.split(',').any(|known| known == name))?;
        Some(Season {
            habit,
            stage_days,
            kcb: kcb.map(|hundredths| f64::from(hundredths) / 100.0),
            height_m: f64::from(height_cm) / 100.0,
            root_depth_cm: Season::roots(root_depth_cm),
            depletion,
        })
    }
}
