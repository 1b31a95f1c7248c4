//! The rows that come of readings. They go straight into columns, with no allocation for each.

use std::sync::Arc;

use arrow::array::RecordBatch;
use serde::{Deserialize, Serialize};
use soilflow_records::{
    BULK_EC_DS_M, Day, Estimate, NODE_PROPERTIES, NodeId, Phases, SOIL_TEMPERATURE_C, TENSION_KPA,
    Time, unit_of,
};
use soilflow_tables::{NodeEstimate, PhasesRow, Reading, RootZoneReading, Table};
use soilflow_watch::{Flags, set_name};

use crate::estimate::Estimated;
use crate::recalibrate::model_id;
use crate::series::Series;
use crate::{PlacedInstallation, Recalibrations, Setup};

/// What a node's rows say beside its readings. It travels with them, so it lacks the model.
#[derive(Serialize, Deserialize)]
pub(crate) struct Labels {
    pub node: NodeId,
    installations: Arc<[PlacedInstallation]>,
    pub recalibrations: Recalibrations,
    /// By property.
    model_ids: [Arc<str>; NODE_PROPERTIES.len()],
}

impl Labels {
    pub fn new(node: NodeId, setup: &Setup, recalibrations: &Recalibrations) -> Labels {
        let model_id = |property| {
            let fit = recalibrations.get(&property).and_then(|check| check.fit.as_ref().ok());
            model_id(&setup.settings, fit).into()
        };
        let model_ids = std::array::from_fn(model_id);
        Labels {
            node,
            installations: Arc::clone(&setup.listed),
            recalibrations: recalibrations.clone(),
            model_ids,
        }
    }

    /// One of the model's outputs after recalibration.
    pub fn estimate(&self, reading: &Estimated, property: usize) -> Option<Estimate> {
        let raw = reading.properties.as_ref()?[property]?;
        match self.recalibrations.get(&property).map(|check| &check.fit) {
            Some(Ok(fit)) => fit.apply(raw.value.0),
            _ => Some(raw),
        }
    }

    /// The lab method that a property is on the scale of.
    pub fn method(&self, property: usize) -> Option<&str> {
        match self.recalibrations.get(&property).filter(|check| check.fit.is_ok()) {
            Some(check) => check.method.as_deref(),
            None => Some("lab blend"),
        }
    }
}

/// The rows of `phases`, `readings`, `root_zone_readings` and `node_estimates` for the end of one node-day.
#[derive(Clone, Serialize, Deserialize)]
pub struct DayRows {
    /// The day.
    pub day: Day,
    /// From when on they replace the rows given before. `None` if they only follow those.
    pub replaces: Option<Time>,
    pub(crate) labels: Arc<Labels>,
    pub(crate) has_chirps: bool,
    pub(crate) readings: Series<Estimated>,
    /// Each one's flags and whether it is trusted, unless it repeats an uplink.
    pub(crate) verdicts: Vec<Option<(Flags, bool)>>,
    pub(crate) root_zones: Vec<RootZoneReading>,
}

impl DayRows {
    /// The node.
    pub fn node(&self) -> &NodeId {
        &self.labels.node
    }

    /// How many readings they come of.
    pub fn count(&self) -> usize {
        self.readings.len()
    }

    /// The rows of `phases`, in the order given.
    pub fn phases(days: &[DayRows]) -> RecordBatch {
        let days = || days.iter().filter(|day| day.has_chirps);
        PhasesRow::gather(days().map(DayRows::count).sum(), |push| {
            days().for_each(|day| day.push_phases(push))
        })
    }

    /// The rows of `readings`.
    pub fn readings(days: &[DayRows]) -> RecordBatch {
        Reading::gather(days.iter().map(DayRows::count).sum(), |push| {
            days.iter().for_each(|day| day.push_readings(push))
        })
    }

    /// The rows of `root_zone_readings`.
    pub fn root_zones(days: &[DayRows]) -> RecordBatch {
        RootZoneReading::batch(&Vec::from_iter(days.iter().flat_map(|day| &day.root_zones)))
    }

