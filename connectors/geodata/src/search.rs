//! Polling a STAC API for scenes of the farm's fields.

use std::collections::BTreeMap;
use std::time::Duration;

use geo::{BoundingRect, Intersects, LineString, MultiPolygon, Polygon, Rect};
use serde_json::{Value, json};
use soilflow_records::{Day, Digest, Field, Time};
use soilflow_settings::Search;
use url::Url;

use crate::error::{Result, SceneError, reject};
use crate::paging::{self, Request};
use crate::stac;

const DAY: u64 = 24 * 3600;
/// Each search goes back this far before the last, as items are published after they are taken.
const LOOK_BACK: Duration = Duration::from_secs(60 * DAY);
const DEFAULT_HISTORY: Duration = Duration::from_secs(365 * DAY);
const PAGE_ITEMS: usize = 100;

soilflow_records::record! {
    /// How far a search has come. It changes with each new item, and else once a day at most.
    pub struct SearchPosition {
        /// The hash of the search and the fields.
        subject: Digest,
        /// Where the next search starts.
        from: Time,
        /// The items from then on that were returned, with the days on which they were taken.
        seen: BTreeMap<String, Day>,
    }
}

/// A STAC Item's id and JSON.
pub type FoundItem = (String, Vec<u8>);

/// Finds the items that touch a field and that `position` has not seen, oldest first.
///
/// It blocks until the last page is in. A position from other fields or another search is ignored.
pub fn search(
    search: &Search,
    fields: &[Field],
    position: Option<&SearchPosition>,
    now: Time,
) -> Result<(Vec<FoundItem>, SearchPosition)> {
    let mut boundaries: Vec<Digest> = fields.iter().map(|field| field.boundary.digest()).collect();
    boundaries.sort();
    let Search { url, collection, max_cloud, since, .. } = search;
    let subject = Digest::of(&(url, collection, max_cloud, since, boundaries));
    let mut position =
        position.filter(|known| known.subject == subject).cloned().unwrap_or_else(|| {
            let from = since.unwrap_or((now - DEFAULT_HISTORY).day().start());
            SearchPosition { subject, from, seen: BTreeMap::new() }
        });
    let farm: MultiPolygon =
        fields.iter().flat_map(|field| field.boundary.iter().cloned()).collect();
    let Some(bounds) = farm.bounding_rect().filter(|_| position.from <= now) else {
        return Ok((Vec::new(), position));
    };

    let mut found = BTreeMap::new();
    paging::for_each_item(first_request(search, bounds, position.from, now)?, |item| {
        let json = item.to_string().into_bytes();
        // An item without an id or a time is passed on, so that it is rejected where users see it.
        let id =
            item["id"].as_str().map_or_else(|| Digest::of_bytes(&json).to_string(), str::to_owned);
        let time = stac::time(item).unwrap_or(now);
        // Cloud is filtered here, as servers differ in which query extension they have.
        let cloud = item["properties"]["eo:cloud_cover"].as_f64();
        let wanted = time >= position.from
            && cloud.is_none_or(|cloud| cloud <= *max_cloud)
            && footprint(item).is_none_or(|footprint| footprint.intersects(&farm));
        if wanted && position.seen.insert(id.clone(), time.day()).is_none() {
            found.insert((time, id), json);
        }
    })?;
    position.from = position.from.max((now - LOOK_BACK).day().start());
    position.seen.retain(|_, day| *day >= position.from.day());
    Ok((found.into_iter().map(|((_, id), json)| (id, json)).collect(), position))
}

fn first_request(search: &Search, bounds: Rect, from: Time, to: Time) -> Result<Request> {
    let mut url = Url::parse(&search.url)
        .map_err(|error| SceneError::invalid(format!("the search's url is not valid: {error}")))?;
    if !["http", "https"].contains(&url.scheme()) {
        reject!("the search's url must start with http:// or https://");
    }
    let root = url.path().trim_end_matches('/').trim_end_matches("/search").to_owned();
    url.set_path(&format!("{root}/search"));
    let body = json!({
        "collections": [search.collection],
        "bbox": [bounds.min().x, bounds.min().y, bounds.max().x, bounds.max().y],
        "datetime": format!("{from}/{to}"),
        "limit": PAGE_ITEMS,
    });
    Ok(Request { url, body: Some(body) })
}

/// The outline of the part of an item that holds data.
fn footprint(item: &Value) -> Option<MultiPolygon> {
    let geometry = &item["geometry"];
    let outline = |rings: &Value| {
        let points = rings[0].as_array()?.iter().map(|at| at[0].as_f64().zip(at[1].as_f64()));
        Some(Polygon::new(points.collect::<Option<LineString>>()?, Vec::new()))
    };
    match geometry["type"].as_str()? {
        "Polygon" => outline(&geometry["coordinates"]).map(Into::into),
        "MultiPolygon" => geometry["coordinates"].as_array()?.iter().map(outline).collect(),
        _ => None,
    }
}
