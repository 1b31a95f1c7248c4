//! All that the features add to the engine.

use std::any::{Any, TypeId};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use arrow::array::RecordBatch;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use soilflow_collections::{AnyValue, Data, Portable};
use soilflow_records::{Day, Digest, Field, NodeId};
use soilflow_store::{Blobs, Entry};
use soilflow_tables::{InputColumn, Layout, Problem, Reject, Table};

use crate::sources::{Feed, Feeds, SourceContext, ToLonLat};
use crate::{Answer, Claims, Config, Epoch, Graph, Request, Row, Section, Service, State};

/// Builds a dataflow.
pub type BuildGraph = for<'s> fn(&Graph<'s>);

type Restore = Box<dyn Fn(&State, &mut Epoch) -> Result<Box<dyn Service>> + Send + Sync>;
type Configured = Box<dyn Fn(&Config) -> Vec<AnyValue> + Send + Sync>;
type CarryOut = fn(&str, &mut [Box<dyn Service>], &mut Epoch) -> Result<Answer>;
pub(crate) type LoadBlob = fn(&Blobs, Digest) -> Result<RecordBatch>;

/// The features of a program. Each adds itself in a function `register(&mut Registry)`.
pub struct Registry {
    pub(crate) graph: BuildGraph,
    pub(crate) tables: Vec<TableType>,
    pub(crate) tables_in_blobs: Vec<(Layout, LoadBlob)>,
    pub(crate) services: Vec<Restore>,
    pub(crate) configured: Vec<(TypeId, Configured)>,
    pub(crate) requests: BTreeMap<&'static str, CarryOut>,
    pub(crate) feeds: Feeds,
    pub(crate) places: PlaceReaders,
}

/// A table of [`Row`]s, for the engine's code to be compiled once.
#[derive(Clone)]
pub(crate) struct TableType {
    pub layout: Layout,
    pub batch: fn(&[&AnyValue]) -> RecordBatch,
    pub node_day: fn(&AnyValue) -> Option<(NodeId, Day)>,
    /// Of a log: the section that has its rows, and how to read one.
    pub log: Option<(&'static str, ParseRow)>,
}

type ParseRow = fn(&Entry) -> Result<AnyValue>;

/// What reads the places in `nodes.csv` and the fields file, which takes GDAL.
#[derive(Clone, Copy)]
pub struct PlaceReaders {
    /// For nodes whose positions are not in degrees.
    pub to_lon_lat: ToLonLat,
    /// The files in a farm's folder that make up its fields file. It is called many times a second.
    pub field_files: fn(&Path) -> Vec<PathBuf>,
    /// Reads those, given the farm's folder.
    pub fields: fn(&Path) -> Result<FieldsFile>,
}

/// What a farm's fields file holds.
#[derive(Default, Serialize, Deserialize)]
pub struct FieldsFile {
    /// Its name.
    pub name: String,
    /// The usable fields.
    pub fields: Vec<Field>,
    /// The id of each of the others, and what is wrong with it.
    pub unusable: Vec<(String, String)>,
}

impl Registry {
    /// With the engine's own tables, and no feature yet. `graph` wires the features together.
    pub fn new(graph: BuildGraph) -> Registry {
        let mut registry = Registry {
            graph,
            tables: Vec::new(),
            tables_in_blobs: Vec::new(),
            services: Vec::new(),
            configured: Vec::new(),
            requests: BTreeMap::new(),
            feeds: Feeds::default(),
            places: PlaceReaders {
                to_lon_lat: |_, _, _| Err("its positions must be in degrees".into()),
                field_files: |_| Vec::new(),
                fields: |_| Ok(FieldsFile::default()),
            },
        };
        registry.table::<Reject>().table::<Problem>().table::<InputColumn>();
        registry
    }

    /// A derived table. Features that share one may each add it.
    pub fn table<R: Row>(&mut self) -> &mut Self {
        self.add_table(table_type::<R>())
    }

