//! Fitting a map's model.

use anyhow::{Context, Result};
use soilflow_graph::soil::{Candidate, MapModel, Survey};
use soilflow_map_model::Spectra;
use soilflow_records::{Digest, LonLat};

use super::work::{Workshop, skill};

impl Workshop<'_> {
    pub(super) fn fit_map(&self, survey: &Survey) -> Result<MapModel> {
        let features =
            |(.., blob): &(_, _, Option<Digest>)| blob.map(|blob| self.features(blob)).transpose();
        let spectra = match &survey.scene {
            Some(scene) => Some(Spectra {
                bands: scene.bands.to_vec(),
                features: survey.points.iter().map(features).collect::<Result<_>>()?,
            }),
            None => None,
        };
        let (places, values): (Vec<LonLat>, _) =
            survey.points.iter().map(|(place, value, _)| (*place, value.0)).unzip();
        let corner = |pick: fn(_, _) -> _| {
            places
                .iter()
                .copied()
                .reduce(|a, b| LonLat { lon: pick(a.lon, b.lon), lat: pick(a.lat, b.lat) })
        };
        let corners =
            corner(Ord::min).zip(corner(Ord::max)).context("there are no samples")?.into();

        let property = &survey.analyte.property;
        let progress = |_: &str, share: f32| {
            (self.progress)(format!("fitting the map of {property}, {:.0}%", share * 100.0))
        };
        let model = soilflow_map_model::fit(
            &soilflow_map_model::Survey { places: Some(places), values, spectra },
            &progress,
        )?;
        let candidate = |found: &soilflow_map_model::Candidate| Candidate {
            name: found.name.clone(),
            chosen: found.chosen,
            skill: found.skill.as_ref().map(skill),
            note: found.note.clone(),
        };
        Ok(MapModel {
            blob: self.blobs.put(model.to_bytes())?,
            analyte: survey.analyte.clone(),
            depth: survey.depth,
            time: survey.time,
            corners,
            scene: survey.scene.clone().filter(|_| model.uses_spectra()),
            skill: soilflow_graph::soil::Skill {
                validated: model.validated(),
                ..skill(model.skill())
            },
            candidates: model.candidates().iter().map(candidate).collect(),
        })
    }
}
