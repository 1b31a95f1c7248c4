//! A simulated node: from permittivity to phases, and from phases to a recording.

use std::f64::consts::TAU;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::{Distribution, StandardNormal, UnitSphere};
use soilflow_records::{Capture, NodeId, SampleType, Time, real};

use crate::array::{APEX, phases_of};
use crate::vector::Vector;

/// How an array lies in level soil, and where its gateway is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Burial {
    /// The array's axes as east, north and up. The third runs from the base to antenna 1.
    pub rotation: [[f64; 3]; 3],
    /// The gateway's bearing, anticlockwise from east.
    pub gateway_azimuth_rad: f64,
    /// The gateway's height above the horizon.
    pub gateway_elevation_rad: f64,
}

impl Burial {
    /// Antenna 1 on top, with a seeded heading and gateway.
    pub fn upright(seed: u64) -> Burial {
        Burial::tilted(0.0, seed)
    }

    /// Any rotation with equal chance, and a seeded gateway.
    pub fn random(seed: u64) -> Burial {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        Burial::tilted(rng.random_range(-1.0..1.0_f64).acos(), rng.random())
    }

    /// Antenna 1 at an angle from the top, with a gateway 2° to 60° above the horizon.
    pub fn tilted(tilt_rad: f64, seed: u64) -> Burial {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let apex = APEX * tilt_rad.cos() + Vector([tilt_rad.sin(), 0.0, 0.0]);
        let first = Vector(UnitSphere.sample(&mut rng)).across(apex).unit();
        Burial {
            rotation: [first.0, apex.cross(first).0, apex.0],
            gateway_azimuth_rad: rng.random_range(0.0..TAU),
            gateway_elevation_rad: rng.random_range(2.0..60.0_f64).to_radians(),
        }
    }

    /// The phases of antennas 2, 3 and 4 against antenna 1, for a permittivity of at least 1.
    pub fn phases(&self, permittivity: f64, spacing_m: f64, carrier_hz: f64) -> [f64; 3] {
        // Snell's law: the horizontal part is the same in the soil as in the air.
        let horizontal = self.gateway_elevation_rad.cos();
        let (north, east) = self.gateway_azimuth_rad.sin_cos();
        let vertical = (permittivity - horizontal * horizontal).sqrt();
        let index = Vector([east * horizontal, north * horizontal, vertical]);
        phases_of(Vector(self.rotation.map(|axis| Vector(axis).dot(index))), spacing_m, carrier_hz)
    }
}

/// The settings of a simulated radio link.
#[derive(Clone, Debug, PartialEq)]
pub struct Transmitter {
    /// 7 to 12.
    pub spreading_factor: u8,
    /// The LoRa bandwidth.
    pub bandwidth_hz: f64,
    /// The gateway's sample rate.
    pub sample_rate_hz: f64,
    /// The nominal carrier.
    pub carrier_hz: f64,
    /// How samples are stored. Integer types clip at full scale.
    pub sample_type: SampleType,
    /// Signal to noise in the LoRa bandwidth, for an antenna of gain 1.
    pub snr_db: f64,
    /// How far the carrier is above its nominal value as the packet starts.
    pub carrier_offset_hz: f64,
    /// How fast the carrier rises during the packet.
    pub drift_hz_per_s: f64,
    /// How fast the node's clock runs against the gateway's.
    pub clock_offset_ppm: f64,
    /// How many chirps each antenna sends.
    pub chirps_per_antenna: f64,
    /// The amplitude of each antenna.
    pub antenna_gains: [f64; 4],
    /// The packet goes on from antenna 4, rather than from antenna 1.
    pub stays_on_last_antenna: bool,
    /// Up-chirps before the sync word.
    pub preamble_chirps: u16,
    /// Each half of it, times 8, is one sync symbol.
    pub sync_word: u8,
    /// Noise before the packet. If negative, the recording starts inside the preamble.
    pub lead_chirps: f64,
    /// The length of the recording. Random symbols fill it after the down-chirps.
    pub length_chirps: f64,
    /// The RMS magnitude of signal plus noise, as a fraction of full scale.
    pub level: f64,
    /// Added to I and to Q, as a fraction of full scale.
    pub dc_offset: f64,
}

impl Default for Transmitter {
    fn default() -> Self {
        Transmitter {
            spreading_factor: 9,
            bandwidth_hz: 125e3,
            sample_rate_hz: 250e3,
            carrier_hz: 915e6,
            sample_type: SampleType::Ci16,
            snr_db: 10.0,
            carrier_offset_hz: 4575.0,
            drift_hz_per_s: 0.0,
            clock_offset_ppm: 5.0,
            chirps_per_antenna: 1.5,
            antenna_gains: [1.0; 4],
            stays_on_last_antenna: false,
            preamble_chirps: 8,
            sync_word: 0x12,
            lead_chirps: 1.37,
            length_chirps: 15.5,
            level: 0.3,
            dc_offset: 0.0,
        }
    }
}

