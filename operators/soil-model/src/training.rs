//! The data that a model learns from.

use serde::{Deserialize, Serialize};
use soilflow_records::{Band, Library, LonLat, Patch, Target};
use soilflow_spectra::{Features, Resampler};

use crate::TrainError;

/// No measurement is this large, and the squares of larger numbers overflow single precision.
const LARGEST_VALUE: f64 = 1e15;

/// Features with lab values, one row per sample and scene.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Training {
    /// The bands of all features, by rising wavelength.
    pub bands: Vec<Band>,
    /// One per row.
    pub features: Vec<Features>,
    /// Where each row was sampled. Neighbours are then held out together.
    pub places: Option<Vec<LonLat>>,
    /// Rows with one number stay on one side of every split: one lab sample seen in several
    /// scenes, or one field's samples.
    pub groups: Option<Vec<u32>>,
    /// Further features, with a value in every row. Only evaluation accepts them.
    #[serde(with = "columns")]
    pub covariates: Vec<Target>,
    /// What to predict. Values may be missing.
    #[serde(with = "columns")]
    pub targets: Vec<Target>,
    /// Spectra without lab values, for recipes that pre-train.
    pub unlabelled: Vec<Features>,
}

impl Training {
    /// Computes each patch's features. `unlabelled` must be in the library's bands.
    pub fn from_library(library: Library, unlabelled: Vec<Patch>) -> Result<Training, TrainError> {
        let Library { bands, patches, places, covariates, targets } = library;
        let describe = |patches: Vec<Patch>, what: &str| -> Result<Vec<Features>, TrainError> {
            let features = patches.into_iter().enumerate().map(|(row, patch)| {
                Features::of(&bands, &patch).ok_or_else(|| {
                    TrainError::Invalid(format!(
                        "{what} {row} has no usable pixel with a value in each of the {} bands",
                        bands.len()
                    ))
                })
            });
            features.collect()
        };
        let features = describe(patches, "row")?;
        let unlabelled = describe(unlabelled, "unlabelled row")?;
        let training =
            Training { bands, features, places, groups: None, covariates, targets, unlabelled };
        training.check()?;
        Ok(training)
    }

    /// The same samples as a sensor would see them, in those of its bands that these cover.
    pub fn resampled(&self, bands: &[Band]) -> Result<Training, TrainError> {
        let mut bands = bands.to_vec();
        bands.sort();
        let resampler = Resampler::onto_covered(&self.bands, &bands)
            .map_err(|uncovered| TrainError::Invalid(format!("the library has {uncovered}")))?;
        let resample = |rows: &[Features]| -> Result<Vec<Features>, TrainError> {
            let rows = rows.iter().enumerate();
            rows.map(|(row, features)| features.resampled(&resampler).ok_or(self.mismatch(row)))
                .collect()
        };
        Ok(Training {
            bands: resampler.bands().to_vec(),
            features: resample(&self.features)?,
            places: self.places.clone(),
            groups: self.groups.clone(),
            covariates: self.covariates.clone(),
            targets: self.targets.clone(),
            unlabelled: resample(&self.unlabelled)?,
        })
    }

    /// Checks all that the rest of the crate takes for granted.
    pub(crate) fn check(&self) -> Result<(), TrainError> {
        let invalid = |reason: String| Err(TrainError::Invalid(reason));
        let rows = self.features.len();
        if self.bands.is_empty() || self.targets.is_empty() {
            return invalid("a model needs at least one band and one target".into());
        }
        for set in [&self.features, &self.unlabelled] {
            if let Some(row) = set.iter().position(|features| !features.describes(&self.bands)) {
                return Err(self.mismatch(row));
            }
        }
        let columns = || self.targets.iter().chain(&self.covariates);
        let lengths = (columns().map(|column| (column.name.as_str(), column.values.len())))
            .chain(self.places.as_ref().map(|places| ("the list of places", places.len())))
            .chain(self.groups.as_ref().map(|groups| ("the list of groups", groups.len())));
        for (name, length) in lengths {
            if length != rows {
                return invalid(format!("{name} has {length} values for {rows} rows"));
            }
        }
        for (at, Target { name, values }) in columns().enumerate() {
            if columns().take(at).any(|earlier| earlier.name == *name) {
                return invalid(format!("{name} is given twice among targets and covariates"));
            }
            let absurd = |value: f64| value.is_nan() || value.abs() > LARGEST_VALUE;
            if let Some(row) = values.iter().position(|value| value.is_some_and(absurd)) {
                return invalid(format!(
                    "{name} in row {row} is not a number, or is far too large"
                ));
            }
        }
        for Target { name, values } in &self.covariates {
            if let Some(row) = values.iter().position(Option::is_none) {
                return invalid(format!("the covariate {name} has no value in row {row}"));
            }
        }
        let reflectances = self.features.iter().flat_map(|features| &features.mean);
        if reflectances.filter(|&&value| value < 0.0).count() * 4 > rows * self.bands.len() {
            return invalid(
                "over a quarter of the spectra's values are negative, so they are \
                 not reflectance"
                    .into(),
            );
        }
        Ok(())
    }

    pub(crate) fn examples(&self, rows: impl IntoIterator<Item = usize>) -> Vec<Example<'_>> {
        let example = |row: usize| Example {
            features: &self.features[row],
            covariates: (self.covariates.iter())
                .filter_map(|column| column.values[row].map(|value| value as f32))
                .collect(),
        };
        rows.into_iter().map(example).collect()
    }

    fn mismatch(&self, row: usize) -> TrainError {
        let bands = self.bands.len();
        TrainError::Invalid(format!("row {row} does not have finite features in {bands} bands"))
    }
}

/// All that a model may see of one row.
pub(crate) struct Example<'a> {
    pub features: &'a Features,
    pub covariates: Vec<f32>,
}

/// Stores columns as pairs of name and values.
mod columns {
    use serde::{Deserialize, Deserializer, Serializer};
    use soilflow_records::Target;

    pub fn serialize<S: Serializer>(columns: &[Target], out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(columns.iter().map(|column| (&column.name, &column.values)))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<Target>, D::Error> {
        let pairs = Vec::<(String, Vec<Option<f64>>)>::deserialize(input)?;
        Ok(pairs.into_iter().map(|(name, values)| Target { name, values }).collect())
    }
}
