//! Speed and memory of the release binary, against their targets. All input is simulated.
//!
//! `make bench` runs every benchmark, and `make bench ONLY=captures` one. A missed target fails.

#![allow(clippy::unwrap_used)]

#[allow(dead_code)]
#[path = "../tests/support/farm.rs"]
mod farm;
mod nodes;
mod scenes;

use std::time::{Duration, Instant};

use farm::Farm;

const GIB: f64 = 1024.0;

/// Says whether its target was met.
type Benchmark = fn() -> bool;

/// What a command cost.
struct Cost {
    seconds: f64,
    peak_mib: f64,
}

/// Runs a command to its end. Linux keeps the peak of a process's memory until it exits.
fn measure(farm: &Farm, args: &[&str]) -> Cost {
    let started = Instant::now();
    let mut live = farm.start(args);
    let mut peak_kib = 0.0;
    while !live.has_ended() {
        let status =
            std::fs::read_to_string(format!("/proc/{}/status", live.id())).unwrap_or_default();
        let peak = status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next()?.parse().ok());
        peak_kib = peak.unwrap_or(peak_kib);
        std::thread::sleep(Duration::from_millis(10));
    }
    assert!(peak_kib > 0.0 && !live.printed().contains("error:"), "{}", live.printed());
    Cost { seconds: started.elapsed().as_secs_f64(), peak_mib: peak_kib / 1024.0 }
}

fn main() {
    let benchmarks: [(&str, Benchmark); 4] = [
        ("captures", nodes::captures),
        ("scene", scenes::large_scene),
        ("kriging", scenes::kriging),
        ("library", scenes::library),
    ];
    let only: Vec<String> = std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    let chosen = benchmarks
        .into_iter()
        .filter(|(name, _)| only.is_empty() || only.iter().any(|own| own == name));
    let results: Vec<_> = chosen.map(|(name, run)| (name, run())).collect();
    assert!(!results.is_empty(), "there is no benchmark {only:?}");
    assert!(results.iter().all(|(_, is_met)| *is_met), "a target was missed: {results:?}");
}
