//! Every endpoint, under every role and with none.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::time::Duration;

use soilflow_access::{Account, Role};

use crate::endpoints::FORM;
use crate::server::{Server, account};

const ANYONE: &[&str] = &["nobody", "signed out", "viewer", "editor", "device", "single"];
const READERS: &[&str] = &["viewer", "editor", "single"];
const EDITORS: &[&str] = &["editor", "single"];
const POSTERS: &[&str] = &["device", "editor", "single"];

/// Who is served, as the manual promises it. It is stated apart from the server's own table.
const ENDPOINTS: &[(&str, &str, &[&str])] = &[
    ("GET", "/", READERS),
    ("GET", "/field", READERS),
    ("GET", "/alerts", READERS),
    ("GET", "/nodes", READERS),
    ("GET", "/node", READERS),
    ("GET", "/models", READERS),
    ("GET", "/inputs", READERS),
    ("GET", "/sql", READERS),
    ("GET", "/layer.png", READERS),
    ("GET", "/value", READERS),
    ("GET", "/download", READERS),
    ("GET", "/events", READERS),
    ("GET", "/metrics", READERS),
    ("POST", "/preview", READERS),
    ("POST", "/sql", READERS),
    ("POST", "/acknowledge", EDITORS),
    ("GET", "/setup", EDITORS),
    ("POST", "/setup/save", EDITORS),
    ("POST", "/setup/upload", EDITORS),
    ("POST", "/setup/inspect", EDITORS),
    ("POST", "/uplinks", POSTERS),
    ("GET", "/sign-in", ANYONE),
    ("POST", "/sign-in", ANYONE),
    ("POST", "/sign-out", ANYONE),
    ("GET", "/assets/style.css", ANYONE),
    ("GET", "/assets/libraries.js", ANYONE),
    ("GET", "/assets/script.js", ANYONE),
    ("GET", "/assets/icon.svg", ANYONE),
    ("GET", "/healthz", ANYONE),
];

fn accounts() -> Vec<Account> {
    let named = |role: Role| account(Some(&role.to_string()), role, &format!("{role}-token"));
    let single = account(None, Role::Editor, "single-token");
    vec![named(Role::Viewer), named(Role::Editor), named(Role::Device), single]
}

fn start() -> Server {
    let server = Server::of(vec![], vec![]);
    server.access.set_accounts(accounts());
    server
}

fn bearer(who: &str) -> String {
    format!("Authorization: Bearer {who}-token")
}

/// The header that carries a new session.
fn sign_in(server: &Server, who: &str) -> String {
    let answer = server.send("POST", "/sign-in", &[FORM], &format!("token={who}-token"));
    format!("Cookie: {}", answer.header("set-cookie").split_once(';').unwrap().0)
}

/// The status, and the rest of the answer unread, since a stream of events has no end.
fn open(server: &Server, method: &str, path: &str, header: &str) -> (u16, impl Read + use<>) {
    let mut socket = TcpStream::connect(server.address).unwrap();
    socket.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
    let head = "Host: localhost\r\nConnection: close\r\nContent-Length: 0";
    socket
        .write_all(format!("{method} {path} HTTP/1.1\r\n{head}\r\n{header}\r\n\r\n").as_bytes())
        .unwrap();
    let (mut answer, mut line) = (BufReader::new(socket), String::new());
    answer.read_line(&mut line).unwrap();
    (line.split(' ').nth(1).unwrap().parse().unwrap(), answer)
}

#[test]
fn every_endpoint_is_listed_here() {
    let served = soilflow_dashboard::endpoints();
    let served = BTreeSet::from_iter(served.iter().map(|(method, path)| (method.as_str(), *path)));
    let listed = BTreeSet::from_iter(ENDPOINTS.iter().map(|(method, path, _)| (*method, *path)));
    assert_eq!(Vec::from_iter(served.symmetric_difference(&listed)), Vec::<&(&str, &str)>::new());

    fn routings(path: &Path) -> usize {
        if let Ok(folder) = path.read_dir() {
            return folder.map(|entry| routings(&entry.unwrap().path())).sum();
        }
        let code = std::fs::read_to_string(path).unwrap();
        let ways = [".route(", ".route_service(", ".nest(", ".nest_service("];
        ways.iter().map(|way| code.matches(way).count()).sum()
    }
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    assert_eq!(routings(&source), 1, "an endpoint is routed outside the table in http/routes.rs");
}

