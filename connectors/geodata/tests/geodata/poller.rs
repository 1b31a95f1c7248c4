//! Searching a STAC API.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use geo::Rect;
use serde_json::{Value, json};
use soilflow_geodata::{SearchPosition, search};
use soilflow_records::Field;
use soilflow_settings::{Search, Settings};

use crate::server::{self, Asked, Reply, Server, status, with_header};
use crate::support::*;

fn field(lon: f64, lat: f64) -> [Field; 1] {
    let boundary = Rect::new((lon, lat), (lon + 0.01, lat + 0.01)).to_polygon().into();
    [Field::new("a", boundary)]
}

fn settings(server: &Server) -> Search {
    let url = server.url("/v1/");
    let text = format!("[[scenes.searches]]\nurl = '{url}'\ncollection = 'c'\nsince = 2024-01-01");
    Settings::parse(&text).unwrap().scenes.searches.remove(0)
}

fn item(id: &str, date: &str) -> Value {
    json!({"type": "Feature", "id": id, "properties": {"datetime": format!("{date}T10:00:00Z")}})
}

/// Pages of three items from the time that is asked for, linked by POST.
fn catalogue(items: &[Value], asked: &Asked) -> Reply {
    let body: Value = serde_json::from_str(&asked.body).unwrap();
    assert_eq!((asked.url.as_str(), &body["collections"]), ("/v1/search", &json!(["c"])));
    let (from, to) = body["datetime"].as_str().unwrap().split_once('/').unwrap();
    let within = |item: &&Value| {
        (time(from)..=time(to)).contains(&time(item["properties"]["datetime"].as_str().unwrap()))
    };
    let skip = body["skip"].as_u64().unwrap_or(0) as usize;
    let page: Vec<_> = items.iter().filter(within).skip(skip).take(3).collect();
    let next = json!({"rel": "next", "href": "search", "method": "POST", "merge": true, "body": {"skip": skip + 3}});
    server::json(
        &json!({"features": page, "links": if page.len() == 3 { vec![next] } else { vec![] }}),
    )
}

fn poll(
    settings: &Search,
    fields: &[Field],
    position: &mut Option<SearchPosition>,
    date: &str,
) -> Vec<String> {
    let now = time(&format!("{date}T23:00:00Z"));
    let (found, next) = search(settings, fields, position.as_ref(), now).unwrap();
    *position = serde_json::from_str(&serde_json::to_string(&next).unwrap()).unwrap();
    found.into_iter().map(|(id, _)| id).collect()
}

#[test]
fn each_item_comes_once_however_late_and_again_for_other_fields() {
    let items = Arc::new(Mutex::new(vec![
        item("b", "2024-05-09"),
        item("a", "2024-01-05"),
        item("old", "2023-01-01"),
    ]));
    let served = Arc::clone(&items);
    let server = Server::new(move |asked| catalogue(&served.lock().unwrap(), asked));
    let (mut settings, fields, position) = (settings(&server), field(15.0, 52.0), &mut None);
    assert!(poll(&settings, &[], position, "2024-05-10").is_empty() && server.asked().is_empty());
    assert_eq!(poll(&settings, &fields, position, "2024-05-10"), ["a", "b"]);
    assert!(poll(&settings, &fields, position, "2024-05-10").is_empty());

    items.lock().unwrap().extend([item("late", "2024-04-20"), item("c", "2024-06-01")]);
    settings.every = Duration::from_secs(60);
    assert_eq!(poll(&settings, &fields, position, "2024-12-01"), ["late", "c"]);
    assert!(poll(&settings, &fields, position, "2024-12-02").is_empty());
    assert_eq!(poll(&settings, &field(16.0, 52.0), position, "2024-12-02").len(), 4);
    settings.max_cloud = 5.0;
    assert_eq!(poll(&settings, &field(16.0, 52.0), position, "2024-12-02").len(), 4);
}

#[test]
fn a_busy_server_without_post_is_paged_by_get() {
    let mut failures = 2;
    let server = Server::new(move |asked| {
        if asked.method == "POST" {
            status(405)
        } else if asked.url.contains("collections=c&") {
            let links = json!([{"rel": "next", "href": "?page=2"}]);
            server::json(&json!({"features": [item("a", "2024-02-01")], "links": links}))
        } else if failures > 0 {
            failures -= 1;
            with_header(status(429), "Retry-After", "0")
        } else {
            server::json(&json!({"features": [item("a", "2024-02-01"), item("b", "2024-03-01")]}))
        }
    });
    assert_eq!(poll(&settings(&server), &field(15.0, 52.0), &mut None, "2024-05-10"), ["a", "b"]);
}

#[test]
fn a_faulty_server_gives_an_error() {
    let ask = |server: &Server| search(&settings(server), &field(15.0, 52.0), None, now());
    let page = |href: &str| {
        server::json(&json!({"features": [], "links": [{"rel": "next", "href": href}]}))
    };
    let other = Server::new(|_| status(404));
    let (elsewhere, mut count) = (other.url("/search"), 0);
    assert_rejected(ask(&Server::new(move |_| page(&elsewhere))), "another server");
    assert_rejected(ask(&Server::new(move |_| page("?again"))), "circle");
    let endless = Server::new(move |_| {
        count += 1;
        with_header(page(&format!("?page={count}")), "Connection", "close")
    });
    assert_rejected(ask(&endless), "more than 500 pages");
    assert_rejected(ask(&Server::new(|_| status(200))), "JSON");
    assert_rejected(ask(&Server::new(|_| status(403))), "403");
    let down = Server::new(|_| with_header(status(503), "Retry-After", "0"));
    assert!(ask(&down).unwrap_err().is_transient());
    assert_eq!((down.asked().len(), other.asked().len()), (4, 0));
}

#[test]
fn faulty_settings_are_explained() {
    let search = "[[scenes.searches]]\ncollection = 'c'\nurl = 'http://localhost'\n";
    for (text, words) in [
        (format!("{search}max_cloud = 101"), "percentage"),
        (format!("{search}every = '0s'"), "1s"),
        (format!("{search}since = 'May'"), "not a date"),
        ("[scenes]\nroots = ['/vsicurl/']".into(), "neither a folder"),
        ("[scenes]\nroots = ['https://']".into(), "neither a folder"),
    ] {
        assert!(Settings::parse(&text).unwrap_err().to_string().contains(words), "{text}");
    }
}

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA"]
fn earth_search_items_are_filtered_by_cloud_and_footprint() {
    let text = std::fs::read(test_data("field/stac-items/earthsearch-c1-l2a-items.json")).unwrap();
    let items =
        serde_json::from_slice::<Value>(&text).unwrap()["features"].as_array().unwrap().clone();
    let server = Server::new(move |asked| catalogue(&items, asked));
    let days = |lon| {
        let ids = poll(&settings(&server), &field(lon, 40.2), &mut None, "2024-05-01");
        ids.iter().map(|id| id[15..19].to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(days(-104.95), ["0402", "0405", "0407", "0412", "0415"]);
    // Only one of the two orbits sees the west of the tile.
    assert_eq!(days(-106.0), ["0405", "0415"]);
}
