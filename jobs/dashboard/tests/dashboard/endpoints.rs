//! The endpoints that programs use.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use crate::rows::{NOW, latest};
use crate::server::Server;

pub const FORM: (&str, &str) = ("content-type", "application/x-www-form-urlencoded");

#[test]
fn sql_takes_plain_text_or_a_form_and_gives_json_or_spreadsheet_safe_csv() {
    let server = Server::of(vec![], vec![]);
    server.write([latest("=cmd()", "north", NOW, 0.25)]);
    let query = "SELECT node_id, value + 1 AS v FROM latest WHERE unit LIKE '%3'";
    let form =
        url::form_urlencoded::Serializer::new(String::new()).append_pair("query", query).finish();
    // The second is what `curl -d` sends.
    for (headers, body) in [(&[][..], query), (&[FORM], query), (&[FORM], &form)] {
        let json: serde_json::Value =
            serde_json::from_slice(&server.send("POST", "/sql", headers, body).bytes).unwrap();
        assert_eq!(json, serde_json::json!([{"node_id": "=cmd()", "v": 1.25}]));
    }
    let csv = server.send("POST", "/sql?format=csv", &[], query);
    assert_eq!(csv.text(), "node_id,v\n'=cmd(),1.25\n");
    assert_eq!(csv.header("content-type"), "text/csv; charset=utf-8");
}

#[test]
fn a_bad_query_is_a_400_that_names_the_cause() {
    let server = Server::of(vec![], vec![]);
    server.write([latest("a", "north", NOW, 0.25)]);
    for (path, query, cause) in [
        ("/sql", "SELECT nonsense FROM latest", "nonsense"),
        ("/sql", "SELECT CAST(node_id AS INT) FROM latest", "'a'"),
        ("/sql", " ", "no query"),
        ("/sql?format=xml", "SELECT 1", "csv or json"),
        ("/preview", "SELECT 1; SELECT 2", "one statement"),
    ] {
        let answer = server.send("POST", path, &[], query);
        assert!(answer.status == 400 && answer.text().contains(cause), "{}", answer.text());
    }
    assert_eq!(server.send("POST", "/sql", &[], "DELETE FROM latest").status, 400);
}

#[test]
fn a_long_answer_comes_whole_and_the_console_says_that_it_shows_a_part() {
    let server = Server::of(vec![], vec![]);
    server.write((0..500).map(|index| latest(&format!("node-{index}"), "north", NOW, 0.25)));
    let query = "SELECT a.node_id AS one, b.node_id AS other FROM latest a, latest b";
    assert_eq!(server.send("POST", "/sql?format=csv", &[], query).text().lines().count(), 250_001);
    let preview = server.send("POST", "/preview", &[], query);
    assert_eq!(preview.says("The first 200 rows").text().matches("<tr>").count(), 201);
}

#[test]
fn an_answer_that_fails_part_way_ends_with_its_cause_and_is_never_taken_for_whole() {
    let server = Server::of(vec![], vec![]);
    let query = "SELECT repeat('x', 200), 1 / (20000 - value) FROM range(30000)";
    let inline = server.send("POST", "/sql?format=csv&errors=inline", &[], query);
    assert!(inline.bytes.len() > 1 << 20 && inline.text().ends_with("\nerror: division by zero"));

    let agent = ureq::Agent::config_builder().proxy(None).build().new_agent();
    let answer = agent.post(format!("http://{}/sql", server.address)).send(query);
    assert!(answer.and_then(|mut answer| answer.body_mut().read_to_vec()).is_err());
}

#[test]
fn slow_queries_whose_connections_close_give_up_their_turns() {
    let server = Server::of(vec![], vec![]);
    let slow = "SELECT sum(m) FROM (SELECT median(value * 1.5) OVER \
        (ORDER BY value ROWS BETWEEN 1 PRECEDING AND UNBOUNDED FOLLOWING) AS m FROM range(200000))";
    let start = |path| {
        let mut socket = TcpStream::connect(server.address).unwrap();
        let head =
            format!("POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {}", slow.len());
        socket.write_all(format!("{head}\r\n\r\n{slow}").as_bytes()).unwrap();
        socket
    };
    let sockets = ["/sql", "/sql", "/preview", "/preview"].map(start);
    // Only so that the windows have begun. Stopping any earlier passes too.
    std::thread::sleep(Duration::from_millis(1500));
    drop(sockets);
    let started = Instant::now();
    server.send("POST", "/preview", &[], "SELECT 41 + 1").says("42");
    assert!(started.elapsed() < Duration::from_secs(100), "it waited for the time limit");
}

