//! A buried node in soil that dries and is irrigated.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use soilflow_radio::synth::{Burial, Transmitter};
use soilflow_records::{Capture, Installation, NodeId, Time};

const IRRIGATE_EVERY_HOURS: f64 = 60.0;

/// Moisture, and a plain mineral soil's permittivity and voltages at it. They are rounded trends
/// of the SoilX authors' lab blends, so that the shipped node model takes them for soil.
const DRY: (f64, f64, [f64; 7]) = (0.1, 9.0, [2.0, 2.0, 0.2, 1.2, 0.25, 0.7, 0.25]);
const WET: (f64, f64, [f64; 7]) = (0.3, 17.0, [1.8, 1.7, 0.2, 0.9, 0.10, 0.6, 0.10]);

pub struct Node {
    pub id: NodeId,
    burial: Burial,
    seed: u64,
}

/// What a node sends at one time, and the truth behind it.
pub struct Report {
    pub capture: Capture,
    pub volts: [f64; 7],
    pub permittivity: f64,
    pub moisture: f64,
}

/// The moisture at a node: each irrigation brings it to 0.33, from where it sinks towards 0.19.
pub fn drying(node: &Node, time: Time) -> f64 {
    let hours = time.0 as f64 / 3.6e9 + (node.seed % 1000) as f64 * 7.0;
    0.19 + 0.14 * (-hours.rem_euclid(IRRIGATE_EVERY_HOURS) / 30.0).exp()
}

impl Node {
    pub fn new(index: u64, seed: u64, is_upright: bool) -> Node {
        let seed = seed.wrapping_mul(1_000_003).wrapping_add(index);
        let burial = if is_upright { Burial::upright(seed) } else { Burial::random(seed) };
        Node { id: format!("sim-{index:03}").into(), burial, seed }
    }

    pub fn report(&self, time: Time, moisture: f64, snr_db: f64) -> Report {
        let mut random = ChaCha8Rng::seed_from_u64(self.seed.rotate_left(40) ^ time.0 as u64);
        let between = |dry: f64, wet: f64| dry + (wet - dry) * (moisture - DRY.0) / (WET.0 - DRY.0);
        let permittivity = between(DRY.1, WET.1);
        let volts = std::array::from_fn(|band| {
            between(DRY.2[band], WET.2[band]) * random.random_range(0.99..1.01)
        });

        let transmitter = Transmitter {
            snr_db,
            lead_chirps: random.random_range(0.2..1.8),
            ..Transmitter::default()
        };
        let spacing_m = Installation::unlisted(self.id.clone()).antenna_spacing_m.0;
        let phases = self.burial.phases(permittivity, spacing_m, transmitter.carrier_hz);
        Report {
            capture: transmitter.capture(self.id.clone(), time, phases, random.random()),
            volts,
            permittivity,
            moisture,
        }
    }
}
