//! Features of reflectance spectra.
