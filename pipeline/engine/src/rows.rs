//! One epoch's changes to the rows of the derived tables. There is no other way to change them.
//!
//! A row that has a [`Table::node_day`] is *dated*, and nothing needs to hold it in memory. Any
//! other is *resident*: whoever derives it must add it again in each run's first epoch, and the
//! stored ones that nobody adds then are removed.

use std::collections::{BTreeMap, BTreeSet};

use arrow::array::RecordBatch;
use soilflow_collections::{AnyValue, Portable};
use soilflow_records::{Day, Digest, NodeId, Time};
use soilflow_tables::Table;

/// A row of a table.
pub trait Row: Table + Portable {}

impl<R: Table + Portable> Row for R {}

/// Days of nodes, or of whatever else a table's rows are dated by, such as fields.
pub type NodeDays = BTreeSet<(NodeId, Day)>;

/// Rows that are made into columns only when they are written, on the thread that commits.
pub(crate) type Batches = Box<dyn Iterator<Item = RecordBatch> + Send>;

/// The changes to every table.
#[derive(Default)]
pub struct Rows(pub(crate) BTreeMap<&'static str, TableChanges>);

#[derive(Default)]
pub(crate) struct TableChanges {
    /// Each row's net count, and its place among those that services gave. The graph's have 0.
    counts: BTreeMap<AnyValue, (isize, usize)>,
    pub batches: Vec<Batches>,
    /// The days that `batches` have rows in.
    days: NodeDays,
    /// From when on the stored rows of each of these days are replaced.
    pub replaced: BTreeMap<(NodeId, Day), Time>,
    pub blobs: Vec<(Digest, isize)>,
}

impl TableChanges {
    /// The rows whose count has this sign: the graph's in their order, then the others as they came.
    pub fn net(&self, sign: isize) -> Vec<&AnyValue> {
        let mut rows = Vec::from_iter(self.counts.iter().filter(|(_, own)| own.0.signum() == sign));
        rows.sort_by_key(|(_, (_, place))| *place);
        // A log may have equal rows. The graph's tables are sets.
        let copies =
            |&(count, place): &(isize, usize)| if place > 0 { count.unsigned_abs() } else { 1 };
        rows.into_iter().flat_map(|(row, own)| std::iter::repeat_n(row, copies(own))).collect()
    }

    /// Every day that they bear on.
    pub fn into_days(mut self, day_of: fn(&AnyValue) -> Option<(NodeId, Day)>) -> NodeDays {
        self.days.extend(self.counts.keys().filter_map(day_of).chain(self.replaced.into_keys()));
        self.days
    }
}

impl Rows {
    /// Adds a row.
    pub fn add<R: Row>(&mut self, row: R) {
        self.update(row, 1);
    }

    /// Removes a row that was added, in this epoch or an earlier one.
    pub fn remove<R: Row>(&mut self, row: R) {
        self.update(row, -1);
    }

    /// Adds a row, or with a negative count removes it.
    pub fn update<R: Row>(&mut self, row: R, count: isize) {
        self.count(R::NAME, AnyValue::new(row), count);
    }

    /// Adds many dated rows, as the table's columns. `days` are those that they lie in.
    ///
    /// The batches are made while the next epoch is derived. Services do not see these rows.
    pub fn add_batches<R: Table>(
        &mut self,
        days: impl IntoIterator<Item = (NodeId, Day)>,
        batches: impl Iterator<Item = RecordBatch> + Send + 'static,
    ) {
        let table = self.table(R::NAME);
        table.days.extend(days);
        table.batches.push(Box::new(batches));
    }

    /// Says that this epoch adds every row that a node has from a time to the end of that day. The
    /// stored ones that it does not add are removed, and those that it does are left as they are.
    pub fn replace<R: Table>(&mut self, node: NodeId, from: Time) {
        let earliest = self.table(R::NAME).replaced.entry((node, from.day())).or_insert(from);
        *earliest = from.min(*earliest);
    }

    /// The rows that the epoch has added so far, by the graph or by [`Rows::add`].
    pub fn added<R: Row>(&self) -> impl Iterator<Item = &R> {
        self.net(R::NAME, 1).into_iter().map(AnyValue::get)
    }

    /// The rows that it has removed so far, other than by [`Rows::replace`].
    pub fn removed<R: Row>(&self) -> impl Iterator<Item = &R> {
        self.net(R::NAME, -1).into_iter().map(AnyValue::get)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn derive(&mut self, table: &'static str, row: AnyValue, count: isize) {
        self.table(table).counts.entry(row).or_default().0 += count;
    }

    pub(crate) fn count(&mut self, table: &'static str, row: AnyValue, count: isize) {
        let counts = &mut self.table(table).counts;
        let place = counts.len() + 1;
        counts.entry(row).or_insert((0, place)).0 += count;
    }

    pub(crate) fn count_blob(&mut self, table: &'static str, blob: Digest, count: isize) {
        self.table(table).blobs.push((blob, count));
    }

    fn net(&self, table: &str, sign: isize) -> Vec<&AnyValue> {
        self.0.get(table).map(|changes| changes.net(sign)).unwrap_or_default()
    }

    fn table(&mut self, name: &'static str) -> &mut TableChanges {
        self.0.entry(name).or_default()
    }
}