    /// A table whose rows are journaled as they are, by [`Epoch::log`], and are never removed.
    pub fn log<R: Row>(&mut self, section: &'static str) -> &mut Self {
        let parse: ParseRow = |entry| entry.parse::<R>().map(AnyValue::new);
        self.add_table(TableType { log: Some((section, parse)), ..table_type::<R>() })
    }

    /// A table with too many rows for the dataflow. The graph only names blobs, and `load` makes
    /// the rows of one, which have its digest in the column that the table is `in files of`.
    pub fn table_in_blobs<R: Table>(&mut self, load: LoadBlob) -> &mut Self {
        self.tables_in_blobs.push((R::layout(), load));
        self
    }

    /// A section whose claims [`Claims`] stores. A feature that stores its own adds a service instead.
    pub fn section<S: Section<Value: Portable>>(&mut self) -> &mut Self {
        self.service(|_, epoch| Claims::<S>::restore(epoch))
    }

    /// A kind of input.
    pub fn feed(&mut self, feed: impl Feed) -> &mut Self {
        self.feeds.add(feed);
        self
    }

    /// A source with a thread of its own. It is given its stored positions, whose keys in the
    /// journal's state start with `prefix`.
    pub fn source<P: DeserializeOwned + Send + 'static>(
        &mut self,
        name: &'static str,
        prefix: &'static str,
        read: fn(&SourceContext, BTreeMap<String, P>) -> Result<()>,
    ) -> &mut Self {
        self.feeds.add_source(name, prefix, read);
        self
    }

    /// An input of the graph that follows from the farm's files alone. For a singleton, give `[value]`.
    pub fn configured<T: Data + Send + Sync, I: IntoIterator<Item = T> + 'static>(
        &mut self,
        records: fn(&Config) -> I,
    ) -> &mut Self {
        let erased =
            move |config: &Config| records(config).into_iter().map(AnyValue::new).collect();
        self.configured.push((TypeId::of::<T>(), Box::new(erased)));
        self
    }

    /// A service, by the function that makes it at the start of a run from what is stored.
    pub fn service<S: Service>(
        &mut self,
        restore: fn(&State, &mut Epoch) -> Result<S>,
    ) -> &mut Self {
        self.services.push(Box::new(move |state, epoch| Ok(Box::new(restore(state, epoch)?))));
        self
    }

    /// Something that a command can ask for.
    pub fn request<R: Request>(&mut self) -> &mut Self {
        self.requests.insert(R::NAME, |json, services, epoch| {
            let mut services = services.iter_mut().map(|service| &mut **service as &mut dyn Any);
            let service = services.find_map(|service| service.downcast_mut());
            let service = service.context("the service of a request is not registered")?;
            serde_json::from_str::<R>(json)?.carry_out(service, epoch)
        });
        self
    }

    /// Without these, a farm has no fields, and its nodes' positions must be in degrees.
    pub fn place_readers(&mut self, readers: PlaceReaders) -> &mut Self {
        self.places = readers;
        self
    }

    /// The kinds of input.
    pub fn feeds(&self) -> &Feeds {
        &self.feeds
    }

    /// Every table that users can query.
    pub fn layouts(&self) -> Vec<Layout> {
        let derived = self.tables.iter().map(|table| table.layout.clone());
        let in_blobs = self.tables_in_blobs.iter().map(|(layout, _)| layout.clone());
        derived.chain(in_blobs).chain([soilflow_tables::journal_layout()]).collect()
    }

    fn add_table(&mut self, table: TableType) -> &mut Self {
        if self.tables.iter().all(|known| known.layout.name != table.layout.name) {
            self.tables.push(table);
        }
        self
    }
}

fn table_type<R: Row>() -> TableType {
    TableType {
        layout: R::layout(),
        batch: |rows| R::gather(rows.len(), |push| rows.iter().for_each(|row| push(row.get()))),
        node_day: |row| row.get::<R>().node_day(),
        log: None,
    }
}
