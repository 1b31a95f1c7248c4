//! The dashboard of a running binary, as its reader sees it.

use serde_json::Value;

use crate::support::{Farm, Live, hour, http, number, wait_until};

pub fn token(user: &str) -> String {
    format!("{user}-correct-horse-battery-staple")
}

pub struct Dashboard {
    url: String,
    /// Whose token is sent, if anyone's.
    pub user: &'static str,
    _live: Live,
}

impl Dashboard {
    /// Takes in all input, and then serves the farm with its clock standing at an hour.
    pub fn at(farm: &Farm, hours: i64) -> Dashboard {
        Dashboard::for_user("", farm, hours)
    }

    pub fn for_user(user: &'static str, farm: &Farm, hours: i64) -> Dashboard {
        super::run_at(farm, hours);
        let live = farm.start(&["run", "--http", "127.0.0.1:0", "--now", &hour(hours)]);
        let dashboard = Dashboard { url: live.dashboard(), user, _live: live };
        wait_until("it has started", || dashboard.ask("sql", None).0 != 503);
        dashboard
    }

    fn ask(&self, path: &str, form: Option<&str>) -> (u16, String) {
        let bearer = format!("Bearer {}", token(self.user));
        let mut headers = vec![("Content-Type", "application/x-www-form-urlencoded")];
        headers.extend((!self.user.is_empty()).then_some(("Authorization", bearer.as_str())));
        http(&format!("{}{path}", self.url), &headers, form)
    }

    #[track_caller]
    fn send(&self, path: &str, form: Option<&str>) -> String {
        let (status, body) = self.ask(path, form);
        assert_eq!(status, 200, "{path}: {body}");
        body
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Page {
        Page { html: self.send(path, None) }
    }

    pub fn acknowledge(&self, alert_id: &str) {
        self.send("acknowledge", Some(&format!("alert_id={alert_id}")));
    }

    #[track_caller]
    pub fn sql(&self, query: &str) -> Vec<Value> {
        serde_json::from_str(&self.send("sql", Some(query))).unwrap()
    }
}

/// A page, or a part of one.
pub struct Page {
    pub html: String,
}

fn unescape(html: &str) -> String {
    html.replace("&quot;", "\"").replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
}

impl Page {
    /// With one space for each run of tags and spaces.
    pub fn words(&self) -> String {
        let texts = self.html.split('<').filter_map(|part| Some(part.split_once('>')?.1));
        unescape(&Vec::from_iter(texts.flat_map(str::split_whitespace)).join(" "))
    }

    #[track_caller]
    pub fn says(&self, phrase: &str) -> &Page {
        assert!(self.words().contains(phrase), "no {phrase:?} in: {}", self.words());
        self
    }

    /// The first element with a tag that has a phrase. It ends at the first tag that closes one.
    #[track_caller]
    pub fn element(&self, tag: &str, phrase: &str) -> Page {
        let (open, close) = (format!("<{tag}"), format!("</{tag}>"));
        let rests = self.html.split(&open).skip(1).filter(|rest| rest.starts_with([' ', '>']));
        let mut all = rests.map(|rest| Page { html: rest.split(&close).next().unwrap().into() });
        let found = all.find(|element| element.words().contains(phrase));
        found.unwrap_or_else(|| panic!("no <{tag}> has {phrase:?} in: {}", self.words()))
    }

    /// The first chart with this in its title.
    #[track_caller]
    pub fn chart(&self, title: &str) -> Chart {
        let html = self.element("figure", title).html;
        let (_, rest) = html.split_once("data-spec=\"").unwrap();
        Chart(serde_json::from_str(&unescape(rest.split_once('"').unwrap().0)).unwrap())
    }
}

/// What a chart is told to draw.
pub struct Chart(Value);

impl Chart {
    pub fn values(&self, style: &str) -> Vec<f64> {
        let trace = self.0["traces"].as_array().unwrap().iter().find(|it| it["style"] == style);
        trace.unwrap()["points"].as_array().unwrap().iter().map(|it| number(&it[1][0])).collect()
    }

    pub fn limits(&self) -> Vec<f64> {
        self.0["limits"].as_array().unwrap().iter().map(|it| number(&it["value"])).collect()
    }
}
