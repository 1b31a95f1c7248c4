//! The learned spectral-spatial encoder.
