//! The tables of numbers that learners see, all scaled by training rows alone.

use std::collections::BTreeMap;

use ndarray::Array2;
use serde::{Deserialize, Serialize};
use soilflow_encoder::EncoderError;
use soilflow_numeric::mean;
use soilflow_spectra::Features;

use crate::components::{Components, Projection};
use crate::embedding::Embedding;
use crate::recipe::Encoding;
use crate::training::Example;
use crate::{TrainError, Training};

/// With no more bands than this, trees get the ratio of every pair.
const MULTISPECTRAL_BANDS: usize = 16;
/// A model stores these for every row. Beyond this many, neighbouring ones repeat each other.
const MAX_SPECTRAL_FEATURES: usize = 1500;
/// The typical length of the covariates together, beside a spectrum's length of one.
const COVARIATE_LENGTH: f32 = 0.7;

/// One way to describe a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum View {
    /// Log reflectance.
    Spectrum,
    /// Principal components, half whitened: broad shape counts most.
    Broad,
    /// Principal components, almost fully whitened: faint features count as well.
    Fine,
    /// Components, with the slope and curvature of log reflectance, standardised; and any embedding.
    Shape,
    /// The HyperSoilNet paper's features, standardised; and any embedding.
    Paper,
    /// The same without singular values, which would make distance a measure of patch size.
    Spectral,
    /// The encoder's own prediction of each target.
    Head,
}

/// A row for each example, in each view asked for.
pub(crate) type Views = BTreeMap<View, Array2<f32>>;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Inputs {
    components: Components,
    /// Whether the rows were patches, and so have singular values that say something.
    spatial: bool,
    embedding: Option<Embedding>,
    covariates: Scaler,
    /// For the views that are standardised.
    scalers: BTreeMap<View, Scaler>,
}

impl Inputs {
    /// Learns scales from `rows`. An encoder sees the lab values of `encoder_rows` alone.
    pub fn fit(
        training: &Training,
        rows: &[usize],
        encoder_rows: &[usize],
        encoding: Encoding,
        views: &[View],
    ) -> Result<Inputs, TrainError> {
        let examples = training.examples(rows.iter().copied());
        let features = || examples.iter().map(|example| example.features);
        let components = Components::of(&features().map(|f| &*f.mean).collect::<Vec<_>>())?;
        let pretraining = match encoding {
            Encoding::Off => None,
            Encoding::FromScratch => Some(Vec::new()),
            Encoding::Pretrained => Some(features().chain(&training.unlabelled).collect()),
        };
        let embedding = pretraining
            .map(|spectra| Embedding::train(training, &components, encoder_rows, &spectra))
            .transpose()?;
        let mut inputs = Inputs {
            components,
            spatial: features().any(|features| features.pixels > 1),
            embedding,
            covariates: Scaler::of(&examples.iter().map(|e| &e.covariates).collect::<Vec<_>>()),
            scalers: BTreeMap::new(),
        };
        let standardised = [View::Shape, View::Paper, View::Spectral]
            .into_iter()
            .filter(|view| views.contains(view));
        for (view, table) in inputs.views(&examples, &standardised.collect::<Vec<_>>())? {
            let rows: Vec<Vec<f32>> = table.outer_iter().map(|row| row.to_vec()).collect();
            inputs.scalers.insert(view, Scaler::of(&rows));
        }
        Ok(inputs)
    }

    pub fn has_encoder(&self) -> bool {
        self.embedding.is_some()
    }

    /// Whether any view depends on the size of the patch, beyond its mean spectrum.
    pub fn sees_pixels(&self) -> bool {
        self.spatial && (self.has_encoder() || self.scalers.contains_key(&View::Paper))
    }

