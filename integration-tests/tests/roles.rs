//! `[[server.users]]`, through the binary: on both doors, across edits and restarts.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::support::{DRY_RULE, Farm, PROBE_HEADER, assert_has, hour, http, python, wait_until};

/// Each token is the name and this, and so is short enough to have to wait among guesses.
const SECRET: &str = "-hunter2";

fn user(name: &str, role: &str) -> String {
    format!("[[server.users]]\nname = '{name}'\ntoken = '{name}{SECRET}'\nrole = '{role}'\n")
}

fn users() -> String {
    [user("vi", "viewer"), user("ed", "editor"), user("gate", "device")].concat()
}

fn ask(url: &str, name: &str, body: Option<&str>) -> u16 {
    let form = ("Content-Type", "application/x-www-form-urlencoded");
    http(url, &[("Authorization", &format!("Bearer {name}{SECRET}")), form], body).0
}

fn psql(address: &str, name: &str, token_of: &str) -> Command {
    let mut psql = Command::new("psql");
    psql.arg(format!("postgresql://{name}:{token_of}{SECRET}@{address}/farm"));
    psql.args(["--no-psqlrc", "--no-password", "-At"]);
    psql
}

/// All that psql says to `SELECT 41 + 1`.
fn select(address: &str, name: &str, token_of: &str) -> String {
    let output = psql(address, name, token_of).args(["-c", "SELECT 41 + 1"]).output().unwrap();
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

/// The status and the cookie of a form's answer.
fn post(url: &str, cookie: &str, fields: &[(&str, &str)]) -> (u16, String) {
    let config = ureq::Agent::config_builder().http_status_as_error(false).max_redirects(0);
    let agent = config.proxy(None).build().new_agent();
    let answer = agent.post(url).header("Cookie", cookie).send_form(fields.to_vec()).unwrap();
    let set = answer.headers().get("set-cookie").map_or("", |value| value.to_str().unwrap());
    (answer.status().as_u16(), set.split(';').next().unwrap().into())
}

fn sign_in(url: &str, name: &str) -> String {
    post(&format!("{url}sign-in"), "", &[("token", &format!("{name}{SECRET}"))]).1
}

#[test]
fn roles_hold_on_both_doors_and_follow_farm_toml() {
    let single = format!("{DRY_RULE}[server]\ntoken = 'old{SECRET}'\n");
    let farm = Farm::new(&format!("{single}{}", users()));
    farm.write("inbox/probes/a.csv", format!("{PROBE_HEADER}a,{},0.1\n", hour(0)));
    let live = farm.start(&["run", "--postgres", "127.0.0.1:0", "--now", &hour(1)]);
    let (url, address) = (live.dashboard(), live.printed_after("PostgreSQL: "));
    for (name, token_of) in [("vi", "vi"), ("Ed", "ed"), ("anyone", "old")] {
        assert_eq!(select(&address, name, token_of), "42\n");
    }
    assert_has(&select(&address, "gate", "gate"), "only posts data");
    assert_has(&select(&address, "vi", "gate"), "authentication failed");

    wait_until("the alert is open", || farm.count("alerts") == 1);
    let alert = format!("alert_id={}", farm.lines("SELECT alert_id FROM alerts")[0]);
    let acknowledge = |name| ask(&format!("{url}acknowledge"), name, Some(&alert));
    assert_eq!(["vi", "gate", "ed"].map(acknowledge), [403, 403, 200]);
    wait_until("it is acknowledged", || farm.count("acknowledgements") == 1);
    assert_eq!(farm.lines("SELECT acknowledged_by FROM acknowledgements"), ["ed"]);

    // The file names its fault, and nobody more is let in.
    let metrics = format!("{url}metrics");
    farm.write("farm.toml", users().replace("'viewer'", &format!("'vi{SECRET}'")));
    wait_until("the fault is told", || farm.problems().contains("role must be"));
    assert_eq!([http(&metrics, &[], None).0, ask(&metrics, "vi", None)], [401, 200]);
    let told = farm.problems() + &farm.rejects();

    let mut open = psql(&address, "vi", "vi");
    open.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut open = open.spawn().unwrap();
    let mut input = open.stdin.take().unwrap();
    let mut lines = BufReader::new(open.stdout.take().unwrap()).lines();
    writeln!(input, "SELECT 1;").unwrap();
    assert_eq!(lines.next().unwrap().unwrap(), "1");
    farm.write("farm.toml", [single, user("vi", "device"), user("new", "viewer")].concat());
    wait_until("the viewer is a device", || ask(&metrics, "vi", None) == 403);
    writeln!(input, "SELECT 2;").unwrap();
    drop(input);
    assert!(lines.next().is_none());
    assert!(!open.wait_with_output().unwrap().status.success());
    assert_eq!(["new", "ed"].map(|name| ask(&metrics, name, None)), [200, 401]);

    farm.write("farm.toml", DRY_RULE);
    wait_until("it says why nobody gets in", || farm.problems().contains("nobody is let in"));
    assert_eq!(http(&metrics, &[], None).0, 401);
    let told = told + &farm.ok(&["sql", "SELECT * FROM observations"]) + &live.stop();
    assert!(!told.contains(SECRET), "{told}");
}

#[test]
fn an_open_farm_closes_at_its_first_user_even_if_their_token_cannot_be_read() {
    let farm = Farm::new(DRY_RULE);
    let live = farm.start(&["run"]);
    let status = |path: &str, headers| http(&(live.dashboard() + path), headers, None).0;
    wait_until("it has started", || status("healthz", &[]) == 200);
    let proxied = [("X-Forwarded-For", "192.0.2.1")];
    assert_eq!(
        [status("setup", &[]), status("setup", &proxied), status("", &proxied)],
        [200, 403, 200]
    );
    farm.append(
        "farm.toml",
        "[[server.users]]\nname = 'a'\nrole = 'editor'\ntoken.env = 'A_UNSET'",
    );
    wait_until("the fault is told", || farm.problems().contains("A_UNSET"));
    assert_eq!(status("metrics", &[]), 401);
}

#[test]
fn a_restart_keeps_sessions_but_none_that_was_signed_out() {
    let farm = Farm::new(&users());
    let live = farm.start(&["run", "--http", "127.0.0.1:0"]);
    let url = live.dashboard();
    let (kept, ended) = (sign_in(&url, "vi"), sign_in(&url, "vi"));
    assert_eq!(post(&format!("{url}sign-out"), &ended, &[]).0, 303);
    drop(live);

    let live = farm.start(&["run", "--http", "127.0.0.1:0"]);
    let url = live.dashboard();
    // A cookie is named after the port, which is another now.
    let name = sign_in(&url, "ed").split_once('=').unwrap().0.to_owned();
    let status = |cookie: &str| {
        let cookie = format!("{name}={}", cookie.split_once('=').unwrap().1);
        http(&format!("{url}metrics"), &[("Cookie", &cookie)], None).0
    };
    assert_eq!([status(&kept), status(&ended)], [200, 401]);
    drop(live);
    farm.ok(&["backup", &farm.outside("copy")]);
    assert!(!std::path::Path::new(&farm.outside("copy/data/sessions")).exists());
}

#[test]
fn guesses_on_all_doors_share_one_queue_which_a_device_at_work_skips() {
    let farm = Farm::new(&users());
    let live = farm.start(&["run", "--postgres", "127.0.0.1:0"]);
    let (url, address) = (live.dashboard(), live.printed_after("PostgreSQL: "));
    let uplink = || ask(&format!("{url}uplinks?event=join"), "gate", Some("{}"));
    assert_eq!(uplink(), 204);
    let is_judged = |door: usize| match door % 3 {
        0 => ask(&format!("{url}metrics"), "guess", None) == 401,
        1 => post(&format!("{url}sign-in"), "", &[("token", "guess")]).0 == 401,
        _ => select(&address, "vi", "guess").contains("your token as the password"),
    };
    let started = Instant::now();
    let judged = std::thread::scope(|scope| {
        let guesses = Vec::from_iter((0..18).map(|door| scope.spawn(move || is_judged(door))));
        while guesses.iter().any(|guess| !guess.is_finished()) {
            assert_eq!(uplink(), 204);
            std::thread::sleep(Duration::from_millis(200));
        }
        guesses.into_iter().map(|guess| u64::from(guess.join().unwrap())).sum::<u64>()
    });
    // Three are free, and each other takes a second. A slow machine only widens the bound.
    assert!((8..=3 + started.elapsed().as_secs()).contains(&judged), "{judged}");
    assert_eq!(select(&address, "vi", "vi"), "42\n");
}

#[test]
fn users_who_cannot_be_told_apart_are_refused_without_their_tokens() {
    let token = format!("'ana{SECRET}'");
    let bo_with = |own: &str| user("bo", "editor").replace(&format!("'bo{SECRET}'"), own);
    for (more, cause) in [
        (user("Ana", "editor"), "two users have the name \"Ana\""),
        (bo_with(&token), "user \"ana\" and user \"bo\" have the same token"),
        (bo_with("{ env = 'BO_TOKEN' }"), "user \"ana\" and user \"bo\" have the same token"),
        (bo_with("{ env = 'BO_UNSET' }"), "user \"bo\": the environment variable BO_UNSET"),
        (bo_with(&format!("{{ env = {token} }}")), "user \"bo\": the environment variable"),
        (bo_with(&token.replace('\'', "")), "line 7"),
        (bo_with("' '"), "user \"bo\": the token is empty"),
        ("[server]\ntoken = ' '".into(), "the single token: the token is empty"),
    ] {
        let farm = Farm::new(&(user("ana", "viewer") + &more));
        let mut run = farm.command(&["run", "--once", "--http", "127.0.0.1:0"]);
        let output = run.env("BO_TOKEN", format!("ana{SECRET}")).output().unwrap();
        let error = String::from_utf8(output.stderr).unwrap();
        assert_has(&error, cause);
        assert!(!output.status.success() && !error.contains(SECRET), "{error}");
    }
}

#[test]
#[ignore = "needs SOILFLOW_TEST_PYTHON and Chromium"]
fn a_viewer_signs_in_and_uses_the_console_in_a_browser() {
    let farm = Farm::new(&format!("[server]\nquery_time = '1h'\n{}", users()));
    let live = farm.start(&["run"]);
    let mut script = python("use_console.py");
    let output = script.args([live.dashboard(), format!("vi{SECRET}")]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}
