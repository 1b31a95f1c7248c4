//! Whether a spectrum resembles those that a model was trained on.

use serde::{Deserialize, Serialize};

use crate::components::Components;
use crate::learners::Search;
use crate::split::{FOLDS, Row, deal};
use crate::{TrainError, Training};

const WHITENING: f64 = 0.5;
/// A spectrum may be this many times as novel as all but a twentieth of held-out spectra are.
const MARGIN: f64 = 1.5;
/// Held-out spectra per fold that are enough to place the limit.
const MAX_PROBES: usize = 200;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Domain {
    components: Components,
    known: Search,
    limit: f64,
}

impl Domain {
    /// The rows must span at least two blocks.
    pub fn of(training: &Training, rows: &[Row]) -> Result<Domain, TrainError> {
        let folds = deal(rows, FOLDS);
        let spectra = |wanted: &dyn Fn(usize) -> bool| -> Vec<&[f32]> {
            let rows = rows.iter().zip(&folds).filter(|(_, fold)| wanted(**fold));
            rows.map(|(row, _)| &*training.features[row.index].mean).collect()
        };
        let mut novelties = Vec::new();
        for fold in 0..FOLDS {
            let domain = Domain::spanning(&spectra(&|other| other != fold), 0.0)?;
            let unseen = spectra(&|other| other == fold);
            let probes = unseen.iter().step_by(unseen.len() / MAX_PROBES + 1);
            novelties.extend(domain.novelties(probes.copied()));
        }
        novelties.sort_by(f64::total_cmp);
        let limit = MARGIN * novelties[(novelties.len() - 1) * 19 / 20];
        Domain::spanning(&spectra(&|_| true), limit)
    }

    /// Whether each spectrum lies in the domain.
    pub fn contains<'a>(&self, spectra: impl Iterator<Item = &'a [f32]>) -> Vec<bool> {
        self.novelties(spectra).into_iter().map(|novelty| novelty <= self.limit).collect()
    }

    fn spanning(spectra: &[&[f32]], limit: f64) -> Result<Domain, TrainError> {
        let components = Components::of(spectra)?;
        let whitening = components.whitening(WHITENING);
        let scores = spectra.iter().map(|s| components.project(s).scores(&whitening).collect());
        Ok(Domain { known: Search::among(scores.collect())?, components, limit })
    }

    /// Each one's distance to the nearest known spectrum, with all that the components leave out.
    fn novelties<'a>(&self, spectra: impl Iterator<Item = &'a [f32]>) -> Vec<f64> {
        let whitening = self.components.whitening(WHITENING);
        let novelty = |spectrum| {
            let projection = self.components.project(spectrum);
            let nearest = self.known.nearest(projection.scores(&whitening).collect(), 1);
            let distance = nearest.first().map_or(f64::INFINITY, |&(_, distance)| distance);
            distance.hypot(projection.residual(&whitening))
        };
        spectra.map(novelty).collect()
    }
}
