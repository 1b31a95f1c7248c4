//! What buried nodes and probes report.

use std::sync::Arc;

use crate::{Claim, Digest, Kind, Real, Time};

/// The name of a node or probe, as its records spell it.
pub type NodeId = Arc<str>;

/// A claim about one measurement by a node.
pub type NodeClaim = Claim<NodeKey, Measurement>;

/// The LEDs of a node's VNIR module, in the order of [`Vnir::volts`].
pub const VNIR_WAVELENGTHS_NM: [u16; 7] = [460, 620, 1200, 1300, 1450, 1550, 1650];

crate::record! {
    /// One measurement by one node.
    pub struct NodeRecord {
        /// Who measured.
        pub node_id: NodeId,
        /// When.
        pub time: Time,
        /// Among records with one key, the highest wins. Any revision beats none.
        pub revision: Option<i64>,
        /// What was measured.
        pub measurement: Measurement,
        /// The LoRaWAN device that sent it.
        pub device: Option<Box<Device>>,
    }

    /// What tells one measurement from another.
    pub struct NodeKey {
        /// The node.
        pub node_id: NodeId,
        /// The time.
        pub time: Time,
        /// The sensor.
        pub sensor: Sensor,
    }

    /// One of the sensors that can report at one time.
    #[derive(Copy)]
    #[serde(rename_all = "snake_case")]
    pub enum Sensor {
        /// The antenna array.
        Radio,
        /// The VNIR module.
        Vnir,
        /// A probe, at a depth in cm.
        Probe(Option<Real>),
    }

    /// A LoRaWAN device, as its network server describes it.
    pub struct Device {
        /// In upper case.
        pub eui: String,
        /// Its name on the server.
        pub name: String,
        /// Its application, where the server lets only one device of an application have a name.
        pub unique_in: Option<String>,
        /// A mapping chose the record's node.
        pub is_mapped: bool,
    }

    /// What a node measured.
    #[serde(rename_all = "snake_case")]
    pub enum Measurement {
        /// The antenna phases of one packet.
        Phases(Phases),
        /// Reflected light.
        Vnir(Vnir),
        /// A row from a commercial probe.
        Probe(Probe),
    }

    /// The phases of antennas 2, 3 and 4 against antenna 1.
    pub struct Phases {
        /// In (−π, π]. An antenna nearer the gateway leads.
        pub radians: [Real; 3],
        /// The standard error of each phase.
        pub sigma_rad: Real,
        /// Signal to noise in the LoRa bandwidth.
        pub snr_db: Real,
        /// The carrier frequency.
        pub carrier_hz: Real,
        /// How far the received carrier was from its nominal value.
        pub carrier_offset_hz: Real,
    }

    /// One row from a VNIR module. It has voltages, a permittivity or both.
    pub struct Vnir {
        /// Photodiode voltages at [`VNIR_WAVELENGTHS_NM`].
        pub volts: Option<[Real; 7]>,
        /// Relative permittivity, measured elsewhere.
        pub permittivity: Option<Real>,
        /// Soil temperature.
        pub soil_temperature_c: Option<Real>,
    }

    /// One depth of one row from a probe. It has at least one of its four properties.
    #[derive(Default)]
    pub struct Probe {
        /// Below the surface.
        pub depth_cm: Option<Real>,
        /// Volumetric water content in m³/m³.
        pub moisture: Option<Real>,
        /// Soil temperature.
        pub soil_temperature_c: Option<Real>,
        /// The electrical conductivity of the bulk soil, in dS/m.
        pub bulk_ec: Option<Real>,
        /// Soil water tension, which rises from 0 as the soil dries.
        pub tension_kpa: Option<Real>,
        /// Of an uplink: a hash of its session, frame counter and payload, which a repeat shares.
        #[serde(default)]
        pub frame: Option<Digest>,
        /// Its source says that the soil may be frozen, without giving a temperature.
        #[serde(default)]
        pub is_frozen: bool,
    }

    /// How a recording stores each complex sample. All are little-endian, I before Q.
    #[derive(Copy)]
    pub enum SampleType {
        /// Two 32-bit floats.
        Cf32,
        /// Two signed 16-bit integers.
        Ci16,
        /// Two signed bytes.
        Ci8,
        /// Two unsigned bytes, centred on 127.5.
        Cu8,
    }

    /// A recording of one LoRa packet.
    pub struct Capture {
        /// The sender.
        pub node_id: NodeId,
        /// When the recording starts.
        pub time: Time,
        /// As in [`NodeRecord::revision`].
        pub revision: Option<i64>,
        /// The encoding of `iq`.
        pub sample_type: SampleType,
        /// At least the bandwidth.
        pub sample_rate_hz: Real,
        /// The frequency at the centre of the recording.
        pub carrier_hz: Real,
        /// The LoRa bandwidth.
        pub bandwidth_hz: Real,
        /// 7 to 12.
        pub spreading_factor: u8,
        /// How many chirps each antenna sends, from the start of the preamble.
        pub chirps_per_antenna: Real,
        /// The samples: a whole number of them.
        pub iq: Vec<u8>,
    }
}

impl Sensor {
    /// The sensor that a measurement comes from.
    #[inline]
    pub fn of(measurement: &Measurement) -> Sensor {
        match measurement {
            Measurement::Phases(_) => Sensor::Radio,
            Measurement::Vnir(_) => Sensor::Vnir,
            Measurement::Probe(probe) => Sensor::Probe(probe.depth_cm),
        }
    }

    /// The kind of input that it reports by.
    #[inline]
    pub fn kind(self) -> Kind {
        match self {
            Sensor::Radio => Kind::Chirps,
            Sensor::Vnir => Kind::Vnir,
            Sensor::Probe(_) => Kind::Probes,
        }
    }
}

impl SampleType {
    /// The size of one complex sample.
    pub fn bytes_per_sample(self) -> usize {
        match self {
            SampleType::Cf32 => 8,
            SampleType::Ci16 => 4,
            SampleType::Ci8 | SampleType::Cu8 => 2,
        }
    }
}