    /// The rows of `node_estimates`.
    pub fn estimates(days: &[DayRows]) -> RecordBatch {
        let rows = NODE_PROPERTIES.len() * days.iter().map(DayRows::count).sum::<usize>();
        NodeEstimate::gather(rows, |push| days.iter().for_each(|day| day.push_estimates(push)))
    }

    fn judged(&self) -> impl Iterator<Item = (&Estimated, (Flags, bool))> {
        let all = self.readings.iter().zip(&self.verdicts);
        all.filter_map(|(reading, verdict)| Some((reading, (*verdict)?)))
    }

    fn push_phases(&self, push: &mut dyn FnMut(&PhasesRow)) {
        for Estimated { time, phases, .. } in self.readings.iter() {
            let Some(phases) = phases else { continue };
            let Phases { radians, sigma_rad, snr_db, carrier_hz, carrier_offset_hz } = **phases;
            push(&PhasesRow {
                node_id: self.node().clone(),
                time: *time,
                phase_2: radians[0],
                phase_3: radians[1],
                phase_4: radians[2],
                snr_db,
                phase_sigma: sigma_rad,
                carrier_hz,
                carrier_offset_hz,
            });
        }
    }

    fn push_readings(&self, push: &mut dyn FnMut(&Reading)) {
        // Each row hands its texts to the next, which mostly has the same.
        let (mut node_id, mut field_id, mut method) = (self.node().clone(), None, None);
        let (mut text, mut written) = (String::new(), Flags::default());
        for (reading, (flags, trusted)) in self.judged() {
            let moisture = reading.moisture.as_ref();
            let interval = moisture.and_then(|moisture| moisture.interval);
            let placed = PlacedInstallation::at(&self.labels.installations, reading.time);
            set_name(&mut field_id, placed.and_then(|placed| placed.field_id.as_deref()));
            set_name(&mut method, moisture.map(|moisture| &*moisture.method));
            if std::mem::replace(&mut written, flags) != flags {
                text = flags.text().into_owned();
            }
            let row = Reading {
                node_id,
                depth_cm: reading.depth_cm,
                field_id,
                time: reading.time,
                permittivity: reading.permittivity,
                moisture: moisture.map(|moisture| moisture.value),
                moisture_low: interval.map(|(low, _)| low),
                moisture_high: interval.map(|(_, high)| high),
                flags: text,
                trusted,
                method,
                soil_temperature: reading
                    .temperature_c
                    .filter(|c| SOIL_TEMPERATURE_C.contains(&c.0)),
                bulk_ec: reading.bulk_ec.filter(|ec| BULK_EC_DS_M.contains(&ec.0)),
                tension: reading.tension_kpa.filter(|kpa| TENSION_KPA.contains(&kpa.0)),
            };
            push(&row);
            Reading { node_id, field_id, flags: text, method, .. } = row;
        }
    }

    fn push_estimates(&self, push: &mut dyn FnMut(&NodeEstimate)) {
        let blank = |index: usize| NodeEstimate {
            node_id: self.node().clone(),
            time: Time(0),
            property: NODE_PROPERTIES[index].into(),
            value: None,
            low: None,
            high: None,
            unit: unit_of(NODE_PROPERTIES[index]).into(),
            validated: false,
            model_id: self.labels.model_ids[index].clone(),
        };
        let mut rows: Option<[_; 6]> = None;
        for (reading, (flags, _)) in self.judged().filter(|(one, _)| one.properties.is_some()) {
            let rows = rows.get_or_insert_with(|| std::array::from_fn(blank));
            for (property, row) in rows.iter_mut().enumerate() {
                let estimate = self.labels.estimate(reading, property);
                row.time = reading.time;
                row.value = estimate.map(|estimate| estimate.value);
                row.low = estimate.map(|estimate| estimate.low);
                row.high = estimate.map(|estimate| estimate.high);
                row.validated =
                    estimate.is_some_and(|estimate| estimate.validated) && !flags.spoil_reading();
                push(row);
            }
        }
    }
}
