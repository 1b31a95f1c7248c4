//! What a live run serves: the dashboard, SQL and metrics.

mod metrics;

use std::net::{SocketAddr, TcpListener};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use soilflow_access::Access;
use soilflow_dashboard::{FarmView, Host, Setup};
use soilflow_engine::{Config, Event, Farm};
use soilflow_notices::Acknowledge;
use soilflow_rates::export::{self, Download};
use soilflow_records::{Time, locked};
use soilflow_settings::TOKEN_VARIABLE;
use soilflow_sql::{Engine, Limits};
use tokio::sync::watch;

use metrics::Metrics;

/// Where the dashboard is, unless it is told otherwise or that is taken.
pub const DEFAULT_ADDRESS: &str = "127.0.0.1:7645";
/// A pipeline that has not come round its loop for this long is stuck.
const STALL: Duration = Duration::from_secs(180);

/// The listeners of a run. They serve for as long as this is kept.
pub struct Server {
    /// The dashboard's.
    pub url: String,
    /// Where PostgreSQL clients connect.
    pub postgres: Option<SocketAddr>,
    run: Arc<Run>,
    access: Arc<Access>,
    commits: watch::Sender<u64>,
    started: watch::Sender<bool>,
}

/// The run, as requests see it.
struct Run {
    farm: Farm,
    now: Option<Time>,
    metrics: Metrics,
    config: Mutex<Config>,
    heard_at: Mutex<Option<Instant>>,
    uplinks: Mutex<()>,
}

/// Nothing listens beyond loopback without a token, not even for an instant.
fn listen(address: &str, access: &Access) -> Result<TcpListener> {
    let context =
        || format!("cannot listen on {address:?}, which should be like {DEFAULT_ADDRESS}");
    let found: Vec<_> =
        std::net::ToSocketAddrs::to_socket_addrs(address).with_context(context)?.collect();
    ensure!(
        !access.is_open() || found.iter().all(|address| address.ip().to_canonical().is_loopback()),
        "other machines can reach {address}, so it needs a token: set {TOKEN_VARIABLE}, or add [[server.users]] to farm.toml"
    );
    TcpListener::bind(&*found).with_context(|| format!("cannot listen on {address}"))
}

impl Server {
    pub fn start(
        farm: &Farm,
        http: Option<&str>,
        postgres: Option<&str>,
        now: Option<Time>,
    ) -> Result<Server> {
        // A file that cannot be read may be meant to set a token.
        let settings = farm.settings()?.server;
        let (accounts, faults) = settings.accounts();
        ensure!(faults.is_empty(), "farm.toml: {}", faults.join("; "));
        let access =
            Arc::new(Access::new(accounts, farm.data().join("sessions"), settings.url.is_some()));
        let listener = match http {
            Some(address) => listen(address, &access)?,
            None => listen(DEFAULT_ADDRESS, &access).or_else(|_| listen("127.0.0.1:0", &access))?,
        };
        let postgres = postgres.map(|address| listen(address, &access)).transpose()?;
        let mut address = listener.local_addr()?;
        if address.ip().is_unspecified() {
            address.set_ip(std::net::Ipv4Addr::LOCALHOST.into());
        }

        let storage = farm.storage()?;
        let limits =
            Limits { time: settings.query_time, memory_bytes: settings.query_memory_mib << 20 };
        let engine = Engine::new(&storage, farm.registry().layouts(), Some(limits))?;
        let (commits, watcher) = watch::channel(0);
        let started = watch::Sender::new(false);
        let run = Arc::new(Run {
            farm: farm.clone(),
            now,
            metrics: Metrics::new(),
            config: Mutex::default(),
            heard_at: Mutex::default(),
            uplinks: Mutex::default(),
        });
        let setup = Setup {
            root: farm.root().into(),
            access: Arc::clone(&access),
            public_url: settings.url,
            engine: engine.clone(),
            host: Arc::clone(&run) as _,
            commits: watcher,
            started: started.subscribe(),
        };
        soilflow_dashboard::serve(listener, setup, storage.runtime())?;
        let postgres = postgres.map(|listener| {
            let address = listener.local_addr()?;
            engine.serve_postgres(listener, Arc::clone(&access)).map(|()| address)
        });
        Ok(Server {
            url: format!("http://{address}/"),
            postgres: postgres.transpose()?,
            run,
            access,
            commits,
            started,
        })
    }

    /// Follows what the run reports.
    pub fn observe(&self, event: &Event) {
        self.run.metrics.observe(event, self.run.now.unwrap_or_else(Time::now));
        match event {
            Event::Configured(config) => {
                // These are the last settings that could be read. The engine reports their faults.
                let (accounts, faults) = config.settings.server.accounts();
                // A user whose token cannot be read closes the farm like any other.
                let stays_open = self.access.is_open() && accounts.is_empty() && faults.is_empty();
                if !stays_open {
                    self.access.set_accounts(accounts);
                }
                locked(&self.run.config).clone_from(config);
            }
            Event::Status(_) => {
                *locked(&self.run.heard_at) = Some(Instant::now());
                // The first follows the commit of what the farm's files say.
                self.started.send_replace(true);
            }
            _ => {}
        }
        if matches!(event, Event::Committed(_) | Event::Configured(_)) {
            self.commits.send_modify(|count| *count += 1);
        }
    }
}

impl Host for Run {
    fn farm(&self) -> FarmView {
        let Config { name, settings, fields, .. } = locked(&self.config).clone();
        FarmView {
            name,
            client: settings.client.clone(),
            time_zone: settings.time_zone.unwrap_or(chrono_tz::UTC),
            base_map: settings.base_map.clone(),
            fields,
            now: self.now.unwrap_or_else(Time::now),
        }
    }

    fn download(&self, field_id: &str, file: Download) -> Result<(&'static str, Vec<u8>)> {
        export::download(&self.farm, field_id, file)
    }

    fn acknowledge(&self, alert_id: &str, by: Option<&str>) -> Result<String> {
        let request = Acknowledge { names: vec![alert_id.into()], by: by.map(String::from) };
        soilflow_engine::submit(&self.farm, &request, &mut |_| {})
    }

    fn accept_uplink(&self, json: &serde_json::Value) -> Result<()> {
        let _one_at_a_time = locked(&self.uplinks);
        soilflow_uplinks::keep_from_webhook(&self.farm, json, Time::now())
    }

    fn editor(&self) -> Result<soilflow_setup::Editor> {
        Ok(soilflow_setup::Editor::new(self.farm.clone(), locked(&self.config).clone()))
    }

    fn metrics(&self) -> String {
        self.metrics.encode()
    }

    fn health(&self) -> Result<(), String> {
        match locked(&self.heard_at).map(|at| at.elapsed()) {
            None => Err("the pipeline is starting".into()),
            Some(silence) if silence > STALL => {
                Err(format!("the pipeline has been stuck for {} s", silence.as_secs()))
            }
            Some(_) => Ok(()),
        }
    }
}
