//! Permittivity over simulated histories, from phases with the receiver's noise.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;
use soilflow_radio::synth::Burial;
use soilflow_radio::{OrientationFit, Packet, Prior, Unresolved, permittivity};
use soilflow_records::{Installation, Phases, Placement, real};

use crate::{rms, wrap};

#[derive(Clone, Copy)]
struct Scenario {
    placement: Placement,
    carrier_hz: f64,
    spacing_m: f64,
    sigma_rad: f64,
    /// The standard deviation of the priors' shared error. `None` for no priors.
    prior_bias: Option<f64>,
    /// The part of the packets whose phases are random.
    outliers: f64,
}

const USUAL: Scenario = Scenario {
    placement: Placement::Any,
    carrier_hz: 915e6,
    spacing_m: 0.132,
    sigma_rad: 0.035,
    prior_bias: Some(0.2),
    outliers: 0.0,
};

impl Scenario {
    fn installation(&self) -> Installation {
        let unlisted = Installation::unlisted("node".into());
        Installation {
            placement: self.placement,
            antenna_spacing_m: real(self.spacing_m),
            ..unlisted
        }
    }

    fn packet(
        &self,
        burial: &Burial,
        index: f64,
        prior: Option<f64>,
        rng: &mut ChaCha8Rng,
    ) -> Packet {
        let mut noise = || normal(rng) * self.sigma_rad / 2_f64.sqrt();
        let first_antenna = noise();
        let sent = burial.phases(index * index, self.spacing_m, self.carrier_hz);
        let phases = Phases {
            radians: sent.map(|phase| real(wrap(phase + noise() - first_antenna))),
            sigma_rad: real(self.sigma_rad),
            snr_db: real(0.0),
            carrier_hz: real(self.carrier_hz),
            carrier_offset_hz: real(0.0),
        };
        let prior = prior.map(|index| Prior { sqrt_permittivity: real(index), sigma: real(0.3) });
        Packet { phases, prior }
    }

    /// Three spells of drying, each of 32 packets and after irrigation. Outliers have no truth.
    fn history(&self, burial: &Burial, rng: &mut ChaCha8Rng) -> Vec<(Option<f64>, Packet)> {
        let (bias, slope) = (normal(rng), rng.random_range(0.6..1.3));
        let dry = rng.random_range(1.8..4.2);
        let mut history = Vec::new();
        for _ in 0..3 {
            let water = rng.random_range(0.4..1.8);
            for hour in 0..32 {
                let index = dry + water * (-f64::from(hour) / 16.0).exp();
                let optics = dry + 0.5 + slope * (index - dry - 0.5) + 0.15 * normal(rng);
                let prior = self.prior_bias.map(|sigma| (optics + sigma * bias).max(1.0));
                let mut packet = self.packet(burial, index, prior, rng);
                let is_true = !rng.random_bool(self.outliers);
                if !is_true {
                    packet.phases.radians =
                        [(); 3].map(|()| real(wrap(rng.random_range(0.0..99.0))));
                }
                history.push((is_true.then_some(index * index), packet));
            }
        }
        history
    }