#[test]
fn every_example_of_the_console_runs() {
    let server = Server::of(vec![], vec![]);
    let page = server.get("/sql");
    let examples: Vec<_> = page.text().split("data-example=\"").skip(1).collect();
    assert!(examples.len() > 3);
    for example in examples {
        let query = example.split('"').next().unwrap().replace("&lt;", "<").replace("&gt;", ">");
        server.send("POST", "/preview", &[], &query).says("0 rows");
    }
}

#[test]
fn an_uplink_is_confirmed_only_once_it_is_stored() {
    let server = Server::of(vec![], vec![]);
    let post = |path, body: &str| server.send("POST", path, &[], body).status;
    assert_eq!(post("/uplinks", r#"{"fCnt":1}"#), 204);
    assert_eq!(post("/uplinks?event=up", r#"{"fCnt":2}"#), 204);
    assert_eq!(post("/uplinks?event=join", r#"{"fCnt":3}"#), 204);
    assert_eq!([post("/uplinks", "\n\u{4}proto"), post("/uplinks", "[1]")], [400, 400]);
    assert_eq!(post("/uplinks", &" ".repeat((256 << 10) + 1)), 413);
    *server.pipeline.fault.lock().unwrap() = Some("the disk is full".into());
    assert_eq!(post("/uplinks", r#"{"fCnt":4}"#), 503);
    assert_eq!(*server.pipeline.received.lock().unwrap(), [r#"{"fCnt":1}"#, r#"{"fCnt":2}"#]);
}

#[test]
fn a_fault_fails_the_health_check_and_only_the_pages_give_its_cause() {
    let server = Server::of(vec![], vec![]);
    assert_eq!(server.get("/healthz").status, 200);
    let metrics = server.get("/metrics");
    assert!(metrics.header("content-type").starts_with("application/openmetrics-text"));
    assert_eq!(metrics.text(), "soilflow_up 1\n# EOF\n");

    *server.pipeline.fault.lock().unwrap() = Some("the disk is full".into());
    let health = server.get("/healthz");
    assert_eq!((health.status, health.text()), (503, "unhealthy\n"));
    server.get("/").says("the disk is full");
}

#[test]
fn no_page_is_shown_before_the_pipeline_has_started_and_no_uplink_is_held_up() {
    let mut server = Server::of(vec![], vec![]);
    server.started.send_replace(false);
    std::thread::scope(|scope| {
        let page = scope.spawn(|| server.get("/nodes"));
        assert_eq!(server.send("POST", "/uplinks", &[], "{}").status, 204);
        assert_eq!(server.send("POST", "/sql", &[], "SELECT 1").status, 200);
        server.started.send_replace(true);
        page.join().unwrap().says("Test farm");
    });

    // A start that fails ends the wait as one that takes too long does.
    server.started.send_replace(false);
    server.started = tokio::sync::watch::Sender::new(false);
    for path in ["/", "/field?id=north", "/setup", "/download?file=report"] {
        let page = server.get(path);
        assert_eq!((page.says("soilflow is starting").status, page.header("refresh")), (503, "3"));
    }
}

#[test]
fn an_acknowledgement_reaches_the_pipeline_or_says_why_not() {
    let server = Server::of(vec![], vec![]);
    assert_eq!(
        server.send("POST", "/acknowledge", &[FORM], "alert_id=a1").text(),
        "Acknowledged a1"
    );
    let refused = server.send("POST", "/acknowledge", &[FORM], "alert_id=unknown");
    assert_eq!((refused.status, refused.text()), (400, "no open alert has that id\n"));
    assert_eq!(server.get("/acknowledge?alert_id=a2").status, 405);
    assert_eq!(*server.pipeline.received.lock().unwrap(), ["a1"]);
}

#[test]
fn the_event_stream_tells_of_the_newest_commit() {
    let server = Server::of(vec![], vec![]);
    let mut socket = TcpStream::connect(server.address).unwrap();
    socket.write_all(b"GET /events HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
    let lines = BufReader::new(socket).lines().map(Result::unwrap);
    let mut commits = lines.filter_map(|line| line.strip_prefix("data: ")?.parse::<u64>().ok());
    assert_eq!(commits.next(), Some(0));
    (1..=1000).for_each(|commit| server.commits.send(commit).unwrap());
    assert!(commits.take(5).any(|commit| commit == 1000));
}
