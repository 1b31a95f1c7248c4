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
            novelties.extend(probes.map(|spectrum| domain.novelty(spectrum)));
        }
        novelties.sort_by(f64::total_cmp);
        let limit = MARGIN * novelties[(novelties.len() - 1) * 19 / 20];
        Domain::spanning(&spectra(&|_| true), limit)
    }

    pub fn contains(&self, spectrum: &[f32]) -> bool {
        self.novelty(spectrum) <= self.limit
    }

    fn spanning(spectra: &[&[f32]], limit: f64) -> Result<Domain, TrainError> {
        let components = Components::of(spectra)?;
        let scores = spectra.iter().map(|spectrum| components.scores(spectrum, WHITENING));
        Ok(Domain { known: Search::among(scores.collect())?, components, limit })
    }

    /// The distance to the nearest known spectrum, with all that the components leave out.
    fn novelty(&self, spectrum: &[f32]) -> f64 {
        let nearest = self.known.nearest(self.components.scores(spectrum, WHITENING), 1);
        let distance = nearest.first().map_or(f64::INFINITY, |&(_, distance)| distance);
        distance.hypot(self.components.residual(spectrum, WHITENING))
    }
}
