//! Real clients over the wire: psql, and psycopg with prepared statements.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use soilflow_access::{Access, Account, Role};
use soilflow_sql::Limits;

use crate::support::*;

const TOKEN: &str = "open sesame";

fn serve(farm: &Farm, limits: Limits, token: Option<&str>) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let single = token.map(|token| Account { name: None, role: Role::Editor, token: token.into() });
    let access = Access::new(Vec::from_iter(single), farm.folder.path().join("sessions"), false);
    farm.engine(limits).serve_postgres(listener, Arc::new(access)).unwrap();
    address
}

fn client(program: &str, address: SocketAddr) -> Command {
    let mut command = Command::new(program);
    command.env("PGHOST", "127.0.0.1").env("PGPORT", address.port().to_string());
    command.env("PGUSER", "anyone").env("PGDATABASE", "anything").env("PGPASSWORD", TOKEN);
    command
}

fn psql_command(address: SocketAddr, commands: &[&str]) -> Command {
    let mut command = client("psql", address);
    command.args(["--no-psqlrc", "--no-align", "--tuples-only", "--quiet", "--no-password"]);
    command.args(commands.iter().flat_map(|sql| ["-c", sql]));
    command
}

/// What it printed, and its errors.
fn output(command: &mut Command) -> [String; 2] {
    let output = command.output().expect("psql, of the package postgresql-client, is installed");
    [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap())
}

fn psql(address: SocketAddr, commands: &[&str]) -> String {
    let [out, errors] = output(&mut psql_command(address, commands));
    assert_eq!(errors, "", "{commands:?}");
    out
}

#[test]
fn psql_lists_describes_and_queries() {
    let farm = Farm::with_two_readings();
    let address = serve(&farm, AMPLE, None);
    assert!(psql(address, &["\\dt"]).contains("public|readings|table|"));
    assert!(psql(address, &["\\d readings"]).contains("time|timestamp with time zone|"));
    assert_eq!(
        psql(
            address,
            &["SELECT node_id, time, moisture, trusted, depth_cm FROM readings ORDER BY 3"]
        ),
        "north|2026-01-01 00:00:00+00|0.25|t|\n=south|2026-01-01 00:00:00+00|0.5|t|\n"
    );
    assert_eq!(psql(address, &["SELECT 1, 1; SELECT [0.5], NULL", "-- ping"]), "1|1\n{0.5}|\n");
    let since = "SELECT count(*) FROM readings WHERE time > '2025-12-31 23:59'";
    assert_eq!(psql(address, &[since]), "2\n");
    // The rules that make catalogue queries work would turn this subquery into NULL.
    let correlated = "SELECT (SELECT max(moisture) FROM readings b WHERE b.node_id = a.node_id) \
                      FROM readings a WHERE node_id = 'north'";
    assert_eq!(
        psql(address, &[&format!("SELECT 1 FROM pg_class LIMIT 0; {correlated}")]),
        "0.25\n"
    );
}

#[test]
fn the_queries_of_graphical_clients_are_answered() {
    let farm = Farm::with_two_readings();
    let address = serve(&farm, AMPLE, None);
    for (sql, expected) in [
        ("SELECT current_setting('server_version_num')::int/100 AS version", "1600\n"),
        ("SELECT extversion FROM pg_extension WHERE extname = 'timescaledb'", ""),
        ("SELECT current_schema(), current_database()", "public|soilflow\n"),
        ("SHOW TRANSACTION ISOLATION LEVEL", "read committed\n"),
        (
            "SELECT floor(extract(epoch FROM time)/300)*300 AS \"time\", avg(moisture) FROM readings \
             WHERE time BETWEEN '2025-12-31T23:00:00Z' AND '2026-01-01T01:00:00Z' GROUP BY 1 ORDER BY 1",
            "1767225600|0.375\n",
        ),
        (
            "SELECT typinput='pg_catalog.array_in'::regproc FROM pg_catalog.pg_type WHERE oid = 1022",
            "t\n",
        ),
        ("SELECT (information_schema._pg_expandarray(i.indkey)).n AS key_seq FROM pg_index i", ""),
        ("SELECT con.conkey[1] AS first_column FROM pg_constraint con", ""),
    ] {
        assert_eq!(psql(address, &[sql]), expected, "{sql}");
    }
}

#[test]
fn the_token_is_the_password() {
    let farm = Farm::new();
    let address = serve(&farm, AMPLE, Some(TOKEN));
    assert_eq!(psql(address, &["SELECT 1"]), "1\n");
    for (password, cause) in [("open", "authentication failed"), ("", "no password supplied")] {
        let [out, errors] =
            output(psql_command(address, &["SELECT 1"]).env("PGPASSWORD", password));
        assert!(out.is_empty() && errors.contains(cause), "{errors}");
    }
}

