//! A dashboard on loopback, with a stand-in for the pipeline.

use std::collections::BTreeMap;
use std::net::{SocketAddr, TcpListener};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Result, ensure};
use soilflow_access::{Access, Account, Role};
use soilflow_dashboard::{FarmView, Host, Setup};
use soilflow_rates::export::Download;
use soilflow_rates::{Rate, RateTotal};
use soilflow_records::{Field, Installation};
use soilflow_soil::FieldNdvi;
use soilflow_sql::{Engine, Limits};
use soilflow_status::{FieldStatus, NodeStatus, StatusReason};
use soilflow_store::{Outdated, Sink, Storage};
use soilflow_tables::*;
use soilflow_water::{IrrigationAdvice, MoistureForecast, WaterBalance};
use tokio::sync::watch;

use crate::rows::{NOW, StatusTables};

/// The tables that the pages read.
fn layouts() -> Vec<Layout> {
    macro_rules! of {
        ($($row:ty),+) => { vec![$(<$row>::layout()),+] };
    }
    of! {
        Acknowledgement, Alert, FieldChange, FieldEstimate, FieldRow, Forecast, InputColumn, Latest,
        LayerRow, LimitRow, Map, Model, NodeEstimate, Notification, PhotoRow, Problem, Reading,
        Reject, SampleRow, SceneRow, ZoneEstimate, ZoneRow, IrrigationAdvice, MoistureForecast,
        WaterBalance, Rate, RateTotal, FieldStatus, NodeStatus, StatusReason, RootZoneReading,
        FieldNdvi, NodeRow, Observation
    }
}

#[derive(Default)]
pub struct Pipeline {
    pub fields: Vec<Field>,
    pub installations: Vec<Installation>,
    pub fault: Mutex<Option<String>>,
    /// The uplinks and acknowledgements that reached it.
    pub received: Mutex<Vec<String>>,
}

impl Host for Pipeline {
    fn farm(&self) -> FarmView {
        let fields = self.fields[..].into();
        let (client, time_zone) = (Some("<b>Client".into()), chrono_tz::Pacific::Auckland);
        FarmView { name: "Test farm".into(), client, time_zone, base_map: None, fields, now: NOW }
    }

    fn acknowledge(&self, alert_id: &str, by: Option<&str>) -> Result<String> {
        ensure!(alert_id != "unknown", "no open alert has that id");
        self.received
            .lock()
            .unwrap()
            .push(by.map_or(alert_id.into(), |name| format!("{alert_id} by {name}")));
        Ok(format!("Acknowledged {alert_id}"))
    }

    fn accept_uplink(&self, json: &serde_json::Value) -> Result<()> {
        self.health().map_err(anyhow::Error::msg)?;
        self.received.lock().unwrap().push(json.to_string());
        Ok(())
    }

    fn download(&self, field_id: &str, file: Download) -> Result<(&'static str, Vec<u8>)> {
        ensure!(matches!(file, Download::Isoxml), "zone 2 of {field_id} has no rate");
        Ok(("task.zip", field_id.into()))
    }

    fn editor(&self) -> Result<soilflow_setup::Editor> {
        anyhow::bail!("this farm has no files")
    }

    fn metrics(&self) -> String {
        "soilflow_up 1\n# EOF\n".into()
    }

    fn health(&self) -> Result<(), String> {
        self.fault.lock().unwrap().clone().map_or(Ok(()), Err)
    }
}

pub fn account(name: Option<&str>, role: Role, token: &str) -> Account {
    Account { name: name.map(String::from), role, token: token.into() }
}

pub struct Server {
    pub address: SocketAddr,
    pub pipeline: Arc<Pipeline>,
    pub access: Arc<Access>,
    pub commits: watch::Sender<u64>,
    pub started: watch::Sender<bool>,
    statuses: Mutex<StatusTables>,
    pub storage: Storage,
    pub folder: tempfile::TempDir,
}

pub struct Answer {
    pub status: u16,
    pub headers: ureq::http::HeaderMap,
    pub bytes: Vec<u8>,
}

