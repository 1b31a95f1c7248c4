//! Assets on HTTP and in S3.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use soilflow_geodata::{Area, read};

use crate::items::item;
use crate::server::{Server, file, status, with_header};
use crate::support::*;

fn cog() -> Vec<u8> {
    let tif = Tif::new(1024, &[&noise(1 << 20), &vec![4000; 1 << 20]]);
    Tif { driver: "COG", options: vec!["BLOCKSIZE=128"], ..tif }.bytes()
}

fn small() -> Vec<u8> {
    Tif::flat(200, &[2000, 4000]).bytes()
}

fn farm_with_root(root: String) -> Farm {
    let mut farm = Farm::new();
    farm.settings.roots = vec![root];
    farm
}

#[test]
fn a_remote_asset_is_read_in_part_and_only_while_its_root_is_allowed() {
    let bytes = cog();
    let size = bytes.len();
    let server = Server::new(move |asked| file(asked, &bytes));
    let mut farm = farm_with_root(server.url("/open"));
    let scene = farm.item(&item(&server.url("/open/a.tif"))).unwrap();
    let area = rectangle(5000.0, 3000.0, 5010.0, 3010.0);
    let expected = f64::from(noise(1 << 20)[300 * 1024 + 500]) / 1e4;
    assert_close(&means(&farm.read(&scene, &area)), &[expected, 0.4]);

    let asked = server.asked();
    let fetched = asked.iter().filter(|it| it.method == "GET").map(|it| it.range.unwrap());
    assert!(fetched.map(|(first, last)| last + 1 - first).sum::<usize>() < size / 5);
    assert!(asked.iter().all(|it| it.url == "/open/a.tif"), "{asked:?}");
    assert!(!farm.archive.exists() && serde_json::to_string(&scene).unwrap().contains("1220abcd"));

    farm.settings.roots.clear();
    assert_rejected(read(&scene, &area, &farm.access()), "outside the allowed roots");
}

#[test]
fn urls_and_redirects_stay_under_the_roots() {
    let other = Server::new(|_| status(404));
    let (bytes, elsewhere) = (small(), other.url("/open/a.tif"));
    let server = Server::new(move |asked| match asked.url.as_str() {
        "/open/moved.tif" => with_header(status(302), "Location", "a.tif"),
        "/open/away.tif" => with_header(status(302), "Location", &elsewhere),
        "/open/loop.tif" => with_header(status(302), "Location", "loop.tif"),
        _ => file(asked, &bytes),
    });
    let farm = farm_with_root(server.url("/open"));
    let paths = ["/opened/a.tif", "/open/../a.tif", "/open/%2e%2e/a.tif", "/open/..%2Fa.tif"];
    let others = [
        other.url("/open/a.tif"),
        format!("http://{}@{}/open/a.tif", server.address, other.address),
        format!("/vsicurl/{}", server.url("/open/a.tif")),
    ];
    for href in paths.map(|path| server.url(path)).into_iter().chain(others) {
        assert_rejected(farm.item(&item(&href)), "outside the allowed roots");
    }
    assert!(server.asked().is_empty());

    assert_rejected(farm.item(&item(&server.url("/open/away.tif"))), "outside the allowed roots");
    assert_rejected(farm.item(&item(&server.url("/open/loop.tif"))), "redirects more than");
    let scene = farm.item(&item(&server.url("/open/moved.tif"))).unwrap();
    assert_close(&means(&farm.whole(&scene)), &[0.2, 0.4]);
    assert!(other.asked().is_empty());
}

#[test]
fn lasting_faults_are_told_from_passing_ones() {
    let (bytes, down) = (small(), Arc::new(AtomicBool::new(true)));
    let is_down = Arc::clone(&down);
    let server = Server::new(move |asked| match asked.url.as_str() {
        "/cut.tif" => file(asked, &bytes[..bytes.len() - 9]),
        "/whole.tif" => tiny_http::Response::from_data(bytes.clone()),
        "/a.tif" if is_down.load(Ordering::SeqCst) => status(503),
        "/b.tif" if is_down.load(Ordering::SeqCst) && asked.range != Some((0, 0)) => status(503),
        "/a.tif" | "/b.tif" => file(asked, &bytes),
        _ => status(404),
    });
    let farm = farm_with_root(server.url(""));
    let take = |path| farm.item(&item(&server.url(path)));
    assert_rejected(take("/cut.tif"), "truncated");
    assert_rejected(take("/whole.tif"), "range requests");
    assert_rejected(take("/none.tif?token=secret"), "/none.tif is missing");
    for path in ["/a.tif", "/b.tif"] {
        let error = take(path).unwrap_err();
        assert!(error.is_transient(), "{error}");
    }

    down.store(false, Ordering::SeqCst);
    let scene = take("/b.tif").unwrap();
    farm.read(&scene, &Area::Around(place(15.0, 15.0)));
    down.store(true, Ordering::SeqCst);
    let far = Area::Around(place(1500.0, 1500.0));
    assert!(read(&scene, &far, &farm.access()).unwrap_err().is_transient());
    down.store(false, Ordering::SeqCst);
    assert_close(&means(&farm.read(&scene, &far)), &[0.2, 0.4]);
}

#[test]
fn an_s3_asset_is_read_with_the_users_keys() {
    let bytes = small();
    let server = Server::new(move |asked| match asked.url.as_str() {
        "/bucket/farm/a%20b.tif" => file(asked, &bytes),
        "/bucket/farm/busy.tif" => status(503),
        _ => status(404),
    });
    for (key, value) in [
        ("AWS_S3_ENDPOINT", server.address.as_str()),
        ("AWS_HTTPS", "NO"),
        ("AWS_VIRTUAL_HOSTING", "FALSE"),
        ("AWS_ACCESS_KEY_ID", "dummy"),
        ("AWS_SECRET_ACCESS_KEY", "dummy"),
    ] {
        gdal::config::set_config_option(key, value).unwrap();
    }
    let farm = farm_with_root("s3://bucket/farm/".into());
    let scene = farm.item(&item("s3://bucket/farm/a b.tif")).unwrap();
    assert_close(&means(&farm.whole(&scene)), &[0.2, 0.4]);
    assert_rejected(farm.item(&item("s3://bucket/farm/none.tif")), "missing");
    assert!(farm.item(&item("s3://bucket/farm/busy.tif")).unwrap_err().is_transient());
    for href in ["s3://bucket2/farm/a.tif", "s3://bucket/farm2/a.tif", "s3://bucket/farm/../a.tif"]
    {
        assert_rejected(farm.item(&item(href)), "outside the allowed roots");
    }
    let asked = server.asked();
    let below = |url: &str| url.starts_with("/bucket/farm/") || url.contains("&prefix=farm%2F");
    assert!(asked.iter().all(|it| it.signed && below(&it.url)), "{asked:?}");
}
