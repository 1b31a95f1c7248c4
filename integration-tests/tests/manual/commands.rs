//! The commands of the README and the guides, run as they are written.
//!
//! | A block marked | Is |
//! |---|---|
//! | `sh` | Run by bash, in the folder where the last one ended. It must succeed |
//! | `sh background` | One `soilflow run`, which goes on until the end of its page |
//! | `text` | All that the block before it prints on standard output. `…` stands for any text |
//! | `sh checkout`, `sh debian` | Run by `make test-package`, which reads [`PACKAGE_PAGES`] |

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command};

use super::{in_checkout, pages_in, parse};
use crate::support::{Farm, Receiver, wait_until};

/// Each page goes on from the one before it.
const MOISTURE_PAGES: [&str; 3] =
    ["docs/guides/moisture.md", "docs/guides/irrigation.md", "docs/guides/grafana.md"];
const SOIL_PAGES: [&str; 2] = ["docs/guides/lead.md", "docs/guides/sampling.md"];
const PACKAGE_PAGES: [&str; 2] = ["README.md", "docs/guides/service.md"];

// The addresses in the guides. The test puts its own in their place.
const WEBHOOK: &str = "https://hooks.example.org/soil";
const DASHBOARD: &str = "http://127.0.0.1:7645/";
const POSTGRES: &str = "127.0.0.1:5433";

/// A reader's terminal, which starts beside a copy of the manual.
struct Terminal {
    scratch: tempfile::TempDir,
    folder: PathBuf,
    receiver: Receiver,
    server: Option<Server>,
}

/// A run in the background. Dropping it kills it.
struct Server {
    process: Child,
    dashboard: String,
    postgres: String,
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

impl Terminal {
    fn new() -> Terminal {
        let scratch = tempfile::tempdir().unwrap();
        let folder = scratch.path().to_path_buf();
        std::os::unix::fs::symlink(in_checkout("docs"), folder.join("docs")).unwrap();
        let binary = Farm::unmade().command(&[]).get_program().to_owned();
        std::os::unix::fs::symlink(binary, folder.join("soilflow")).unwrap();
        Terminal { scratch, folder, receiver: Receiver::new(), server: None }
    }

    fn bash(&self, script: &str) -> Command {
        let binaries = self.scratch.path();
        let mut bash = Command::new("bash");
        bash.args(["-e", "-o", "pipefail", "-c", script])
            .current_dir(&self.folder)
            .env("PATH", format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap()))
            .envs([("TZ", "UTC"), ("no_proxy", "127.0.0.1"), ("PSQLRC", "/dev/null")])
            .env_remove("SOILFLOW_NOW")
            .env_remove("SOILFLOW_TOKEN");
        bash
    }

    /// Returns what the script printed.
    fn run(&mut self, script: &str) -> String {
        let settings = self.receiver.settings("webhook");
        let mut own = script.replace(WEBHOOK, settings.rsplit('\'').nth(1).unwrap());
        match &self.server {
            Some(server) => {
                own = own.replace(DASHBOARD, &server.dashboard).replace(POSTGRES, &server.postgres);
            }
            None => assert!(!script.contains("127.0.0.1"), "nothing is listening for:\n{script}"),
        }
        let last_folder = self.scratch.path().join("last-folder");
        let mut bash = self.bash(&format!("{own}printf %s \"$PWD\" > \"$LAST_FOLDER\""));
        let output = bash.env("LAST_FOLDER", &last_folder).output().unwrap();
        let printed = String::from_utf8(output.stdout).unwrap();
        let complaint = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "this failed:\n{script}\n{printed}{complaint}");
        self.folder = fs::read_to_string(last_folder).unwrap().into();
        printed
    }

    fn start(&mut self, command: &str) {
        let log = self.scratch.path().join("log");
        let file = File::create(&log).unwrap();
        let mut bash = self.bash(&format!("exec {}", command.replace(POSTGRES, "127.0.0.1:0")));
        let process = bash.stdout(file.try_clone().unwrap()).stderr(file).spawn().unwrap();
        let server = Server { process, dashboard: String::new(), postgres: String::new() };
        let server = self.server.insert(server);
        let mut address_after = |label: &str| {
            let mut address = None;
            wait_until(&format!("{command} prints {label:?}"), || {
                let has_ended = server.process.try_wait().unwrap().is_some();
                let printed = fs::read_to_string(&log).unwrap();
                assert!(!has_ended, "this ended:\n{command}\n{printed}");
                let line = printed.split_once(label).and_then(|(_, rest)| rest.split_once('\n'));
                address = line.map(|(address, _)| address.to_string());
                address.is_some()
            });
            address.unwrap()
        };
        let dashboard = address_after("Dashboard: ");
        if command.contains(POSTGRES) {
            server.postgres = address_after("PostgreSQL: ");
        }
        server.dashboard = dashboard;
    }

    fn follow(&mut self, page: &str) {
        let mut last_printed = None;
        for block in parse(page).1 {
            match (block.kind.as_str(), last_printed.take()) {
                ("sh", _) => last_printed = Some(self.run(&block.text)),
                ("sh background", _) => self.start(&block.text),
                ("text", Some(printed)) => assert!(
                    is_shown_as(&printed, &block.text),
                    "{page} shows:\n{}\nbut the commands print:\n{printed}",
                    block.text
                ),
                (kind, _) => panic!("{page}: no test runs this `{kind}` block:\n{}", block.text),
            }
        }
        self.server = None;
    }
}

/// Whether two texts have the same words, where `…` in the one shown stands for any text.
fn is_shown_as(printed: &str, shown: &str) -> bool {
    let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let (printed, shown) = (format!("^ {} $", words(printed)), format!("^ {} $", words(shown)));
    let mut pieces = shown.split('…');
    pieces
        .try_fold(printed.as_str(), |rest, piece| Some(rest.split_once(piece.trim())?.1))
        .is_some()
}

#[test]
fn the_guides_to_moisture_irrigation_and_grafana_work() {
    let mut terminal = Terminal::new();
    for page in MOISTURE_PAGES {
        terminal.follow(page);
    }
    assert!(terminal.receiver.heard().contains(&"firing dry north-1".into()));
}

#[test]
fn the_guides_to_lead_and_sampling_work() {
    let mut terminal = Terminal::new();
    for page in SOIL_PAGES {
        terminal.follow(page);
    }
}

#[test]
fn every_other_block_is_one_that_the_test_of_the_package_runs() {
    for page in pages_in("docs/guides") {
        let page = page.to_str().unwrap();
        let lists = [&MOISTURE_PAGES[..], &SOIL_PAGES, &PACKAGE_PAGES];
        assert!(lists.concat().contains(&page), "no test follows {page}");
    }
    for page in PACKAGE_PAGES {
        for block in parse(page).1 {
            let is_run = ["sh checkout", "sh debian"].contains(&block.kind.as_str());
            assert!(is_run, "{page}: no test runs this `{}` block:\n{}", block.kind, block.text);
        }
    }
}

#[test]
fn output_must_be_shown_whole_or_with_its_gaps_marked() {
    for (shown, matches) in
        [("a  b\nc", true), ("a …", true), ("a … c", true), ("a b", false), ("… b … a", false)]
    {
        assert_eq!(is_shown_as("a b c\n", shown), matches, "{shown}");
    }
}
