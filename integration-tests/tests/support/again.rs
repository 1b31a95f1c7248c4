//! Running a test again in a process of its own.

use std::process::Command;

const INSIDE: &str = "SOILFLOW_TEST_IS_INSIDE";

/// Runs the calling test in a process whose sockets no other test's child inherits.
pub fn alone(test: impl FnOnce()) {
    run_again(Command::new(std::env::current_exe().unwrap()), test);
}

/// Runs the calling test by a command that starts this binary. Only that process calls `test`.
pub fn run_again(mut binary: Command, test: impl FnOnce()) {
    if std::env::var_os(INSIDE).is_some() {
        return test();
    }
    binary.arg(std::thread::current().name().unwrap());
    binary.args(["--exact", "--include-ignored", "--nocapture"]);
    let output = binary.env(INSIDE, "1").output().unwrap();
    let printed = [output.stdout, output.stderr].concat();
    let printed = String::from_utf8_lossy(&printed);
    assert!(output.status.success() && printed.contains("1 passed"), "{printed}");
}
