//! Set-up in the browser: its whole way in Chromium, and what its forms do to the farm's files.

mod fields;
mod inbox;
mod nodes;
mod settings;

use std::fs;

use crate::support::{Farm, Receiver, assert_has, http, python, wait_until};

const CORNERS: &str = "39.100, -96.610\n39.100, -96.605\n39.104, -96.605\n39.104, -96.610";

/// A running farm, used as its set-up pages use it.
struct Site {
    farm: Farm,
    url: String,
    _run: Box<dyn Send>,
}

fn encoded(fields: &[(&str, &str)]) -> String {
    let escape = |text: &str| text.bytes().map(|byte| format!("%{byte:02X}")).collect::<String>();
    let pairs = fields.iter().map(|(name, value)| format!("{name}={}", escape(value)));
    pairs.collect::<Vec<_>>().join("&")
}

/// The value of the first control of a name.
fn value_in(page: &str, name: &str) -> String {
    let rest = page.split_once(&format!("name=\"{name}\" value=\"")).expect(page).1;
    rest.split('"').next().unwrap().into()
}

impl Site {
    fn start(farm: Farm) -> Site {
        let run = farm.start(&["run"]);
        let url = run.dashboard();
        let site = Site { farm, url, _run: Box::new(run) };
        wait_until("the run has started", || {
            http(&format!("{}setup", site.url), &[], None).0 == 200
        });
        site
    }

    fn get(&self, path: &str) -> String {
        let (status, page) = http(&format!("{}{path}", self.url), &[], None);
        assert_eq!(status, 200, "{page}");
        page
    }

    fn post(&self, path: &str, fields: &[(&str, &str)]) -> (u16, String) {
        let kind = [("Content-Type", "application/x-www-form-urlencoded")];
        http(&format!("{}setup/{path}", self.url), &kind, Some(&encoded(fields)))
    }

    #[track_caller]
    fn save(&self, what: &str, fields: &[(&str, &str)]) -> String {
        let (status, answer) = self.post("save", &[&[("do", what)], fields].concat());
        assert_eq!(status, 200, "{answer}");
        answer
    }

    #[track_caller]
    fn refuses(&self, what: &str, fields: &[(&str, &str)], status: u16, cause: &str) {
        let answer = self.post("save", &[&[("do", what)], fields].concat());
        assert_eq!(answer.0, status, "{}", answer.1);
        assert_has(&answer.1, cause);
    }

    /// The version in the first form of a step's page, such as `nodes&node=a`.
    fn version(&self, step: &str) -> String {
        value_in(&self.get(&format!("setup?step={step}")), "version")
    }

    fn upload(&self, name: &str, content: &str) -> (u16, String) {
        let query = encoded(&[("name", name)]);
        http(&format!("{}setup/upload?{query}", self.url), &[], Some(content))
    }

    fn file(&self, name: &str) -> String {
        fs::read_to_string(self.farm.root().join(name)).unwrap()
    }

    /// A query's rows as CSV, without the header.
    fn rows(&self, query: &str) -> String {
        let (status, csv) = http(&format!("{}sql?format=csv", self.url), &[], Some(query));
        assert_eq!(status, 200, "{csv}");
        csv.split_once('\n').unwrap_or_default().1.trim_end().into()
    }

    fn wait_for(&self, query: &str, rows: &str) {
        wait_until(&format!("{query} gives {rows}"), || self.rows(query) == rows);
    }
}

#[test]
#[ignore = "needs Python and Chromium"]
fn an_empty_farm_comes_to_a_delivered_alert_in_the_browser_and_a_restart_keeps_it() {
    let (farm, receiver) = (Farm::unmade(), Receiver::new());
    farm.ok(&["init", farm.root().to_str().unwrap()]);
    let (template, section) = (farm.root().join("farm.toml"), receiver.settings("webhook"));
    let (before, hook) =
        (fs::read_to_string(&template).unwrap(), section.split('\'').nth(3).unwrap());
    let browse = |visit: &str, url: &str| {
        assert!(python("set_up.py").args([visit, url, hook]).status().unwrap().success());
    };

    let run = farm.start(&["run"]);
    browse("first", &run.dashboard());
    let heard = ["firing test, not a real alert example", "firing dry creek"];
    wait_until("the alert is delivered", || {
        heard.iter().all(|own| receiver.heard().contains(&own.to_string()))
    });
    run.stop();

    let run = farm.start(&["run"]);
    browse("again", &run.dashboard());
    run.stop();
    let after = fs::read_to_string(template).unwrap();
    assert_has(&after, "below = 0.2\n");
    before
        .lines()
        .filter(|line| line.contains('#'))
        .for_each(|comment| assert_has(&after, comment));
    assert_eq!(farm.rejects(), "");
    assert_eq!(farm.lines("SELECT node_id, field_id FROM nodes"), ["creek,north"]);
    assert_eq!(farm.count("observations WHERE section = 'irrigation'"), 1);
}
