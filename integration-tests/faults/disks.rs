//! A kill at each step of a commit, power cuts and full disks.

use std::sync::LazyLock;

use rand::Rng;
use rand::seq::IteratorRandom;

use crate::rig::season::{self, PIECES};
use crate::rig::{self, Process, Tables, copy_of, disk};
use crate::support::{Farm, PROBE_HEADER, assert_has, hour};

/// A farm with input waiting, the steps that taking it in needs, and the tables that it gives.
struct Trial {
    before: Farm,
    steps: usize,
    after: Tables,
}

impl Trial {
    fn new(before: Farm) -> Trial {
        let clean = copy_of(&before);
        Trial { steps: disk::steps(&clean), after: Tables::of(&clean), before }
    }

    /// A soak takes `most` steps and a short run `few`, unless `SOILFLOW_STEPS` says how many.
    fn at_steps(&self, few: usize, most: usize, fault: impl Fn(&Farm, usize) -> bool) {
        let count =
            rig::number_in("SOILFLOW_STEPS").unwrap_or(if rig::is_soak() { most } else { few });
        let (mut random, count) = (rig::random(), count.min(self.steps));
        let mut struck = 0;
        for part in 0..count {
            let step = 1
                + (part * self.steps / count..(part + 1) * self.steps / count)
                    .choose(&mut random)
                    .unwrap();
            struck += usize::from(self.strike(step, self.steps, &fault));
        }
        println!(
            "{}: struck at {struck} of {} steps",
            std::thread::current().name().unwrap(),
            self.steps
        );
        assert!(2 * struck > count);
    }

    /// Whether the fault struck. How many steps a run has depends on how its input falls into
    /// epochs. After one that ends short of the step, the same share of its own steps is aimed at.
    fn strike(&self, step: usize, of: usize, fault: &dyn Fn(&Farm, usize) -> bool) -> bool {
        let farm = copy_of(&self.before);
        let has_struck = fault(&farm, step);
        self.assert_recovers(&farm, &format!("step {step}"));
        let taken = disk::steps_taken(&farm);
        if has_struck || taken >= step {
            return has_struck;
        }
        self.strike((step * taken).div_ceil(of), taken, fault)
    }

    fn assert_recovers(&self, farm: &Farm, case: &str) {
        rig::run(farm);
        Tables::of(farm).assert_are(&self.after, case);
    }
}

/// One commit, which corrects a closed day, adds a day, opens an alert and rejects a row.
static COMMIT: LazyLock<Trial> = LazyLock::new(|| {
    let farm = season::farm("");
    let rows: String = (0..8).map(|step| format!("p0,{},0.3\n", hour(12 * step - 48))).collect();
    farm.write("inbox/probes/first.csv", format!("{PROBE_HEADER}{rows}"));
    rig::run(&farm);
    let rows = format!("p0,{},0.29\np0,{},0.2\np0,noon,0.2\n", hour(-48), hour(50));
    farm.write("inbox/probes/second.csv", format!("{PROBE_HEADER}{rows}"));
    Trial::new(farm)
});

/// A farm's first run, with archives, blobs and maps to write.
static SEASON: LazyLock<Trial> = LazyLock::new(|| {
    let farm = season::farm("");
    PIECES.iter().for_each(|piece| piece.deliver(&farm, None));
    Trial::new(farm)
});

fn cut_power(farm: &Farm, step: usize) -> bool {
    let mut random = rig::random();
    random.set_stream(step as u64);
    disk::cut_power_at(farm, step, 0.5, &mut random)
}

/// Whether the run met the full disk, and said so.
fn met_full_disk(mut run: Process) -> bool {
    if run.ends().success() {
        return false;
    }
    assert_has(&run.fails(), "No space left on device");
    true
}

#[test]
fn a_kill_at_any_step_of_a_commit() {
    COMMIT.at_steps(8, usize::MAX, disk::kill_at);
}

#[test]
fn a_power_cut_at_any_step_of_a_commit() {
    COMMIT.at_steps(8, usize::MAX, cut_power);
}

#[test]
fn a_full_disk_at_any_step_of_a_commit() {
    COMMIT.at_steps(5, usize::MAX, |farm, step| met_full_disk(disk::fill_at(farm, "data", step)));
}

#[test]
fn a_power_cut_in_a_first_run() {
    SEASON.at_steps(3, 40, cut_power);
}

#[test]
fn a_full_disk_in_a_first_run() {
    SEASON.at_steps(2, 40, |farm, step| met_full_disk(disk::fill_at(farm, "data", step)));
}

#[test]
fn a_power_cut_after_a_run_takes_nothing_from_it() {
    let farm = copy_of(&SEASON.before);
    assert!(!disk::cut_power_at(&farm, 0, 1.0, &mut rig::random()));
    Tables::of(&farm).assert_are(&SEASON.after, "with no run since");
}

/// A disk that is nearly full refuses a large file, and still takes the commit that follows.
#[test]
fn no_space_for_an_archive_or_a_map_rejects_nothing() {
    let mut random = rig::random();
    for _ in 0..if rig::is_soak() { 4 } else { 1 } {
        for folder in ["layers", "scenes", "photos", "blobs", "maps"] {
            let (farm, step) = (copy_of(&SEASON.before), random.random_range(1..12));
            let case = format!("data/{folder} from step {step}");
            assert!(met_full_disk(disk::fill_at(&farm, &format!("data/{folder}"), step)), "{case}");
            SEASON.assert_recovers(&farm, &case);
        }
    }
}