impl Transmitter {
    /// Records a packet whose antennas 2, 3 and 4 have these phases against antenna 1.
    ///
    /// The seed gives the noise, the payload and the carrier's phase.
    pub fn capture(&self, node_id: NodeId, time: Time, phases_rad: [f64; 3], seed: u64) -> Capture {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let chips = f64::from(self.spreading_factor).exp2();
        let chirp_s = chips / self.bandwidth_hz;
        let samples = (self.length_chirps * chirp_s * self.sample_rate_hz).round() as usize;
        let payload: Vec<f64> = (0..64).map(|_| (rng.random::<f64>() * chips).floor()).collect();
        let carrier_turns: f64 = rng.random();
        let antenna_turns = [0.0, phases_rad[0], phases_rad[1], phases_rad[2]].map(|rad| rad / TAU);

        let noise_power = self.sample_rate_hz / self.bandwidth_hz / 10_f64.powf(self.snr_db / 10.0);
        let amplitude = self.level / (1.0 + noise_power).sqrt();
        let noise = (amplitude * (noise_power / 2.0).sqrt()) as f32;

        let mut iq = Vec::with_capacity(samples * self.sample_type.bytes_per_sample());
        for sample in 0..samples {
            let elapsed_s = sample as f64 / self.sample_rate_hz - self.lead_chirps * chirp_s;
            let chirps = elapsed_s / chirp_s * (1.0 + self.clock_offset_ppm * 1e-6);
            let mut signal = [0.0; 2];
            if chirps >= 0.0 {
                let antenna = match (chirps / self.chirps_per_antenna) as usize {
                    turn @ 0..4 => turn,
                    _ if self.stays_on_last_antenna => 3,
                    _ => 0,
                };
                let offset_hz = self.carrier_offset_hz + self.drift_hz_per_s * elapsed_s / 2.0;
                let turns = self.modulation_turns(chirps, chips, &payload)
                    + offset_hz * elapsed_s
                    + carrier_turns
                    + antenna_turns[antenna];
                let (sin, cos) = ((fraction(turns) * TAU) as f32).sin_cos();
                signal = [cos, sin].map(|x| x * (amplitude * self.antenna_gains[antenna]) as f32);
            }
            for part in signal {
                let value = part + noise * rng.sample::<f32, _>(StandardNormal);
                encode(value + self.dc_offset as f32, self.sample_type, &mut iq);
            }
        }
        Capture {
            node_id,
            time,
            revision: None,
            sample_type: self.sample_type,
            sample_rate_hz: real(self.sample_rate_hz),
            carrier_hz: real(self.carrier_hz),
            bandwidth_hz: real(self.bandwidth_hz),
            spreading_factor: self.spreading_factor,
            chirps_per_antenna: real(self.chirps_per_antenna),
            iq,
        }
    }

    /// The phase of the LoRa waveform, some chirps into the packet.
    fn modulation_turns(&self, chirps: f64, chips: f64, payload: &[f64]) -> f64 {
        let up_chirp = |since: f64, symbol: f64| {
            let chip = fraction(since) * chips;
            let wrapped = (chip + symbol - chips).max(0.0);
            chip * ((chip / 2.0 + symbol) / chips - 0.5) - wrapped
        };
        match chirps - f64::from(self.preamble_chirps) {
            ..0.0 => up_chirp(chirps, 0.0),
            ..1.0 => up_chirp(chirps, f64::from(self.sync_word >> 4) * 8.0),
            ..2.0 => up_chirp(chirps, f64::from(self.sync_word & 15) * 8.0),
            ..4.25 => -up_chirp(chirps, 0.0),
            after => up_chirp(after - 4.25, payload[(after - 4.25) as usize % payload.len()]),
        }
    }
}

/// As `f64::fract`, without its library call on processors that lack a rounding instruction.
fn fraction(value: f64) -> f64 {
    value - value as i64 as f64
}

/// Appends one of I and Q. The casts saturate, which is the converter's clipping.
fn encode(value: f32, sample_type: SampleType, iq: &mut Vec<u8>) {
    let half = 0.5_f32.copysign(value);
    match sample_type {
        SampleType::Cf32 => iq.extend(value.to_le_bytes()),
        SampleType::Ci16 => iq.extend(((value * 32767.0 + half) as i16).to_le_bytes()),
        SampleType::Ci8 => iq.extend(((value * 127.0 + half) as i8).to_le_bytes()),
        SampleType::Cu8 => iq.push((value * 127.5 + 128.0) as u8),
    }
}
