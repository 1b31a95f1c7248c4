//! Antenna phases and permittivity from LoRa chirps.