    /// Fails on any wrong value, and gives the part of the readings that have none.
    fn unresolved(&self, name: &str) -> f64 {
        // A node that can never settle is slow to simulate, so there are fewer of those.
        let nodes = if self.spacing_m > 0.15 { 30 } else { 300 };
        let (installation, mut rng) = (self.installation(), ChaCha8Rng::seed_from_u64(7));
        let (mut sigmas, mut missing, mut wrong, mut unsettled) = (Vec::new(), 0, 0, 0);
        for seed in 0..nodes {
            let burial = match self.placement {
                Placement::Any => Burial::random(seed),
                Placement::Upright => Burial::tilted(rng.random_range(0.0..0.1), seed),
            };
            let history = self.history(&burial, &mut rng);
            let mut fit = OrientationFit::default();
            if self.placement == Placement::Any {
                history.iter().for_each(|(_, packet)| fit.observe(&installation, packet));
                unsettled += u32::from(fit.settled().is_none());
            }
            for (truth, packet) in &history {
                let Some(truth) = truth else { continue };
                match permittivity(&installation, fit.settled().as_ref(), packet) {
                    Ok(found) if (found.value.0 - truth).abs() > 6.0 * found.sigma.0 => wrong += 1,
                    Ok(found) => sigmas.push((found.value.0 - truth) / found.sigma.0),
                    Err(_) => missing += 1,
                }
            }
        }
        let unresolved = f64::from(missing) / (f64::from(missing + wrong) + sigmas.len() as f64);
        println!(
            "{name}: {unsettled} of {nodes} nodes unsettled, {:.1}% of readings unresolved, {wrong} wrong",
            100.0 * unresolved
        );
        assert_eq!(wrong, 0, "{name}");
        assert!(sigmas.len() < 1000 || (0.9..1.1).contains(&rms(&sigmas)), "{name}");
        unresolved
    }
}

fn normal(rng: &mut ChaCha8Rng) -> f64 {
    rng.sample(StandardNormal)
}

/// Each with the most readings that may go unresolved.
const SCENARIOS: [(&str, Scenario, f64); 12] = [
    ("915 MHz", USUAL, 0.03),
    ("868 MHz", Scenario { carrier_hz: 868e6, ..USUAL }, 0.03),
    ("433 MHz", Scenario { carrier_hz: 433e6, ..USUAL }, 0.1),
    ("+10 dB", Scenario { sigma_rad: 0.011, ..USUAL }, 0.03),
    ("-10 dB", Scenario { sigma_rad: 0.12, ..USUAL }, 0.3),
    ("8 cm", Scenario { spacing_m: 0.08, ..USUAL }, 0.1),
    ("20 cm", Scenario { spacing_m: 0.2, ..USUAL }, 1.0),
    ("biased priors", Scenario { prior_bias: Some(0.5), ..USUAL }, 0.15),
    ("10% outliers", Scenario { outliers: 0.1, ..USUAL }, 0.1),
    ("no priors", Scenario { prior_bias: None, ..USUAL }, 1.0),
    ("no priors, 433 MHz", Scenario { prior_bias: None, carrier_hz: 433e6, ..USUAL }, 0.9),
    ("no priors, 4 cm", Scenario { prior_bias: None, spacing_m: 0.04, ..USUAL }, 0.5),
];

#[test]
fn any_placement_is_right_or_unresolved() {
    for (name, scenario, most) in SCENARIOS {
        assert!(scenario.unresolved(&format!("any, {name}")) <= most, "{name}");
    }
}

#[test]
fn an_upright_node_needs_no_history() {
    for (name, scenario, most) in SCENARIOS {
        let upright = Scenario { placement: Placement::Upright, ..scenario };
        assert!(upright.unresolved(&format!("upright, {name}")) <= most, "{name}");
    }
}

#[test]
fn the_forward_model_matches_the_closed_form() {
    // Straight below the gateway, the base is 0.132 × √(2/3) m further off: 10.3 rad × 0.816.
    let below = Burial { gateway_elevation_rad: std::f64::consts::FRAC_PI_2, ..Burial::upright(0) };
    for phase in below.phases(16.7, 0.132, 915e6) {
        assert!(wrap(phase + 8.446).abs() < 0.002, "{phase}");
    }
}

