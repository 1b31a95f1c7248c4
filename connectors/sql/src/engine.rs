//! The engine: what all queries share, and the ways to run one.

use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use arrow::datatypes::SchemaRef;
use arrow::record_batch::RecordBatch;
use datafusion::catalog::{CatalogProvider, MemoryCatalogProvider};
use datafusion::common::ScalarValue;
use datafusion::execution::SessionState;
use datafusion::execution::disk_manager::{DiskManagerBuilder, DiskManagerMode};
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use datafusion::prelude::{SessionConfig, SessionContext};
use datafusion::sql::sqlparser::ast::Statement;
use datafusion::sql::sqlparser::dialect::GenericDialect;
use futures::StreamExt;
use soilflow_records::Time;
use soilflow_store::Storage;
use soilflow_tables::Layout;
use tokio::sync::Semaphore;

use crate::guard::{self, Budget, SharedMemory};
use crate::job::{Job, Output};
use crate::minutes::AddSeconds;
use crate::pool::Pools;
use crate::refusal::Refusal;
use crate::tables::{self, Tables};
use crate::{Encoder, Format, plan, statement};

/// The database's name.
pub(crate) const CATALOG: &str = "soilflow";
/// Queries that run at once. Others wait their turn.
const MOST_QUERIES: usize = 16;
const FOOTER_CACHE_BYTES: usize = 128 << 20;

/// What queries may use.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// For each query, from when its turn comes until its last row is read.
    pub time: Duration,
    /// For all queries together.
    pub memory_bytes: usize,
}

/// The value of `$1`, `$2` and so on.
#[derive(Clone, Debug)]
pub enum Param {
    /// Text.
    Text(String),
    /// A timestamp.
    Time(Time),
    /// A double, or an integer where the query needs one.
    Number(f64),
}

/// Runs read-only queries on the newest commit of each table. Clones share limits and caches.
#[derive(Clone)]
pub struct Engine {
    shared: Arc<Shared>,
    /// A query needs a turn from each, the narrowest first.
    turns: Vec<Arc<Semaphore>>,
}

struct Shared {
    tables: Arc<Tables>,
    environment: Arc<RuntimeEnv>,
    state: Arc<SessionState>,
    limits: Option<(Duration, Arc<SharedMemory>)>,
    pools: Arc<Pools>,
}

impl Engine {
    /// Without limits, a query may use every core, and any time and memory.
    pub fn new(storage: &Storage, layouts: Vec<Layout>, limits: Option<Limits>) -> Result<Engine> {
        Engine::of(Tables::new(storage, layouts)?, storage, limits)
    }

    /// Without limits, for a query that is known already. The logs of the tables that it names are
    /// read while DataFusion is set up, which takes about as long.
    pub fn for_query(storage: &Storage, layouts: Vec<Layout>, sql: &str) -> Result<Engine> {
        let tables = Tables::new(storage, layouts)?;
        tables.read_ahead(sql);
        Engine::of(tables, storage, None)
    }