#[test]
fn writes_and_runaways_fail_and_the_connection_goes_on() {
    let farm = Farm::with_two_readings();
    let address = serve(&farm, AMPLE, None);
    let forbidden = forbidden(farm.folder.path());
    let mut commands: Vec<_> = forbidden.iter().map(String::as_str).collect();
    commands.push("SELECT sum(moisture) FROM readings");
    let [out, errors] = output(&mut psql_command(address, &commands));
    assert_eq!((&*out, errors.matches("ERROR:").count()), ("0.75\n", forbidden.len()), "{errors}");
    assert!(!farm.folder.path().join("written.csv").exists());

    let address = serve(&farm, Limits { time: Duration::from_millis(500), ..AMPLE }, None);
    let [out, errors] = output(&mut psql_command(address, &[ENDLESS, "\\echo on"]));
    assert!(out == "on\n" && errors.contains("time limit"), "{errors}");
}

#[test]
fn settings_stay_with_their_connection() {
    let farm = Farm::new();
    let address = serve(&farm, AMPLE, None);
    let set = "BEGIN; SET application_name = 'mine'; SET TIME ZONE 'UTC'; COMMIT; DEALLOCATE ALL";
    let show = "SHOW application_name";
    assert_eq!(psql(address, &[set, show, "RESET ALL", show, set]), "mine\n\n");
    assert_eq!(psql(address, &[show]), "\n");
    // To accept these and then ignore them would give wrong answers.
    let untrue = ["SET TIME ZONE 'Asia/Tokio'", "BEGIN ISOLATION LEVEL REPEATABLE READ"];
    assert_eq!(output(&mut psql_command(address, &untrue))[1].matches("ERROR:").count(), 2);
}

#[test]
fn a_query_ends_when_its_client_leaves_or_cancels_it() {
    if !is_alone() {
        return;
    }
    let farm = Farm::new();
    let address = serve(&farm, AMPLE, None);
    for (sql, signal) in [(ENDLESS, "KILL"), (SLOW_WINDOWS[0], "KILL"), (SLOW_WINDOWS[0], "INT")] {
        let mut client = psql_command(address, &[sql]).stderr(Stdio::null()).spawn().unwrap();
        wait_for_query_threads(true, sql);
        // Only so that the window has begun. Stopping any earlier passes too.
        std::thread::sleep(Duration::from_millis(500));
        let kill = format!("kill -{signal} {}", client.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        client.wait().unwrap();
        wait_for_query_threads(false, sql);
    }
}

#[test]
fn a_message_just_over_the_limit_ends_its_connection() {
    let farm = Farm::new();
    let address = serve(&farm, AMPLE, None);
    let script = farm.folder.path().join("long.sql");
    std::fs::write(&script, format!("SELECT '{}';", "x".repeat(1 << 20))).unwrap();
    let [_, errors] = output(psql_command(address, &[]).arg("--file").arg(&script));
    assert!(errors.contains("the message is longer than 1 MiB"), "{errors}");
}

#[test]
fn an_http_request_gets_no_answer() {
    let farm = Farm::new();
    let address = serve(&farm, AMPLE, None);
    for method in ["GET", "POST", "OPTIONS"] {
        let mut socket = TcpStream::connect(address).unwrap();
        write!(socket, "{method} / HTTP/1.1\r\nHost: {address}\r\n\r\nSELECT 1").ok();
        let mut answer = Vec::new();
        // The connection ends with a close or a reset.
        socket.read_to_end(&mut answer).ok();
        assert_eq!(answer, b"");
    }
    assert_eq!(psql(address, &["SELECT 1"]), "1\n");
}

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA and SOILFLOW_TEST_PYTHON"]
fn psycopg_runs_prepared_statements() {
    let farm = Farm::with_two_readings();
    let python = std::env::var("SOILFLOW_TEST_PYTHON").expect("SOILFLOW_TEST_PYTHON is set");
    let mut script = client(&python, serve(&farm, AMPLE, Some(TOKEN)))
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/sql/driver.py"))
        .args(forbidden(farm.folder.path()))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(script.stdout.take().unwrap()).lines();
    assert_eq!(lines.next().unwrap().unwrap(), "commit a reading");
    farm.add(&[reading("north", 1, 0, 0.125)]);
    drop(script.stdin.take());
    assert!(script.wait().unwrap().success());
    assert!(!farm.folder.path().join("written.csv").exists());
}
