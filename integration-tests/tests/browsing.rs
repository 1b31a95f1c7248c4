//! The dashboard in Chromium: each page's looks and keyboard, its maps, and its times.

use std::process::Command;

use crate::support::{DRY_RULE, Farm, python};

/// `printed` gives the server's log, for when the script fails.
#[track_caller]
fn passes(script: &mut Command, printed: impl FnOnce() -> String) {
    let output = script.output().unwrap();
    assert!(output.status.success(), "{}\n{}", String::from_utf8_lossy(&output.stderr), printed());
}

#[test]
#[ignore = "needs SOILFLOW_TEST_PYTHON and Chromium"]
fn a_grower_follows_the_demos_alert_and_reads_its_maps_and_every_page_is_accessible() {
    let farm = Farm::unmade();
    let live = farm.start(&["demo", farm.root().to_str().unwrap(), "--http", "127.0.0.1:0"]);
    let arguments = [live.dashboard(), env!("CARGO_BIN_EXE_soilflow").into()];
    passes(python("browse_demo.py").args(arguments), || live.printed());
}

#[test]
#[ignore = "needs SOILFLOW_TEST_PYTHON and Chromium"]
fn a_new_farms_pages_and_errors_are_accessible_and_its_times_are_the_viewers() {
    let tokens = ["the-editors-long-test-token", "the-viewers-long-test-token"];
    let user = |role, token| {
        format!("[[server.users]]\nname = 'The {role}'\nrole = '{role}'\ntoken = '{token}'\n")
    };
    let users = user("editor", tokens[0]) + &user("viewer", tokens[1]);
    let farm = Farm::new(&format!("{DRY_RULE}{users}"));
    let live = farm.start(&["run", "--http", "127.0.0.1:0"]);
    let mut script = python("browse_new_farm.py");
    passes(script.arg(live.dashboard()).arg(farm.root()).args(tokens), || live.printed());
}
