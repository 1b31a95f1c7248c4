//! Soil properties from reflectance spectra.
