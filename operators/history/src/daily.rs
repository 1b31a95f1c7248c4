//! Each day's mean trusted moisture, by depth.

use chrono::{Offset, TimeZone};
use chrono_tz::Tz;
use soilflow_records::{Day, NodeId, Real, Time, real, record};

use crate::DayState;

const MICROS_PER_HOUR: f64 = 3.6e9;

type DepthAndDate = (Option<Real>, Day);

record! {
    /// All of a node's trusted moisture on one UTC day. It replaces what was said of that day before.
    pub struct DailyMoisture {
        /// The node.
        pub node_id: NodeId,
        /// The UTC day.
        pub day: Day,
        /// From the top down, and then by date. Empty if the day has no trusted moisture.
        pub depths: Vec<DepthMean>,
    }

    /// The trusted moisture at one depth, where a UTC day and a date in the farm's time zone meet.
    pub struct DepthMean {
        /// Below the surface.
        pub depth_cm: Option<Real>,
        /// The calendar date in the farm's time zone.
        pub date: Day,
        /// The mean, in m³/m³.
        pub moisture: Real,
        /// How many readings it is of.
        pub count: u32,
        /// Their mean local hour, from 0 to 24.
        pub hour: Real,
    }

    /// By depth and local date: the count, and the sums of the moistures and of the local hours.
    #[derive(Default)]
    pub(crate) struct MoistureSums(Vec<(DepthAndDate, u32, Real, Real)>);
}

/// How far local time is ahead of UTC at the start of a day, in microseconds.
pub(crate) fn offset_on(day: Day, zone: Tz) -> i64 {
    let offset = zone.offset_from_utc_datetime(&day.start().to_utc().naive_utc());
    i64::from(offset.fix().local_minus_utc()) * 1_000_000
}

impl MoistureSums {
    pub fn add(&mut self, depth_cm: Option<Real>, local: Time, moisture: Real) {
        let key = (depth_cm, local.day());
        let index = self.0.binary_search_by_key(&key, |sums| sums.0).unwrap_or_else(|index| {
            self.0.insert(index, (key, 0, real(0.0), real(0.0)));
            index
        });
        let (_, count, moistures, hours) = &mut self.0[index];
        *count += 1;
        *moistures += moisture;
        *hours += (local.0 - key.1.start().0) as f64 / MICROS_PER_HOUR;
    }
}

impl DailyMoisture {
    /// From the state at the end of its day.
    pub fn of(node_id: NodeId, day: Day, end: &DayState) -> DailyMoisture {
        let depths = end.moisture.0.iter().map(|&((depth_cm, date), count, moistures, hours)| {
            let [moisture, hour] = [moistures, hours].map(|sum| sum / f64::from(count));
            DepthMean { depth_cm, date, moisture, count, hour }
        });
        DailyMoisture { node_id, day, depths: depths.collect() }
    }
}
