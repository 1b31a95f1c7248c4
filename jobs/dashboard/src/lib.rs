//! The farm dashboard, its report and maps, and the HTTP endpoints for SQL, uplinks, health and metrics.
//!
//! Pages are rendered here, from the tables. The browser draws the map and charts that a page
//! describes, and after a commit fetches the page again and merges it into the one on show.

mod assets;
mod chart;
mod command;
mod export;
mod farm;
mod history;
mod http;
mod map;
mod numbers;
mod pages;
mod report;
mod setup;
mod tables;
mod times;
mod words;

use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};
use chrono_tz::Tz;
use soilflow_access::{Access, User};
use soilflow_rates::export::Download;
use soilflow_records::{Field, Time};
use soilflow_settings::BaseMap;
use soilflow_sql::Engine;
use tokio::sync::watch;

pub use command::shell_word;
pub use export::MapFormat;
pub use http::routes::endpoints;
use http::{guard, routes};
pub use tables::FarmTables;

const CONSOLE_QUERIES: usize = 4;

/// What the farm's own files say now.
pub struct FarmView {
    /// The farm's name.
    pub name: String,
    /// Whom its reports are for.
    pub client: Option<String>,
    /// In which its days begin.
    pub time_zone: Tz,
    /// The tiles under its maps, if it has chosen any.
    pub base_map: Option<BaseMap>,
    /// Its fields.
    pub fields: Arc<[Field]>,
    /// The pipeline's clock, against which values age.
    pub now: Time,
}

/// What the server needs of the running pipeline. Each call may block.
pub trait Host: Send + Sync + 'static {
    /// The farm as it stands.
    fn farm(&self) -> FarmView;
    /// Stops an alert's reminders, in the name of a user who has one, and says what was done.
    fn acknowledge(&self, alert_id: &str, by: Option<&str>) -> Result<String>;
    /// Takes in an uplink, which is durable when this returns.
    fn accept_uplink(&self, json: &serde_json::Value) -> Result<()>;
    /// One of a field's files for other tools, and its name.
    fn download(&self, field_id: &str, file: Download) -> Result<(&'static str, Vec<u8>)>;
    /// What changes the farm's files.
    fn editor(&self) -> Result<soilflow_setup::Editor>;
    /// OpenMetrics text.
    fn metrics(&self) -> String;
    /// What is wrong with the pipeline, if anything.
    fn health(&self) -> Result<(), String>;
}

/// What the server runs with.
pub struct Setup {
    /// The farm's folder.
    pub root: PathBuf,
    /// Who is let in.
    pub access: Arc<Access>,
    /// Where people reach the dashboard, if not at the listener's address.
    pub public_url: Option<String>,
    /// Reads the tables.
    pub engine: Engine,
    /// The pipeline.
    pub host: Arc<dyn Host>,
    /// Changes after every commit.
    pub commits: watch::Receiver<u64>,
    /// Becomes true once the pipeline has read the farm's files.
    pub started: watch::Receiver<bool>,
}

/// What every handler shares.
struct App {
    tables: FarmTables,
    access: Arc<Access>,
    /// Browsers share a host's cookies among its ports, and a host may run several farms.
    cookie_name: String,
    public_url: Option<url::Url>,
    /// Held while a download is made, so that they come one at a time.
    downloads: tokio::sync::Mutex<()>,
    /// For the queries that users write, which must leave turns for the pages.
    console: Engine,
    host: Arc<dyn Host>,
    commits: watch::Receiver<u64>,
    started: watch::Receiver<bool>,
}

type Shared = axum::extract::State<Arc<App>>;

impl App {
    /// Calls the host on a thread that may block.
    async fn ask<T: Send + 'static>(
        &self,
        call: impl FnOnce(&dyn Host) -> T + Send + 'static,
    ) -> Result<T> {
        let host = Arc::clone(&self.host);
        Ok(tokio::task::spawn_blocking(move || call(&*host)).await?)
    }
}

/// Serves on this runtime, and returns at once.
///
/// An error if the listener is not on loopback and the farm is open.
pub fn serve(listener: TcpListener, setup: Setup, runtime: &tokio::runtime::Handle) -> Result<()> {
    let Setup { root, access, public_url, engine, host, commits, started } = setup;
    let address = listener.local_addr()?;
    ensure!(
        !access.is_open() || address.ip().to_canonical().is_loopback(),
        "other machines can reach {address}, so the dashboard needs a token: set SOILFLOW_TOKEN, or add [[server.users]] to farm.toml"
    );
    let public_url = public_url.as_deref().map(guard::public_url).transpose()?;
    let routes = routes::router(Arc::new(App {
        access,
        cookie_name: format!("soilflow-{}", address.port()),
        public_url,
        console: engine.at_most(CONSOLE_QUERIES),
        tables: FarmTables { root, engine },
        downloads: Default::default(),
        host,
        commits,
        started,
    }));

    listener.set_nonblocking(true)?;
    let _entered = runtime.enter();
    let listener = tokio::net::TcpListener::from_std(listener)?;
    let routes = routes.into_make_service_with_connect_info::<SocketAddr>();
    runtime.spawn(axum::serve(listener, routes).into_future());
    Ok(())
}

/// The path of the page that a notice links to.
///
/// The name goes in the query, since browsers rewrite a path that holds `..` however it is encoded.
pub fn page_of(node_id: Option<&str>, field_id: Option<&str>) -> String {
    format!("/{}", link_to(node_id, field_id))
}

/// The same page, as another page links to it.
fn link_to(node_id: Option<&str>, field_id: Option<&str>) -> String {
    match (node_id, field_id) {
        (Some(node), _) => link("node", [("id", node)]),
        (None, Some(field)) => link("field", [("id", field)]),
        (None, None) => "alerts".into(),
    }
}

fn link<'a>(path: &str, query: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let mut encoded = url::form_urlencoded::Serializer::new(String::new());
    format!("{path}?{}", encoded.extend_pairs(query).finish())
}