    fn of(tables: Tables, storage: &Storage, limits: Option<Limits>) -> Result<Engine> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let threads = if limits.is_some() { (cores / 2).clamp(2, 8).min(cores) } else { cores };
        let no_disk = DiskManagerBuilder::default().with_mode(DiskManagerMode::Disabled);
        let environment = RuntimeEnvBuilder::new()
            .with_disk_manager_builder(no_disk)
            .with_metadata_cache_limit(FOOTER_CACHE_BYTES)
            .build_arc()?;
        let url = ObjectStoreUrl::local_filesystem();
        environment.register_object_store(url.as_ref(), storage.objects());
        let tables = Arc::new(tables);
        let state = context(&tables, &environment, threads, limits.is_some())?.state();
        let shared = Arc::new(Shared {
            tables,
            environment,
            state: Arc::new(state),
            limits: limits.map(|limits| (limits.time, SharedMemory::new(limits.memory_bytes))),
            pools: Pools::new(threads),
        });
        Ok(Engine { shared, turns: vec![Arc::new(Semaphore::new(MOST_QUERIES))] })
    }

    /// The same engine, for a source of queries that may run only so many at once.
    ///
    /// What users type should go through one, so that turns are left for everything else.
    pub fn at_most(&self, queries: usize) -> Engine {
        let mut engine = self.clone();
        engine.turns.insert(0, Arc::new(Semaphore::new(queries)));
        engine
    }

    /// Starts one query, and returns once it is planned.
    pub async fn rows(&self, sql: &str, params: Vec<Param>) -> Result<Rows> {
        let sql = sql.to_string();
        let parse = move || match <[_; 1]>::try_from(statement::parse(&GenericDialect, &sql)?) {
            Ok([statement]) => Ok(statement),
            Err(_) => Err(Refusal::new("42601", "give exactly one statement")),
        };
        let values = params.into_iter().map(|param| match param {
            Param::Text(text) => ScalarValue::from(text),
            Param::Time(time) => tables::timestamp(time),
            Param::Number(number) => ScalarValue::from(number),
        });
        Ok(self.run(self.shared.state.clone(), parse, values.collect()).await?)
    }

    /// Runs one query and writes its rows. Blocks.
    pub fn print(&self, sql: &str, format: Format, out: &mut dyn Write) -> Result<()> {
        futures::executor::block_on(self.write(sql, format, out))
    }

    pub(crate) async fn write(&self, sql: &str, format: Format, out: &mut dyn Write) -> Result<()> {
        let mut rows = self.rows(sql, Vec::new()).await?;
        let mut encoder = Encoder::new(format, rows.schema());
        while let Some(batch) = rows.next().await {
            out.write_all(&encoder.push(&batch?)?)?;
        }
        out.write_all(&encoder.finish()?)?;
        Ok(out.flush()?)
    }

    /// The tables that it reads.
    pub fn layouts(&self) -> impl Iterator<Item = &Layout> {
        self.shared.tables.layouts()
    }

    /// A session of its own, to which a front end may add tables and functions.
    pub(crate) fn new_context(&self) -> Result<SessionContext> {
        let Shared { tables, environment, pools, limits, .. } = &*self.shared;
        context(tables, environment, pools.threads, limits.is_some())
    }

    /// Plans and runs a statement, which is made on the query's own threads.
    pub(crate) async fn run(
        &self,
        state: Arc<SessionState>,
        statement: impl FnOnce() -> Result<Statement, Refusal> + Send + 'static,
        values: Vec<ScalarValue>,
    ) -> Result<Rows, Refusal> {
        let work = |budget: Arc<Budget>, output: Output<RecordBatch>| async move {
            let mut state = SessionState::clone(&state);
            state.mark_start_execution();
            let logical = plan::bind(plan::logical(&state, statement()?).await?, values)?;
            let mut batches = plan::execute(&state, &logical, &budget).await?;
            output.send(RecordBatch::new_empty(batches.schema())).await?;
            while let Some(batch) = batches.next().await {
                output.send(batch?).await?;
            }
            Ok(())
        };
        let mut job = self.start(work).await?;
        Ok(Rows { schema: job.first().await?.schema(), job })
    }

    /// Waits for a turn, and starts the work.
    pub(crate) async fn start<T, F>(
        &self,
        work: impl FnOnce(Arc<Budget>, Output<T>) -> F,
    ) -> Result<Job<T>, Refusal>
    where
        T: Send + 'static,
        F: Future<Output = Result<(), Refusal>> + Send + 'static,
    {
        let mut turns = Vec::new();
        for queue in &self.turns {
            turns.push(queue.clone().acquire_owned().await.map_err(Refusal::internal)?);
        }
        let budget = Arc::new(Budget::new(self.shared.limits.clone()));
        Job::start(budget.clone(), &self.shared.pools, turns, |output| work(budget, output))
    }
}

fn context(
    tables: &Arc<Tables>,
    environment: &Arc<RuntimeEnv>,
    threads: usize,
    is_limited: bool,
) -> Result<SessionContext> {
    let mut config = SessionConfig::new()
        .with_information_schema(true)
        .with_default_catalog_and_schema(CATALOG, "public")
        .with_target_partitions(threads)
        .with_batch_size(guard::BATCH_ROWS)
        // A sort sets this aside for merging spilled runs, and none are spilled.
        .with_sort_spill_reservation_bytes(0);
    let execution = &mut config.options_mut().execution;
    execution.time_zone = Some("UTC".into());
    execution.parquet.pushdown_filters = true;
    let context = SessionContext::new_with_config_rt(config, environment.clone());
    let catalog = MemoryCatalogProvider::new();
    catalog.register_schema("public", tables.clone())?;
    context.register_catalog(CATALOG, Arc::new(catalog));
    context.add_analyzer_rule(Arc::new(AddSeconds));
    if is_limited {
        guard::bound_functions(&mut context.state_ref().write())?;
    }
    Ok(context)
}

/// A query's rows, as they are computed. Dropping it stops the query.
pub struct Rows {
    schema: SchemaRef,
    pub(crate) job: Job<RecordBatch>,
}

impl Rows {
    /// The columns.
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// The next rows. Nothing follows an error.
    pub async fn next(&mut self) -> Option<Result<RecordBatch>> {
        Some(self.job.next().await?.map_err(Into::into))
    }
}
