//! What a reader of many inputs keeps from one to the next.

use std::collections::HashSet;
use std::rc::Rc;

use soilflow_records::{Kind, NodeId};
use soilflow_settings::Mapping;

use super::plan::Plan;
use crate::columns::Columns;
use crate::header::Header;
use crate::input::Input;
use crate::limits::{LONGEST_NAME, LONGEST_REMEMBERED, remember};
use crate::table::Memory;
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
        let known = self.routes.iter().position(|route| {
            (route.kind, route.has_key) == (kind, has_key) && route.mapping.as_ref() == mapping
        });
        if known.is_none() {
            input.mapping.check_names(kind)?;
            let preset = Maker::preset(input.mapping.preset.as_deref())?;
            let (mapping, tables, plans) = (mapping.cloned(), Memory::default(), Plans::default());
            remember(&mut self.routes, Route { kind, mapping, has_key, preset, tables, plans });
        }
        let index = known.unwrap_or(self.routes.len() - 1);
        Ok((&mut self.routes[index], &mut self.node_ids))
    }
}

/// The plan for one list of headers, or why there is none.
pub(super) type Planned = Result<Rc<Plan>, String>;

/// Only plans that worked are kept: the reason why another did not names its input.
#[derive(Default)]
pub(super) struct Plans(Vec<Kept>);

struct Kept {
    headers: Rc<[String]>,
    sparse: bool,
    plan: Rc<Plan>,
}

impl Plans {
    pub fn get(&mut self, kind: Kind, names: &Rc<[String]>, sparse: bool, input: Input) -> Planned {
        let is_same = |own: &Rc<[String]>| Rc::ptr_eq(own, names) || own == names;
        let mut kept = self.0.iter_mut();
        if let Some(kept) = kept.find(|kept| kept.sparse == sparse && is_same(&kept.headers)) {
            // The next message will have these very headers, which then need no comparing.
            kept.headers.clone_from(names);
            return Ok(Rc::clone(&kept.plan));
        }
        let headers: Vec<_> = names.iter().map(|text| Header::new(text)).collect();
        let plan = Rc::new(Plan::new(kind, &Columns { headers: &headers, input, sparse })?);
        if names.iter().map(|name| name.len() + 1).sum::<usize>() <= LONGEST_REMEMBERED {
            let headers = Rc::clone(names);
            remember(&mut self.0, Kept { headers, sparse, plan: Rc::clone(&plan) });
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
