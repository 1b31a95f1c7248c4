//! An agronomist's whole job on a real field, from its surveys to the task for the spreader.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::support::survey::GEORGIA;
use crate::support::{Farm, data, number, python, read_csv};

const NAMES: &str = "name = 'Home Farm'\nclient = 'Cotton & Co'";
const RECOMMENDATIONS: &str = "
[[recommendations]]
name = 'lime'
product = 'Ground limestone'
unit = 't/ha'
rate = '2 * (6.5 - ph)'
round_to = 0.1
[[recommendations]]
name = 'potash'
product = 'MOP'
unit = 'kg/ha'
rate = '160 - k'
nutrient_percent = 50
";

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA and SOILFLOW_TEST_PYTHON"]
fn from_surveys_to_a_task_in_which_each_cell_has_its_zone_s_rate() {
    let (farm, folder) =
        (Farm::new(&format!("{NAMES}{GEORGIA}{RECOMMENDATIONS}")), data("field/georgia-cotton"));
    farm.write("fields.geojson", std::fs::read(folder.join("boundary.geojson")).unwrap());
    farm.copy(&folder.join("soil-ec.csv"), "inbox/eca");
    farm.run();
    farm.ok(&["zones", "lock"]);
    let zones = || farm.lines("SELECT zone, zoning_id, outline FROM zones ORDER BY 1");
    let locked = zones();

    farm.ok(&["export", "sampling-plan", "--by-zone", "--out", &farm.outside("plan")]);
    let mut cores = HashMap::<_, usize>::new();
    for core in read_csv(farm.outside("plan.csv").as_ref()) {
        *cores.entry(format!("{} {}", core["sample_id"], core["zone"])).or_default() += 1;
    }
    assert_eq!(cores, ["1-Z1 1", "1-Z2 2", "1-Z3 3"].map(|bag| (bag.to_string(), 15)).into());

    // The lab writes pH, P and K into the sheet. These results are made up.
    let mut sheet = std::fs::read_to_string(farm.outside("plan-lab.csv")).unwrap();
    for results in ["5.2,12,35", "6.0,30,70", "6.8,55,130"] {
        sheet = sheet.replacen(",15,,,", &format!(",15,{results}"), 1);
    }
    farm.write("inbox/samples/plan-lab.csv", sheet);
    for part in ["AnalyticMS_SR", "udm2"] {
        farm.copy(
            &folder.join(format!("planetscope/20190420_151228_1052_3B_{part}_clip.tif")),
            "inbox/scenes",
        );
    }
    farm.run();
    assert_eq!((farm.rejects(), zones()), (String::new(), locked));
    assert_eq!(farm.count("zones WHERE ndvi IS NOT NULL"), 3, "the scene was read");
    assert_eq!(
        farm.lines(
            "SELECT value, rests_on FROM zone_estimates WHERE property = 'ph' ORDER BY zone"
        ),
        ["5.2,zone samples", "6.0,zone samples", "6.8,zone samples"]
    );
    assert_eq!(
        farm.lines("SELECT round(rate, 3) FROM rates ORDER BY name, zone"),
        ["2.6", "1.0", "0.0", "250.0", "180.0", "60.0"]
    );

    let [task, outlines] = ["task.zip", "zones.geojson"].map(|name| farm.outside(name));
    farm.ok(&["export", "prescription", "--out", &task]);
    farm.ok(&["export", "zones", "--out", &outlines]);
    let kg_ha = json!({"Ground limestone": {"1": 2600, "2": 1000, "3": 0}, "MOP": {"1": 250, "2": 180, "3": 60}});
    let output =
        python("read_isoxml.py").args([task, outlines, kg_ha.to_string()]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let found: Value = serde_json::from_slice(&output.stdout).unwrap();
    println!("{found}");
    assert_eq!(
        [&found["client"], &found["farm"], &found["products"]],
        [&json!("Cotton & Co"), &json!("Home Farm"), &json!(["Ground limestone", "MOP"])]
    );
    let cells = farm.count("zone_cells") as f64;
    assert!(
        (number(&found["cells"]) / cells - 1.0).abs() < 0.01
            && number(&found["unchecked"]) < 0.01 * cells
    );
}