#[test]
fn every_endpoint_serves_just_those_whom_its_rule_names() {
    let server = start();
    let ended = sign_in(&server, "editor");
    assert_eq!(open(&server, "POST", "/sign-out", &ended).0, 303);
    for &(method, path, served) in ENDPOINTS {
        let mut clients = vec![("nobody", "Accept: */*".into()), ("signed out", ended.clone())];
        clients.extend(["viewer", "editor", "device", "single"].map(|who| (who, bearer(who))));
        clients.extend(["viewer", "editor"].map(|who| (who, sign_in(&server, who))));
        for (who, header) in clients {
            let (status, _) = open(&server, method, path, &header);
            let case = format!("{method} {path} gives {status} to {who}, with {header}");
            match who {
                _ if served.contains(&who) => {
                    assert!(![401, 403, 405, 429].contains(&status) && status < 500, "{case}");
                }
                "nobody" | "signed out" => assert_eq!(status, 401, "{case}"),
                _ => assert_eq!(status, 403, "{case}"),
            }
        }
    }
}

#[test]
fn only_an_editor_acknowledges_and_under_their_name() {
    let server = start();
    for who in ["viewer", "device", "editor", "single"] {
        let token = format!("Bearer {who}-token");
        server.send("POST", "/acknowledge", &[FORM, ("authorization", &token)], "alert_id=a1");
    }
    assert_eq!(*server.pipeline.received.lock().unwrap(), ["a1 by editor", "a1"]);
}

#[test]
fn the_form_signs_in_people_and_no_device() {
    assert_eq!(Server::of(vec![], vec![]).get("/sign-in").header("location"), "./");
    let server = start();
    assert_eq!(server.get("/sign-in").says("Sign in").status, 200);
    let device = server.send("POST", "/sign-in", &[FORM], "token=device-token");
    assert_eq!((device.says("only posts data").status, device.header("set-cookie")), (403, ""));
    let cookie = sign_in(&server, "viewer").replace("Cookie: ", "");
    let page = server.send("GET", "/", &[("cookie", &cookie)], "");
    assert!(!page.says("viewer (viewer) Sign out").text().contains("-token"));
}

#[test]
fn a_session_and_its_events_end_with_a_sign_out_or_a_change_of_its_user() {
    let server = start();
    let changed = |change: fn(&mut Vec<Account>)| {
        let mut accounts = accounts();
        change(&mut accounts);
        server.access.set_accounts(accounts);
    };
    let endings: [&dyn Fn(&str); 4] = [
        &|cookie| assert_eq!(open(&server, "POST", "/sign-out", cookie).0, 303),
        &|_| changed(|all| drop(all.remove(0))),
        &|_| changed(|all| all[0].token = "another".into()),
        &|_| changed(Vec::clear),
    ];
    let other = sign_in(&server, "editor");
    for end in endings {
        assert_eq!(open(&server, "GET", "/metrics", &other).0, 200);
        let cookie = sign_in(&server, "viewer");
        let (status, mut events) = open(&server, "GET", "/events", &cookie);
        assert_eq!(status, 200);
        end(&cookie);
        // Heartbeats would fill this in ten minutes.
        assert!(
            std::io::copy(&mut events.by_ref().take(2500), &mut std::io::sink()).unwrap() < 2500
        );
        assert_eq!(open(&server, "GET", "/metrics", "Accept: */*").0, 401);
        server.access.set_accounts(accounts());
        assert_eq!(open(&server, "GET", "/metrics", &cookie).0, 401);
    }

    let cookie = sign_in(&server, "editor");
    changed(|all| all[1].role = Role::Viewer);
    assert_eq!(open(&server, "GET", "/metrics", &cookie).0, 200);
    assert_eq!(open(&server, "POST", "/acknowledge", &cookie).0, 403);
}
