//! Locked zones: laid over the field as it is now, and compared with what its data would give.

use std::sync::Arc;

use anyhow::Result;
use soilflow_engine::{Collection, Graph, Progress, Task, Wanted, Workshop};
use soilflow_records::{Digest, Fault, Shared, record};

use crate::divide::{FieldState, Order, failed};
use crate::{DivideField, Lock, ZoneHistory, ZoneMap, Zoned, Zoning};

/// Zones are very different if this share of the field would change its zone.
const MOST_MOVED: f64 = 0.25;

record! {
    /// Gives locked zones their cells and means, from the field's boundary and features now.
    pub struct FitLockedZones {
        /// The field and its features.
        pub order: DivideField,
        /// The zones.
        pub zones: Shared<ZoneMap>,
    }

    /// What comes together for one field.
    enum Part {
        Order(Order),
        History(Shared<ZoneHistory>),
        /// The zones that its data gives.
        Divided(Progress<Shared<Zoned>>),
        Fitted(Result<Shared<Zoned>, String>),
    }
}

impl Task for FitLockedZones {
    type Outcome = Shared<Zoned>;
    const STORED_AS: &'static str = "locked_zones";
    const DOING: &'static str = "Updating locked zones";
    const DONE: &'static str = "locked fields updated";
    const PRIORITY: u8 = 69;

    fn inputs(&self) -> Digest {
        Digest::of(&(&self.order, self.zones.digest()))
    }

    fn run(&self, Workshop { blobs, .. }: &Workshop) -> Result<Shared<Zoned>> {
        let FitLockedZones { order, zones } = self;
        let is_as_drawn = zones.ground == order.ground.digest();
        let zoning = Zoning::locked(&order.field_id, &order.stack(blobs)?, zones, is_as_drawn)?;
        let mut zoned = order.store(&zoning, blobs)?;
        for (row, _) in &mut zoned.zones {
            let own = zones.zones.iter().find(|zone| i64::from(zone.number) == row.zone);
            row.name = own.and_then(|zone| zone.name.clone());
            row.zoning_id.clone_from(&zones.zoning_id);
        }
        Ok(Shared::new(zoned))
    }

    fn blobs(zoned: &Shared<Zoned>) -> Vec<Digest> {
        vec![zoned.blob]
    }
}

/// A field's zones. Under a lock only the locked ones serve, from whichever task has them.
pub(crate) fn serving<'a>(
    lock: Option<&Lock>,
    fitted: Option<&'a Shared<Zoned>>,
    divided: Option<&'a Shared<Zoned>>,
) -> Option<&'a Shared<Zoned>> {
    let Some(lock) = lock else { return divided };
    fitted.into_iter().chain(divided).find(|zoned| zoned.zoning_id() == lock.zones.zoning_id)
}

/// The state of every field, given the zones that its data gives.
pub(crate) fn apply<'s>(
    graph: &Graph<'s>,
    orders: Collection<'s, (Arc<str>, Order)>,
    divided: Collection<'s, (Arc<str>, Progress<Shared<Zoned>>)>,
) -> Collection<'s, (Arc<str>, FieldState)> {
    let histories = graph.input::<Shared<ZoneHistory>>().key_by(|history| history.field_id.clone());
    let wanted = orders.clone().join(histories.clone(), |field_id, order, history| {
        let zones = history.lock.as_ref()?.zones.clone();
        let task = order.task.clone().map(|order| FitLockedZones { order, zones });
        Some((Wanted::new(Digest::of(&("locked zones", field_id)), task), field_id.clone()))
    });
    let fitted = graph.request::<FitLockedZones, _>(wanted);
    let fitted =
        fitted.flat_map(|(field_id, progress)| Some((field_id, progress.serving()?.clone())));
    graph.table(
        fitted.clone().flat_map(|(field_id, fitted)| Some(failed(&field_id, fitted.err()?))),
    );

    let parts = orders.map(|(field_id, order)| (field_id, Part::Order(order))).concatenate([
        histories.map(|(field_id, history)| (field_id, Part::History(history))),
        divided.map(|(field_id, progress)| (field_id, Part::Divided(progress))),
        fitted.map(|(field_id, fitted)| (field_id, Part::Fitted(fitted))),
    ]);
    let states = parts.group(|_, parts| [state(parts)]);
    graph.faults(states.clone().flat_map(|(field_id, (_, problem))| {
        Some(Fault::warning(format!("field {field_id}"), problem?))
    }));
    states.flat_map(|(field_id, (state, _))| Some((field_id, state?)))
}

/// A field's state if the farm has the field, and what is wrong with its lock.
fn state(parts: &[&Part]) -> (Option<FieldState>, Option<String>) {
    let (mut order, mut history, mut divided, mut fitted) = (None, None, None, None);
    for part in parts {
        match part {
            Part::Order(own) => order = Some(own),
            Part::History(own) => history = Some(own),
            Part::Divided(own) => divided = Some(own),
            Part::Fitted(own) => fitted = Some(own),
        }
    }
    let lock = history.and_then(|history| history.lock.as_ref());
    let is_dividing = divided.is_some_and(|progress| !progress.is_done());
    let divided = divided.and_then(Progress::outcome);
    let unlock = "`soilflow zones unlock` with its --field";
    let Some(order) = order else {
        let problem =
            "its zones are locked, and the farm has no such field any more. They come back with it";
        return (None, lock.map(|_| format!("{problem}. To give them up, run {unlock}")));
    };
    let mut state = FieldState {
        boundary: order.boundary.clone(),
        zoned: serving(lock, fitted.and_then(|it| it.as_ref().ok()), divided).cloned(),
        expects_zones: is_dividing || lock.is_some(),
        history: history.cloned(),
        notes: Vec::from_iter(order.left_out.iter().cloned()),
    };
    if let Some(Err(cause)) = fitted {
        return (
            Some(state),
            Some(format!("its locked zones cannot be used: {cause}. Mend that, or run {unlock}")),
        );
    }
    let Some((lock, new)) = lock.zip(divided.map(|zoned| ZoneMap::of(zoned))) else {
        return (Some(state), None);
    };
    let moved = lock.zones.share_moved(&new);
    if moved < MOST_MOVED {
        return (Some(state), None);
    }
    state.notes.push(format!(
        "the layers and scenes as they are now would put {:.0}% of the field in another zone",
        100.0 * moved
    ));
    let is_news = lock.declined.as_ref().is_none_or(|seen| seen.share_moved(&new) >= MOST_MOVED);
    let problem = format!(
        "new data or settings would draw its locked zones very differently. To take the new zones, \
         run {unlock}. To keep these, run `soilflow zones lock` for it again"
    );
    (Some(state), is_news.then_some(problem))
}