    /// Needs at least one example.
    pub fn views(&self, examples: &[Example], views: &[View]) -> Result<Views, EncoderError> {
        let features: Vec<&Features> = examples.iter().map(|example| example.features).collect();
        let encoded = self.embedding.as_ref().map(|e| e.encode(&features, &self.components));
        let encoded = encoded.transpose()?;
        let projections: Vec<Projection> =
            features.iter().map(|features| self.components.project(&features.mean)).collect();
        let [plain, broad, fine] = [0.0, 0.5, 0.85].map(|power| self.components.whitening(power));
        let describe = |view: View, row: usize, values: &mut Vec<f32>| {
            let (Example { features, covariates }, projection) =
                (&examples[row], &projections[row]);
            let start = values.len();
            match view {
                View::Spectrum => values.extend(projection.centred(&plain)),
                View::Broad => values.extend(projection.scores(&broad)),
                View::Fine => values.extend(projection.scores(&fine)),
                View::Shape => {
                    add_shape(&projection.log, values);
                    values.extend(projection.scores(&plain));
                }
                View::Paper => (features.spectral_parts())
                    .chain(features.spatial_parts().filter(|_| self.spatial))
                    .for_each(|part| values.extend(part)),
                View::Spectral => add_spectral(features, values),
                View::Head => values.extend(encoded.iter().flat_map(|e| e.predictions.row(row))),
            }
            if matches!(view, View::Shape | View::Paper | View::Spectral) {
                values.extend(encoded.iter().flat_map(|e| e.embeddings.row(row)));
            }
            let first_covariate = values.len();
            values.extend(covariates);
            self.covariates.apply(&mut values[first_covariate..]);
            values[first_covariate..].iter_mut().for_each(|value| *value *= COVARIATE_LENGTH);
            if let Some(scaler) = self.scalers.get(&view) {
                scaler.apply(&mut values[start..]);
            }
        };
        let mut tables = Views::new();
        for &view in views {
            tables.entry(view).or_insert_with(|| {
                let mut values = Vec::new();
                describe(view, 0, &mut values);
                let shape = (examples.len(), values.len());
                values.reserve_exact((shape.0 - 1) * shape.1);
                (1..shape.0).for_each(|row| describe(view, row, &mut values));
                Array2::from_shape_vec(shape, values).expect("features in one set of bands")
            });
        }
        Ok(tables)
    }
}

/// The slopes and curvature of log reflectance; for few bands, each band and every ratio instead
/// of slopes.
fn add_shape(log: &[f64], values: &mut Vec<f32>) {
    if log.len() <= MULTISPECTRAL_BANDS {
        values.extend(log.iter().map(|&value| value as f32));
        for (band, value) in log.iter().enumerate() {
            values.extend(log[..band].iter().map(|other| (value - other) as f32));
        }
    } else {
        values.extend(log.windows(2).map(|w| (w[1] - w[0]) as f32));
    }
    values.extend(log.windows(3).map(|w| (w[2] - 2.0 * w[1] + w[0]) as f32));
}

fn add_spectral(features: &Features, values: &mut Vec<f32>) {
    let count: usize = features.spectral_parts().map(<[f32]>::len).sum();
    match count.div_ceil(MAX_SPECTRAL_FEATURES) {
        1 => features.spectral_parts().for_each(|part| values.extend(part)),
        step => values.extend(features.spectral_parts().flatten().step_by(step)),
    }
}

/// Each column's mean and a factor, which give all columns that vary an equal part in rows of
/// about unit length.
#[derive(Debug, Serialize, Deserialize)]
struct Scaler(Vec<(f64, f64)>);

impl Scaler {
    fn of(rows: &[impl AsRef<[f32]>]) -> Scaler {
        let columns = rows[0].as_ref().len();
        let part = (columns as f64).sqrt().recip();
        let scale = |column: usize| {
            let values = || rows.iter().map(|row| f64::from(row.as_ref()[column]));
            let centre = mean(values());
            let deviation = mean(values().map(|value| (value - centre).powi(2))).sqrt();
            (centre, if deviation > 1e-7 * centre.abs() { part / deviation } else { 0.0 })
        };
        Scaler((0..columns).map(scale).collect())
    }

    fn apply(&self, row: &mut [f32]) {
        for (value, (centre, factor)) in row.iter_mut().zip(&self.0) {
            *value = ((f64::from(*value) - centre) * factor) as f32;
        }
    }
}
