//! What a reader of many inputs keeps from one to the next.

use std::collections::HashSet;
use std::rc::Rc;
use std::sync::Arc;

use chrono_tz::Tz;
use soilflow_records::{Kind, NodeId};
use soilflow_settings::Mapping;

use super::batches::Planned;
use super::plan::Plan;
use crate::account::Account;
use crate::columns::Columns;
use crate::header::Header;
use crate::input::Input;
use crate::limits::{LONGEST_NAME, LONGEST_REMEMBERED, remember};
use crate::table::{Memory, Preamble, Row, Table};
use crate::uplinks::Maker;

const MOST_NODE_IDS: usize = 1 << 15;

/// Column plans and node ids from earlier inputs. It saves time, and changes no result.
///
/// One serves any mix of kinds, mappings, files and messages, and its size is bounded.
#[derive(Default)]
pub struct RowCache {
    routes: Vec<Route>,
    node_ids: NodeIds,
}

/// What holds for all inputs of one kind under one mapping.
pub(super) struct Route {
    kind: Kind,
    mapping: Option<Mapping>,
    has_key: bool,
    time_zone: Option<Tz>,
    pub preset: Option<Maker>,
    pub tables: Memory,
    pub plans: Plans,
}

impl RowCache {
    /// Fails if the mapping does not suit the kind.
    pub(super) fn open(
        &mut self,
        kind: Kind,
        input: Input,
    ) -> Result<(&mut Route, &mut NodeIds), String> {
        let (mapping, has_key) = (input.context.mapping, input.context.key.is_some());
        let time_zone = input.context.time_zone;
        let known = self.routes.iter().position(|route| {
            (route.kind, route.has_key, route.time_zone) == (kind, has_key, time_zone)
                && route.mapping.as_ref() == mapping
        });
        if known.is_none() {
            input.mapping.check_names(kind)?;
            let preset = Maker::preset(input.mapping.preset.as_deref())?;
            let (mapping, tables, plans) = (mapping.cloned(), Memory::default(), Plans::default());
            remember(
                &mut self.routes,
                Route { kind, mapping, has_key, time_zone, preset, tables, plans },
            );
        }
        let index = known.unwrap_or(self.routes.len() - 1);
        Ok((&mut self.routes[index], &mut self.node_ids))
    }
}

/// Only plans that worked are kept: the reason why another did not names its input.
#[derive(Default)]
pub(super) struct Plans(Vec<Kept>);

struct Kept {
    headers: Rc<[String]>,
    sparse: bool,
    preamble: Arc<Preamble>,
    plan: Rc<Plan>,
    /// What the plan reads each column as.
    account: Account,
}

impl Plans {
    pub fn get(&mut self, kind: Kind, row: &Row, table: &Table, input: Input) -> Planned<Plan> {
        let (names, sparse, preamble) = (&row.headers, table.is_json(), table.preamble());
        let is_same = |kept: &&mut Kept| {
            (Rc::ptr_eq(&kept.headers, names) || kept.headers == *names)
                && (kept.sparse, &kept.preamble) == (sparse, preamble)
        };
        if let Some(kept) = self.0.iter_mut().find(is_same) {
            // The next message will have these very headers, which then need no comparing.
            kept.headers.clone_from(names);
            input.add_account(&kept.account);
            return Ok(Rc::clone(&kept.plan));
        }
        let headers: Vec<_> = names.iter().map(|text| Header::new(text)).collect();
        let (plan, account) = input.context.accounted(|context| {
            let columns =
                Columns { headers: &headers, input: Input::new(context, input.kind), sparse };
            Plan::new(kind, &columns, preamble, row.cells.as_deref().unwrap_or_default())
        });
        input.add_account(&account);
        let plan = Rc::new(plan?);
        if names.iter().map(|name| name.len() + 1).sum::<usize>() <= LONGEST_REMEMBERED {
            let (headers, preamble) = (Rc::clone(names), Arc::clone(preamble));
            remember(
                &mut self.0,
                Kept { headers, sparse, preamble, plan: Rc::clone(&plan), account },
            );
        }
        Ok(plan)
    }
}

/// The ids seen lately, so that one node's records share one allocation.
#[derive(Default)]
pub(super) struct NodeIds(HashSet<NodeId, foldhash::fast::RandomState>);

impl NodeIds {
    pub fn get(&mut self, text: &str) -> NodeId {
        if let Some(id) = self.0.get(text) {
            return id.clone();
        }
        if self.0.len() == MOST_NODE_IDS {
            self.0.clear();
        }
        let id = NodeId::from(text);
        if text.len() <= LONGEST_NAME {
            self.0.insert(id.clone());
        }
        id
    }
}
