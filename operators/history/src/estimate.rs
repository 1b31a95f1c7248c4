//! Applying the radio geometry and the node model to what was sensed.

use std::borrow::Cow;
use std::sync::Arc;

use soilflow_radio::Unresolved;
use soilflow_records::{Digest, Estimate, MoistureCurve, Phases, Real, Time, Vnir, real, record};
use soilflow_watch::{Flag, Flags};

use crate::orient::{Orientations, packet};
use crate::sense::{Sensed, What};
use crate::series::Timed;
use crate::{PlacedInstallation, Setup};

record! {
    /// A reading, before the checks that depend on the node's past.
    pub(crate) struct Estimated {
        pub time: Time,
        pub depth_cm: Option<Real>,
        pub frame: Option<Digest>,
        pub flags: Flags,
        pub temperature_c: Option<Real>,
        pub tension_kpa: Option<Real>,
        pub bulk_ec: Option<Real>,
        pub is_probe: bool,
        pub permittivity: Option<Real>,
        pub moisture: Option<Moisture>,
        /// The node model's six outputs, where there are voltages.
        pub properties: Option<Box<[Option<Estimate>; 6]>>,
        pub phases: Option<Box<Phases>>,
    }

    pub(crate) struct Moisture {
        pub value: Real,
        pub interval: Option<(Real, Real)>,
        pub method: Cow<'static, str>,
    }
}

impl Timed for Estimated {
    fn time(&self) -> Time {
        self.time
    }
}

/// The readings in order, with the node model run on all of them at once.
pub(crate) fn estimate(
    sensed: &[Sensed],
    setup: &Setup,
    orientations: &Orientations,
) -> Arc<[Estimated]> {
    let mut readings: Vec<_> =
        sensed.iter().map(|sensed| Estimated::new(sensed, setup, orientations)).collect();

    let volts = |sensed: &Sensed| match sensed.what {
        What::Node { vnir, .. } => vnir?.volts,
        What::Probe(_) => None,
    };
    let lit = readings.iter_mut().zip(sensed).filter_map(|(reading, sensed)| {
        let input = (reading.permittivity.map(f64::from), volts(sensed)?);
        Some((reading, input))
    });
    let (lit, inputs): (Vec<_>, Vec<_>) = lit.unzip();
    for (reading, properties) in lit.into_iter().zip(setup.settings.model.estimate_all(&inputs)) {
        if properties.contains(&None) {
            reading.flags.set(Flag::NotFinite);
        }
        reading.properties = Some(Box::new(properties));
    }
    // A probe's row may give the depth that another leaves to `nodes.csv`.
    readings.sort();
    readings.dedup_by(|next, kept| kept.absorb(next));
    readings.into()
}

/// A probe's moisture with its node's offset. Since 0 says that the probe is out of the soil, the
/// offset neither hides that value nor makes it.
fn corrected(moisture: Real, offset: Real) -> Real {
    const DRIEST: f64 = 0.001;
    if offset.0 == 0.0 || moisture.0 <= 0.0 {
        return moisture;
    }
    // Rounded, so that a sum that is at a rule's limit is not past it.
    real((((moisture + offset).0 * 1e9).round() / 1e9).max(DRIEST))
}

impl Estimated {
    /// Without its properties.
    fn new(sensed: &Sensed, setup: &Setup, orientations: &Orientations) -> Estimated {
        let placed = setup.installation_at(sensed.time);
        let mut reading = Estimated {
            time: sensed.time,
            frame: None,
            depth_cm: placed.installation.depth_cm,
            flags: Flags::default(),
            temperature_c: None,
            tension_kpa: None,
            bulk_ec: None,
            is_probe: false,
            permittivity: None,
            moisture: None,
            properties: None,
            phases: None,
        };
        match &sensed.what {
            What::Node { phases, vnir } => {
                reading.fill(setup, placed, orientations, *phases, *vnir)
            }
            What::Probe(probe) => {
                reading.depth_cm = probe.depth_cm.or(reading.depth_cm);
                reading.temperature_c = probe.soil_temperature_c;
                (reading.tension_kpa, reading.bulk_ec) = (probe.tension_kpa, probe.bulk_ec);
                (reading.frame, reading.is_probe) = (probe.frame, true);
                if probe.is_frozen {
                    reading.flags.set(Flag::Frozen);
                }
                reading.moisture = probe.moisture.map(|moisture| Moisture {
                    value: corrected(moisture, placed.installation.moisture_curve.offset),
                    interval: None,
                    method: "probe".into(),
                });
            }
        }
        reading
    }

    /// Takes in a probe's other reading of the same time and depth, unless the two disagree.
    fn absorb(&mut self, other: &mut Estimated) -> bool {
        fn agree<T: PartialEq>(a: &Option<T>, b: &Option<T>) -> bool {
            a.is_none() || b.is_none() || a == b
        }
        let is_same = (self.time, self.depth_cm) == (other.time, other.depth_cm)
            && self.is_probe
            && other.is_probe
            && agree(&self.moisture, &other.moisture)
            && agree(&self.temperature_c, &other.temperature_c)
            && agree(&self.tension_kpa, &other.tension_kpa)
            && agree(&self.bulk_ec, &other.bulk_ec);
        if is_same {
            self.moisture = self.moisture.take().or(other.moisture.take());
            self.temperature_c = self.temperature_c.or(other.temperature_c);
            self.tension_kpa = self.tension_kpa.or(other.tension_kpa);
            self.bulk_ec = self.bulk_ec.or(other.bulk_ec);
            self.flags = self.flags.max(other.flags);
        }
        is_same
    }

    fn fill(
        &mut self,
        setup: &Setup,
        placed: &PlacedInstallation,
        orientations: &Orientations,
        phases: Option<&Phases>,
        vnir: Option<&Vnir>,
    ) {
        let installation = &placed.installation;
        let given = vnir.and_then(|vnir| vnir.permittivity).map(|value| (value.0, 0.0));
        let permittivity = given.or_else(|| {
            let packet = packet(setup, phases?, vnir);
            soilflow_radio::permittivity(installation, orientations.get(&placed.id), &packet)
                .map(|found| (found.value.0, found.sigma.0))
                .map_err(|cause| {
                    self.flags.set(match cause {
                        Unresolved::Unsettled => Flag::Unsettled,
                        Unresolved::Ambiguous => Flag::Ambiguous,
                        Unresolved::Contradicts => Flag::Contradicted,
                    });
                })
                .ok()
        });

        let volts = vnir.and_then(|vnir| vnir.volts.as_ref());
        let chosen = installation.moisture_curve;
        let curve = MoistureCurve { curve: chosen.curve.or(setup.settings.curve), ..chosen };
        self.phases = phases.cloned().map(Box::new);
        self.temperature_c = vnir.and_then(|vnir| vnir.soil_temperature_c);
        self.permittivity = permittivity.map(|(value, _)| real(value));
        if let Some(moisture) = setup.settings.model.moisture(permittivity, volts, curve) {
            let Estimate { value, low, high, validated } = moisture.estimate;
            self.moisture = Some(Moisture {
                value,
                interval: Some((low, high)),
                method: moisture.method.into(),
            });
            if !validated {
                self.flags.set(Flag::Unvalidated);
            }
        } else if permittivity.is_some() || volts.is_some() {
            self.flags.set(Flag::NotFinite);
        }
    }
}
