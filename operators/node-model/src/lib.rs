//! Soil properties from permittivity and VNIR voltages.
