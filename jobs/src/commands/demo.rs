//! `soilflow demo`.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};
use soilflow_dashboard::shell_word;
use soilflow_engine::Farm;
use soilflow_engine::send::Sender;
use soilflow_records::{Kind, Time};

use crate::console;
use crate::simulator::{Node, Outlet, land, season, surveys, whole_second};

const SETTINGS: &str = include_str!("../../templates/demo.toml");
/// Marks a folder as the demo's, and tells whoever finds it.
const LABEL: (&str, &str) =
    ("SIMULATED.txt", "`soilflow demo` made this farm. Everything in it is simulated.\n");
const NODES: u64 = 6;
const HISTORY_HOURS: u32 = 72;
const HOUR: Duration = Duration::from_secs(3600);
const LIVE_EVERY: Duration = Duration::from_secs(5);
const SNR_DB: f64 = 10.0;

const QUERIES: [&str; 5] = [
    "SELECT node_id, field_id, time, value, low, high FROM latest WHERE property = 'moisture' ORDER BY 2",
    "SELECT field_id, property, value, low, high, unit, basis FROM latest WHERE node_id IS NULL ORDER BY 1, 2",
    "SELECT field_id, zone, area_ha, eca_shallow, elevation, nodes FROM zones ORDER BY 1, 2",
    "SELECT field_id, days, amount_mm, volume_m3, missing FROM irrigation_advice ORDER BY 2",
    "SELECT field_id, zone, product, rate, unit, basis FROM rates ORDER BY 1, 3, 2",
];

#[derive(clap::Args)]
pub struct Demo {
    /// Where to make it. An earlier demo there goes on [default: soilflow-demo]
    dir: Option<PathBuf>,
    /// Where to serve the dashboard [default: 127.0.0.1:7645 or a free port]
    #[arg(long, value_name = "ADDR")]
    http: Option<String>,
}

impl Demo {
    pub fn execute(self, farm: &Path) -> Result<()> {
        let folder = self
            .dir
            .unwrap_or_else(|| if farm == "." { "soilflow-demo".into() } else { farm.into() });
        let dir = folder.display();
        let is_new = fs::read_dir(&folder).map_or(true, |mut entries| entries.next().is_none());
        ensure!(
            is_new || folder.join(LABEL.0).exists(),
            "{dir} is in use; the demo needs a new or empty folder"
        );
        let farm = super::init::lay_out(&folder, chrono_tz::UTC)?;
        // Upright, since three days of this season move too little to show which way is up.
        let nodes: Vec<_> = (0..NODES).map(|index| Node::new(index, 0, true)).collect();
        if is_new {
            console::say(&format!(
                "Making a simulated farm in {dir}: six fields, six nodes, five probes, weather, irrigation, two scenes, surveys, photos, a lab sheet and a lead hot spot."
            ));
            make(&farm, &nodes)?;
        }
        console::say(
            "\nEverything here is simulated. The nodes' raw IQ goes through the real pipeline.\n\
             The irrigation at sim-000 is about to fail. Watch it on the dashboard, or try these in another terminal:\n",
        );
        let program = shell_word(&std::env::args().next().unwrap_or_else(|| "soilflow".into()));
        for query in QUERIES {
            console::say(&format!(
                "  {program} --farm {} sql \"{query}\"\n",
                shell_word(&dir.to_string())
            ));
        }
        let now = whole_second(Time::now());
        send_season(&farm, now - season::GROWN, now)?;
        let (fed, mut outlet) = (farm.clone(), Outlet::farm(&farm)?);
        outlet.vnir_delay = Duration::from_secs(1);
        std::thread::spawn(move || {
            if let Err(error) = feed(&fed, &nodes, outlet, now) {
                console::warn(&format!("the simulated feed has stopped: {error:#}"));
            }
        });
        super::run::Run::serving(self.http).execute(&farm)
    }
}

fn make(farm: &Farm, nodes: &[Node]) -> Result<()> {
    let now = whole_second(Time::now());
    let mut listing = String::from("node_id,lon,lat,placement,depth_cm\n");
    for (field, node) in nodes.iter().enumerate() {
        let place = land::centre_of(field);
        listing += &format!("{},{:.6},{:.6},upright,20\n", node.id, place.lon, place.lat);
    }
    for field in season::PROBED {
        let place = land::probe_place(field);
        listing += &format!("{},{:.6},{:.6},,20\n", season::probe(field), place.lon, place.lat);
    }
    for (name, content) in [
        LABEL,
        ("farm.toml", SETTINGS),
        ("nodes.csv", &listing),
        ("fields.geojson", &land::fields(now - season::GROWN)),
    ] {
        fs::write(farm.root().join(name), content)?;
    }

    let mut outlet = Outlet::farm(farm)?;
    for time in (1..=HISTORY_HOURS).rev().map(|hours| now - HOUR * hours) {
        for (field, node) in nodes.iter().enumerate() {
            outlet.put(node.report(time, season::moisture(field, time), SNR_DB))?;
        }
    }
    outlet.flush()?;

    let scratch = tempfile::tempdir()?;
    let sampled_at = now - HOUR * 24 * 70;
    let photos = surveys::photos(sampled_at)?.into_iter().enumerate();
    let tables = [
        (Kind::Samples, land::lab_sheet(sampled_at)),
        (Kind::Eca, surveys::eca()),
        (Kind::Elevation, surveys::elevation()),
    ];
    let files = tables
        .into_iter()
        .map(|(kind, table)| (kind, format!("simulated-{kind}.csv"), table.into_bytes()));
    for (kind, name, content) in files.chain(
        photos.map(|(number, jpeg)| (Kind::Photos, format!("simulated-{number:03}.jpg"), jpeg)),
    ) {
        fs::write(farm.inbox(kind).join(name), content)?;
    }
    for (days_ago, cropped_fields) in [(72, 0), (2, 2)] {
        let scene = scratch.path().join(format!("simulated-{days_ago}-days-before.tif"));
        land::write_scene(&scene, now - HOUR * 24 * days_ago, cropped_fields)?;
        Sender::new(farm, Kind::Scenes)?.send(&[scene])?;
    }
    Ok(())
}

/// Sends the weather, irrigation and probes' readings of a stretch of time.
fn send_season(farm: &Farm, from: Time, to: Time) -> Result<()> {
    for (kind, name, table) in season::tables(from, to) {
        let scratch = tempfile::tempdir()?;
        let file = scratch
            .path()
            .join(format!("simulated-{name}-{}.csv", to.to_utc().format("%Y%m%dT%H%M%S")));
        fs::write(&file, table)?;
        Sender::new(farm, kind)?.send(&[file])?;
    }
    Ok(())
}

/// Every node reports every few seconds. The first dries far faster than soil does, and is then watered.
fn feed(farm: &Farm, nodes: &[Node], mut outlet: Outlet, mut sent: Time) -> Result<()> {
    for failing in [0.23, 0.20, 0.17, 0.16, 0.15, 0.14, 0.14, 0.13, 0.13, 0.13]
        .into_iter()
        .chain([0.29; 14])
        .cycle()
    {
        let time = whole_second(Time::now());
        send_season(farm, std::mem::replace(&mut sent, time), time)?;
        for (index, node) in nodes.iter().enumerate() {
            outlet.put(node.report(
                time,
                if index == 0 { failing } else { season::moisture(index, time) },
                SNR_DB,
            ))?;
        }
        outlet.flush()?;
        std::thread::sleep(LIVE_EVERY - outlet.vnir_delay);
    }
    Ok(())
}
