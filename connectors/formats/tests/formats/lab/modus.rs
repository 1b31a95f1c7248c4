//! Modus, in its XML and in both forms of JSON.

use serde_json::json;
use soilflow_records::{Place, Sample};

use super::{read, results};
use crate::assert_says;

/// Element, value, unit and test.
const RESULTS: [[&str; 4]; 6] = [
    ["pH", "6.4", "none", "S-PH-1:1.02.07"],
    ["BpH", "6.9", "none", "S-BPH-SIK1.02"],
    ["P", "14", "ppm", "S-P-BIC.01.03"],
    ["P", "28", "ppm", "S-P-B1-1:10.01.03"],
    ["BS-K", "3.3", "%", "S-BS-K.19"],
    ["CEC", "12", "meq/100g", "S-CEC.19"],
];

fn xml(geometry: &str) -> String {
    let result = |[element, value, unit, test]: [&str; 4]| {
        format!(
            "<NutrientResult><Element>{element}</Element><Value>{value}</Value>\
             <ValueUnit>{unit}</ValueUnit><ModusTestID>{test}</ModusTestID></NutrientResult>"
        )
    };
    format!(
        "\u{feff}<?xml version='1.0'?><ModusResult><Event>\
         <EventMetaData><EventDate>2026-03-04</EventDate></EventMetaData>\
         <FMISMetaData><FMISProfile><Field ID='A &amp; B'/></FMISProfile></FMISMetaData>\
         <LabMetaData><ReceivedDate>2026-03-09T12:00:00</ReceivedDate></LabMetaData>\
         <EventSamples><Soil><DepthRefs>\
         <DepthRef DepthID='1'><StartingDepth>0</StartingDepth><EndingDepth>6</EndingDepth>\
         <DepthUnit>in</DepthUnit></DepthRef>\
         <DepthRef DepthID='2'><StartingDepth>6</StartingDepth><EndingDepth>24</EndingDepth>\
         <DepthUnit>in</DepthUnit></DepthRef></DepthRefs>\
         <SoilSample><SampleMetaData><SampleNumber>7</SampleNumber>{geometry}</SampleMetaData>\
         <Depths><Depth DepthID='2'><NutrientResults>{}</NutrientResults>\
         <TextureResults><TextureResult><PercentClay>21</PercentClay></TextureResult>\
         </TextureResults></Depth></Depths>\
         <NutrientRecommendations><NutrientRecommendation><Recommendation><Element>P2O5</Element>\
         <Value>40</Value></Recommendation></NutrientRecommendation></NutrientRecommendations>\
         </SoilSample></Soil></EventSamples></Event></ModusResult>",
        RESULTS.map(result).concat()
    )
}

fn samples(text: &str) -> Vec<Sample> {
    let sheet = read(text, "").unwrap();
    let expected = "buffer_ph 6.9, cec 12, clay 21, k_saturation 3.3, p 28, p_olsen 14, ph 6.4";
    assert_eq!(results(&sheet), expected);
    let mut samples: Vec<_> = sheet.samples.into_iter().map(|(_, sample)| sample).collect();
    samples.sort();
    samples
}

#[test]
fn all_three_forms_give_the_same_samples() {
    let from_xml = samples(&xml(""));
    let Sample { sample_id, time, depth, place, .. } = &from_xml[0];
    assert_eq!((&**sample_id, place), ("7", &Place::Field("A & B".into())));
    assert_eq!(time.unwrap().to_string(), "2026-03-04T00:00:00Z");
    assert_eq!(depth.map(|own| (own.top_cm.0, own.bottom_cm.0)), Some((15.24, 60.96)));

    let listed = |[element, value, unit, test]: [&str; 4]| {
        let all = RESULTS.into_iter().chain([["Clay", "21", "%", ""]]);
        let object = |own: [&str; 4]| json!({ element: own[0], value: own[1].parse::<f64>().unwrap(), unit: own[2], test: own[3] });
        all.map(object).collect::<Vec<_>>()
    };
    let soil = json!({
        "DepthRefs": [{ "DepthID": 2, "StartingDepth": 6, "EndingDepth": 24, "DepthUnit": "in" }],
        "SoilSamples": [{
            "SampleMetaData": { "SampleNumber": "0", "FMISSampleID": "7" },
            "Depths": [{
                "DepthID": "2",
                "NutrientResults": listed(["Element", "Value", "ValueUnit", "ModusTestID"]),
            }],
        }],
    });
    let full = json!({ "Events": [{
        "EventMetaData": { "EventDate": "2026-03-04" },
        "FMISMetaData": { "FMISProfile": { "Field": "A & B" } },
        "EventSamples": { "Soil": soil },
    }] });
    let slim = json!({
        "_type": "application/vnd.modus.slim.v1.0+json", "type": "soil", "date": "2026-03-04",
        "source": { "field": { "name": "A & B" } },
        "samples": { "7": {
            "depth": { "top": 6, "bottom": 24, "units": "in" },
            "results": listed(["analyte", "value", "units", "modusTestID"]),
        } },
    });
    assert_eq!(samples(&format!("{full:#}")), from_xml);
    assert_eq!(samples(&slim.to_string()), from_xml);
}

#[test]
fn a_geometry_places_its_sample() {
    let placed = samples(&xml("<Geometry epsg='4326'>POINT (-93.512 42.034)</Geometry>"));
    let Place::Point(point) = placed[0].place else { panic!("{placed:?}") };
    assert_eq!((point.lon.0, point.lat.0), (-93.512, 42.034));
}

#[test]
fn other_xml_is_named() {
    let whole = xml("");
    let deep =
        format!("<ModusResult>{}{}</ModusResult>", "<a>".repeat(50_000), "</a>".repeat(50_000));
    for (text, cause) in [
        ("<ModusSubmit/>", "XML of a ModusSubmit"),
        (&whole[..whole.len() - 9], "broken XML"),
        (&*whole.replace("Soil", "Plant"), "no results for soil"),
        (&*deep, "no results for soil"),
    ] {
        assert_says(&read(text, "").unwrap_err(), &[cause]);
    }
}
