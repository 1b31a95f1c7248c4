//! Lab sheets as a kind of input.

use std::path::Path;

use soilflow_engine::sources::{
    Decoder, Failure, Feed, InputFormat, Preview, Shape, preview_numbers, preview_text,
};
use soilflow_lab::SampleKey;
use soilflow_records::{DepthRange, Digest, Kind, Place, Sample};

use super::{SampleSection, qualifier};

pub(crate) struct LabSheets;

impl Feed for LabSheets {
    type Section = SampleSection;

    fn format(&self) -> InputFormat {
        let usual = InputFormat::new(Kind::Samples, Shape::Sheet, "sample samples lab labs");
        InputFormat { to_lon_lat: soilflow_geodata::to_lon_lat, ..usual }
    }

    fn decode(&self, parts: &[&[u8]], decoder: &mut Decoder<SampleSection>) -> Result<(), Failure> {
        let sheet = soilflow_formats::lab_sheet(parts[0], &decoder.context)?;
        for (row, sample) in sheet.samples {
            decoder.add(row, SampleKey::of(&sample), sample.revision, sample);
        }
        decoder.reject_rows(sheet.rejects);
        Ok(())
    }

    fn preview(&self, _: &SampleKey, sample: &Sample, _: &Path) -> Vec<Preview> {
        let place = match &sample.place {
            Place::Point(point) => preview_numbers([point.lon, point.lat]),
            Place::Field(field) => format!("field {field}"),
            Place::Zone { field, zone, .. } => format!("field {field}, zone {zone}"),
        };
        let layer = |DepthRange { top_cm, bottom_cm }| {
            [top_cm, bottom_cm].map(|edge| preview_numbers([edge])).join(" to ")
        };
        vec![vec![
            ("sample_id", sample.sample_id.clone()),
            ("time", preview_text(sample.time)),
            ("place", place),
            ("depth_cm", preview_text(sample.depth.map(layer))),
            ("property", sample.property.clone()),
            (
                "value",
                preview_text(sample.censored.map(qualifier)) + &preview_numbers(sample.value),
            ),
            ("unit", sample.unit.clone()),
            ("method", preview_text(sample.method.as_ref())),
        ]]
    }

    fn subject(&self, _: &SampleKey, sample: &Sample) -> Option<Digest> {
        Some(Digest::of(&sample.place))
    }
}