impl Answer {
    pub fn text(&self) -> &str {
        std::str::from_utf8(&self.bytes).unwrap()
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    /// What a reader sees, with one space for each run of tags and spaces.
    pub fn words(&self) -> String {
        let texts = self.text().split('<').filter_map(|part| Some(part.split_once('>')?.1));
        unescape(&texts.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" "))
    }

    /// What each map or chart with this tag is told to draw.
    pub fn specs(&self, tag: &str) -> Vec<serde_json::Value> {
        let spec = |element: &str| {
            let (_, rest) = element.split_once("data-spec=\"").unwrap();
            serde_json::from_str(&unescape(rest.split_once('"').unwrap().0)).unwrap()
        };
        self.text().split(&format!("<{tag}")).skip(1).map(spec).collect()
    }

    #[track_caller]
    pub fn says(&self, phrase: &str) -> &Answer {
        assert!(self.words().contains(phrase), "no {phrase:?} in: {}", self.words());
        self
    }
}

fn unescape(html: &str) -> String {
    html.replace("&quot;", "\"").replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
}

impl Server {
    pub fn of(fields: Vec<Field>, installations: Vec<Installation>) -> Server {
        let pipeline = Pipeline { fields, installations, ..Pipeline::default() };
        Server::start("127.0.0.1:0", pipeline, None, None).unwrap()
    }

    pub fn start(
        address: &str,
        pipeline: Pipeline,
        token: Option<&str>,
        public_url: Option<&str>,
    ) -> Result<Server> {
        let (folder, listener) = (tempfile::tempdir()?, TcpListener::bind(address)?);
        let storage = Storage::local(&folder.path().join("data"))?;
        let limits = Limits { time: Duration::from_secs(120), memory_bytes: 512 << 20 };
        let (pipeline, commits) = (Arc::new(pipeline), watch::Sender::new(0));
        let single = Vec::from_iter(token.map(|token| account(None, Role::Editor, token)));
        let access = Arc::new(Access::new(single, folder.path().join("sessions"), false));
        let statuses =
            StatusTables::new(&storage, &pipeline.fields, &pipeline.installations).into();
        let started = watch::Sender::new(true);
        let setup = Setup {
            root: folder.path().into(),
            access: Arc::clone(&access),
            public_url: public_url.map(String::from),
            engine: Engine::new(&storage, layouts(), Some(limits))?,
            host: pipeline.clone(),
            commits: commits.subscribe(),
            started: started.subscribe(),
        };
        let address = listener.local_addr()?;
        soilflow_dashboard::serve(listener, setup, storage.runtime())?;
        Ok(Server { address, pipeline, access, commits, started, statuses, storage, folder })
    }

    /// Adds rows to their table, in one commit.
    pub fn write<T: soilflow_engine::Row>(&self, rows: impl IntoIterator<Item = T>) {
        let rows: Vec<T> = rows.into_iter().collect();
        let mut sink = Sink::open(&self.storage, &T::layout()).unwrap();
        let none = Outdated { rows: T::batch(&[]), spans: &BTreeMap::new(), resident: false };
        sink.commit(sink.stage(&none, [T::batch(&Vec::from_iter(&rows))]).unwrap(), 0).unwrap();
        self.statuses.lock().unwrap().follow(&self.storage, &rows);
        self.commits.send_modify(|commit| *commit += 1);
    }

    pub fn get(&self, path: &str) -> Answer {
        self.send("GET", path, &[], "")
    }

    pub fn send(&self, method: &str, path: &str, headers: &[(&str, &str)], body: &str) -> Answer {
        let config = ureq::Agent::config_builder().http_status_as_error(false).max_redirects(0);
        let agent = config.proxy(None).build().new_agent();
        let mut request = ureq::http::Request::builder()
            .method(method)
            .uri(format!("http://{}{path}", self.address));
        for (name, value) in headers {
            request = request.header(*name, *value);
        }
        let response = match method {
            "POST" => agent.run(request.body(body).unwrap()),
            _ => agent.run(request.body(()).unwrap()),
        };
        let (head, mut body) = response.unwrap().into_parts();
        Answer {
            status: head.status.as_u16(),
            headers: head.headers,
            bytes: body.read_to_vec().unwrap(),
        }
    }
}