#[test]
fn a_long_steady_spell_with_outliers_neither_settles_nor_blocks_the_fit() {
    let (installation, mut rng) = (USUAL.installation(), ChaCha8Rng::seed_from_u64(8));
    let mut settled = 0;
    for seed in 0..20 {
        let (burial, mut fit) = (Burial::random(seed), OrientationFit::default());
        for hour in 0..600 {
            let source = if hour % 25 == 0 { Burial::random(rng.random()) } else { burial };
            let prior = Some(3.5 + 0.1 * normal(&mut rng));
            fit.observe(&installation, &USUAL.packet(&source, 3.5, prior, &mut rng));
        }
        assert_eq!(fit.settled(), None);
        let stored = serde_json::to_string(&fit).unwrap();
        assert!(stored.len() < 3000);
        assert_eq!(serde_json::from_str::<OrientationFit>(&stored).unwrap(), fit);

        let history = USUAL.history(&burial, &mut rng);
        history.iter().for_each(|(_, packet)| fit.observe(&installation, packet));
        let (truth, packet) = &history[0];
        if let Ok(found) = permittivity(&installation, fit.settled().as_ref(), packet) {
            assert!((found.value.0 / truth.unwrap() - 1.0).abs() < 0.05);
            settled += 1;
        }
    }
    println!("after a steady spell: {settled} of 20 settle");
    assert!(settled >= 18);
}

#[test]
fn a_settled_fit_stays_put_and_notices_a_moved_node() {
    let (installation, mut rng) = (USUAL.installation(), ChaCha8Rng::seed_from_u64(9));
    let mut fit = OrientationFit::default();
    for (_, packet) in USUAL.history(&Burial::random(0), &mut rng) {
        fit.observe(&installation, &packet);
    }
    let (before, orientation) = (fit.clone(), fit.settled().unwrap());
    assert!(serde_json::to_string(&fit).unwrap().len() < 300);
    let mut noticed = 0;
    for seed in 1..=500 {
        let packet = USUAL.packet(&Burial::random(seed), 3.5, Some(3.5), &mut rng);
        fit.observe(&installation, &packet);
        let found = permittivity(&installation, Some(&orientation), &packet);
        noticed += u32::from(found == Err(Unresolved::Contradicts));
    }
    println!("moved node: {noticed} of 500 packets contradict");
    assert!(fit == before && noticed > 475);
}

#[test]
fn history_exposes_a_false_upright_claim() {
    let claimed = Scenario { placement: Placement::Upright, ..USUAL };
    let (installation, mut rng) = (claimed.installation(), ChaCha8Rng::seed_from_u64(10));
    let (mut at_once, mut later) = (0, 0);
    for seed in 0..200 {
        let history = claimed.history(&Burial::tilted(rng.random_range(0.6..3.1), seed), &mut rng);
        let mut fit = OrientationFit::default();
        history.iter().for_each(|(_, packet)| fit.observe(&installation, packet));
        let contradicts = |orientation| {
            permittivity(&installation, orientation, &history[0].1) == Err(Unresolved::Contradicts)
        };
        let settled = fit.settled();
        at_once += u32::from(contradicts(None));
        later += u32::from(contradicts(settled.as_ref()));
    }
    println!("false upright claim: of 200, {at_once} contradict at once and {later} with history");
    assert!(later >= 190);
}

#[test]
fn impossible_numbers_give_no_value_and_are_not_stored() {
    let upright = Scenario { placement: Placement::Upright, ..USUAL }.installation();
    let good = USUAL.packet(&Burial::upright(0), 4.0, Some(4.0), &mut ChaCha8Rng::seed_from_u64(0));
    for bad in [f64::NAN, f64::INFINITY, -1e300].map(real) {
        let with = |phases| Packet { phases, ..good.clone() };
        for (installation, packet) in [
            (Installation { antenna_spacing_m: bad, ..upright.clone() }, good.clone()),
            (upright.clone(), with(Phases { carrier_hz: bad, ..good.phases.clone() })),
            (upright.clone(), with(Phases { sigma_rad: bad, ..good.phases.clone() })),
            (
                upright.clone(),
                Packet {
                    prior: Some(Prior { sqrt_permittivity: bad, sigma: bad }),
                    ..good.clone()
                },
            ),
        ] {
            assert_eq!(permittivity(&installation, None, &packet), Err(Unresolved::Ambiguous));
            let mut fit = OrientationFit::default();
            fit.observe(&installation, &packet);
            let stored = serde_json::to_string(&fit).unwrap();
            assert_eq!(serde_json::from_str::<OrientationFit>(&stored).unwrap(), fit);
        }
    }
}
