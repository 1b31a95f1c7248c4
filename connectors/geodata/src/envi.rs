//! ENVI headers. GDAL 3.6 stops at a line of 10,000 characters, so they are read here.

use std::collections::BTreeMap;

use crate::error::{Result, reject};

/// The keys that GDAL needs to find the pixels and their place.
const LAYOUT_KEYS: [&str; 11] = [
    "samples",
    "lines",
    "bands",
    "header offset",
    "data type",
    "interleave",
    "byte order",
    "major frame offsets",
    "map info",
    "projection info",
    "coordinate system string",
];

/// A header's values, by key in lower case.
#[derive(Default)]
pub(crate) struct Header(BTreeMap<String, String>);

impl Header {
    pub(crate) fn parse(text: &str) -> Result<Header> {
        let mut lines = text.split(['\n', '\r']).map(str::trim);
        if !lines.next().is_some_and(|first| first.contains("ENVI")) {
            reject!("its .hdr file does not start with ENVI");
        }
        let mut values = BTreeMap::new();
        while let Some(line) = lines.next() {
            let Some((key, value)) = line.split_once('=').filter(|_| !line.starts_with(';')) else {
                continue;
            };
            let (key, mut value) = (key.trim().to_lowercase(), value.trim().to_owned());
            let mut open = value.starts_with('{') && !value.contains('}');
            while open {
                let Some(more) = lines.next() else {
                    reject!("its .hdr file is truncated: `{key}` has no closing brace");
                };
                value.extend([" ", more]);
                open = !more.contains('}');
            }
            values.insert(key.replace('_', " "), value);
        }
        Ok(Header(values))
    }

    /// A value without its braces.
    pub(crate) fn text(&self, key: &str) -> Option<&str> {
        let value = self.0.get(key)?.trim_matches(['{', '}']).trim();
        (!value.is_empty()).then_some(value)
    }

    pub(crate) fn number(&self, key: &str) -> Result<Option<f64>> {
        self.text(key).map(|text| number(key, text)).transpose()
    }

    /// A list with one number per band.
    pub(crate) fn numbers(&self, key: &str, bands: usize) -> Result<Option<Vec<f64>>> {
        let Some(text) = self.text(key) else { return Ok(None) };
        let items = text.split([',', ' ', '\t']).filter(|item| !item.is_empty());
        let numbers = items.map(|item| number(key, item)).collect::<Result<Vec<_>>>()?;
        if numbers.len() != bands {
            reject!("`{key}` in its .hdr file has {} values for {bands} bands", numbers.len());
        }
        Ok(Some(numbers))
    }

    /// The header that GDAL is given.
    pub(crate) fn layout(&self) -> String {
        let line = |key: &&str| Some(format!("{key} = {}\n", self.0.get(*key)?));
        format!("ENVI\n{}", LAYOUT_KEYS.iter().filter_map(line).collect::<String>())
    }

    /// Checks that the data file is long enough: GDAL would fill the rest with zeros.
    pub(crate) fn check_size(&self, size_bytes: u64) -> Result<()> {
        if self.number("file compression")?.is_some_and(|flag| flag != 0.0) {
            reject!("it is a compressed ENVI file; unpack it and remove `file compression`");
        }
        let required = |key| match self.number(key)? {
            Some(number) => Ok(number),
            None => reject!("its .hdr file lacks `{key}`"),
        };
        let value_bytes = match required("data type")? as u32 {
            1 => 1.0,
            2 | 12 => 2.0,
            3 | 4 | 13 => 4.0,
            5 | 14 | 15 => 8.0,
            other => reject!("ENVI data type {other} does not hold reflectance"),
        };
        let values = required("samples")? * required("lines")? * required("bands")?;
        let needed = self.number("header offset")?.unwrap_or(0.0) + values * value_bytes;
        if (size_bytes as f64) < needed {
            reject!("the raster is truncated: it has {size_bytes} bytes of {needed}");
        }
        Ok(())
    }
}

fn number(key: &str, text: &str) -> Result<f64> {
    match text.parse() {
        Ok(number) => Ok(number),
        Err(_) => reject!("`{key}` in its .hdr file holds {text:?}, which is not a number"),
    }
}
