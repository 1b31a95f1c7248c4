//! The rows that come of readings. They go straight into columns, with no allocation for each.

use std::sync::Arc;

use arrow::array::RecordBatch;
use serde::{Deserialize, Serialize};
use soilflow_records::{Day, Estimate, NODE_PROPERTIES, NodeId, Phases, Time, unit_of};
use soilflow_tables::{ESTIMATED, Latest, MEASURED, NodeEstimate, PhasesRow, Reading, Table};
use soilflow_watch::{Flags, Site, Value, set_name};

use crate::estimate::Estimated;
use crate::recalibrate::model_id;
use crate::series::Series;
use crate::{Recalibrations, Setup, Stay};

/// What a node's rows say beside its readings. It travels with them, so it lacks the model.
#[derive(Serialize, Deserialize)]
pub(crate) struct Frame {
    pub node: NodeId,
    stays: Arc<[Stay]>,
    pub recalibrations: Recalibrations,
    /// By property.
    model_ids: [Arc<str>; NODE_PROPERTIES.len()],
}

impl Frame {
    pub fn new(node: NodeId, setup: &Setup, recalibrations: &Recalibrations) -> Frame {
        let model_id = |property| {
            let fit = recalibrations.get(&property).and_then(|check| check.fit.as_ref().ok());
            model_id(&setup.settings, fit).into()
        };
        let model_ids = std::array::from_fn(model_id);
        Frame {
            node,
            stays: Arc::clone(&setup.listed),
            recalibrations: recalibrations.clone(),
            model_ids,
        }
    }

    /// The model's outputs after recalibration.
    pub fn properties(&self, reading: &Estimated) -> Option<[Option<Estimate>; 6]> {
        let mut properties = reading.properties?;
        for (&property, check) in self.recalibrations.iter() {
            if let Ok(fit) = &check.fit {
                properties[property] = properties[property].and_then(|raw| fit.apply(raw.value.0));
            }
        }
        Some(properties)
    }

    /// The lab method that a property is on the scale of.
    pub fn method(&self, property: usize) -> Option<&str> {
        match self.recalibrations.get(&property).filter(|check| check.fit.is_ok()) {
            Some(check) => check.method.as_deref(),
            None => Some("lab blend"),
        }
    }
}

/// The rows of `phases`, `readings` and `node_estimates` for the end of one node-day.
#[derive(Clone, Serialize, Deserialize)]
pub struct DayRows {
    /// The day.
    pub day: Day,
    /// From when on they replace the rows given before. `None` if they only follow those.
    pub replaces: Option<Time>,
    pub(crate) frame: Arc<Frame>,
    pub(crate) readings: Series<Estimated>,
    /// Each one's flags and whether it is trusted, unless it repeats an uplink.
    pub(crate) verdicts: Vec<Option<(Flags, bool)>>,
}

impl DayRows {
    /// The node.
    pub fn node(&self) -> &NodeId {
        &self.frame.node
    }

    /// How many readings they come of.
    pub fn readings(&self) -> usize {
        self.readings.len()
    }

    /// One table's rows in the order given, if it is one of the three.
    pub fn pick(table: &str, days: &[DayRows]) -> Option<RecordBatch> {
        let count = |rows_of: fn(&Estimated) -> usize| {
            days.iter().flat_map(|day| day.readings.iter()).map(rows_of).sum()
        };
        Some(match table {
            PhasesRow::NAME => PhasesRow::gather(count(|one| one.phases.iter().len()), |push| {
                days.iter().for_each(|day| day.phases(push))
            }),
            Reading::NAME => {
                Reading::gather(count(|_| 1), |push| days.iter().for_each(|day| day.moisture(push)))
            }
            NodeEstimate::NAME => {
                let rows = count(|one| one.properties.as_ref().map_or(0, |all| all.len()));
                NodeEstimate::gather(rows, |push| days.iter().for_each(|day| day.estimates(push)))
            }
            _ => return None,
        })
    }

    fn judged(&self) -> impl Iterator<Item = (&Estimated, (Flags, bool))> {
        let all = self.readings.iter().zip(&self.verdicts);
        all.filter_map(|(reading, verdict)| Some((reading, (*verdict)?)))
    }

    fn phases(&self, push: &mut dyn FnMut(&PhasesRow)) {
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

    fn moisture(&self, push: &mut dyn FnMut(&Reading)) {
        // Each row hands its texts to the next, which mostly has the same.
        let (mut node_id, mut field_id, mut method) = (self.node().clone(), None, None);
        let (mut text, mut written) = (String::new(), Flags::default());
        for (reading, (flags, trusted)) in self.judged() {
            let moisture = reading.moisture.as_ref();
            let interval = moisture.and_then(|moisture| moisture.interval);
            let stay = Stay::at(&self.frame.stays, reading.time);
            set_name(&mut field_id, stay.and_then(|stay| stay.field_id.as_deref()));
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
                soil_temperature: reading.temperature_c,
            };
            push(&row);
            Reading { node_id, field_id, flags: text, method, .. } = row;
        }
    }

    fn estimates(&self, push: &mut dyn FnMut(&NodeEstimate)) {
        let blank = |index: usize| NodeEstimate {
            node_id: self.node().clone(),
            time: Time(0),
            property: NODE_PROPERTIES[index].into(),
            value: None,
            low: None,
            high: None,
            unit: unit_of(NODE_PROPERTIES[index]).into(),
            validated: false,
            model_id: self.frame.model_ids[index].clone(),
        };
        let mut rows: Option<[_; 6]> = None;
        for (reading, (flags, _)) in self.judged() {
            let Some(properties) = self.frame.properties(reading) else { continue };
            let rows = rows.get_or_insert_with(|| std::array::from_fn(blank));
            for (row, estimate) in rows.iter_mut().zip(properties) {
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

pub(crate) fn latest(node: &NodeId, site: &Site, value: &Value) -> Latest {
    Latest {
        node_id: Some(node.clone()),
        field_id: site.field_id.clone(),
        depth_cm: site.depth_cm,
        property: value.property.clone(),
        time: Some(value.time),
        value: Some(value.value),
        low: value.interval.map(|(low, _)| low),
        high: value.interval.map(|(_, high)| high),
        unit: unit_of(&value.property).into(),
        basis: if value.interval.is_some() { ESTIMATED } else { MEASURED }.into(),
        method: value.method.clone(),
        depth_from_cm: None,
    }
}
