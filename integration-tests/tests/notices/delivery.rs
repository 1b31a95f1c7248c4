//! Grouping, pacing, and destinations that fail.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::mpsc;
use std::time::Duration;

use super::{SILENT_RULE, deliver, farm, read, run_at};
use crate::support::{DRY_RULE, Receiver, assert_has};

#[test]
fn an_outage_of_a_hundred_nodes_is_three_messages() {
    let (hook, chat) = (Receiver::new(), Receiver::new());
    let farm =
        farm(&format!("{SILENT_RULE}{}{}", hook.settings("webhook"), chat.settings("slack")));
    let nodes: Vec<_> = (0..100).map(|node| format!("n{node:02}")).collect();
    let report = |hours: i64| {
        let rows: Vec<_> = nodes.iter().map(|node| (&**node, hours, 0.3)).collect();
        deliver(&farm, &hours.to_string(), &rows);
        run_at(&farm, hours);
    };
    report(0);
    run_at(&farm, 7);
    run_at(&farm, 19);
    report(20);

    assert_eq!((hook.bodies().len(), chat.bodies().len()), (3, 3));
    for (body, status) in hook.bodies().iter().zip(["firing", "firing", "resolved"]) {
        assert_eq!([&body["status"], &body["commonLabels"]["alertname"]], [status, "silent"]);
        assert_has(body["commonAnnotations"]["summary"].as_str().unwrap(), "and 99 more");
    }
    let id = |alert: &serde_json::Value| alert["annotations"]["notice_id"].to_string();
    assert_eq!(hook.alerts().iter().map(id).collect::<BTreeSet<_>>().len(), 300);
    let text = chat.bodies()[0]["text"].to_string();
    nodes.iter().for_each(|node| assert_has(&text, node));
}

#[test]
fn slack_gets_one_post_a_second_and_the_pauses_that_it_asks_for() {
    let chat = Receiver::new();
    let farm = farm(&format!("{DRY_RULE}{}", chat.settings("slack")));
    chat.ask_to_wait(3);
    deliver(&farm, "dry", &[("a", 0, 0.1), ("b", 0, 0.1)]);
    run_at(&farm, 0);
    let [refused, first, second] = chat.arrivals()[..] else { panic!("{:?}", chat.bodies()) };
    assert!(first - refused >= Duration::from_secs(3) && second - first >= Duration::from_secs(1));

    // A long pause outlasts the run.
    chat.ask_to_wait(7200);
    read(&farm, "a", 1, 0.3);
    run_at(&farm, 2);
    assert_eq!(chat.arrivals().len(), 4);
    assert_has(&farm.lines("SELECT problem FROM problems")[0], "429");
    run_at(&farm, 3);
    assert_eq!((chat.bodies().len(), farm.count("problems")), (3, 0));
}

/// An SMTP server that knows nobody called `gone`. Gives its port, and the recipient of each mail.
fn mail_server() -> (u16, mpsc::Receiver<String>) {
    let (listener, (sender, mails)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let answer = |text: &str| drop(write!(&stream, "{text}\r\n"));
            let (mut lines, mut to) =
                (BufReader::new(&stream).lines().map_while(Result::ok), vec![]);
            answer("220 ready");
            while let Some(line) = lines.next() {
                if line.starts_with("RCPT TO:<gone") {
                    answer("550 no such user");
                    continue;
                }
                to.extend(line.strip_prefix("RCPT TO:").map(String::from));
                if line == "DATA" {
                    answer("354 go on");
                    lines.find(|line| line == ".");
                    to.drain(..).for_each(|one| drop(sender.send(one)));
                }
                answer("250 done");
            }
        }
    });
    (port, mails)
}

#[test]
fn a_refused_address_is_a_problem_and_blocks_no_other() {
    let (port, mails) = mail_server();
    let settings = |addresses: &str| {
        format!(
            "{DRY_RULE}[[notify.to]]\nname = 'mail'\nemail = [{addresses}]\n\
             from = 'farm@example.org'\nsmtp = 'smtp://127.0.0.1:{port}'\n"
        )
    };
    let farm =
        farm(&settings("'ann@example.org', 'gone@example.org', 'no address', 'zoe@example.org'"));
    read(&farm, "a", 0, 0.1);
    run_at(&farm, 0);
    let mut reached = Vec::from_iter(mails.try_iter());
    reached.sort();
    assert_eq!(reached, ["<ann@example.org>", "<zoe@example.org>"]);
    let problems = farm.lines("SELECT problem FROM problems ORDER BY subject");
    assert_eq!(problems.len(), 2, "{problems:?}");
    assert_has(&problems[0], "gone@example.org: the mail server refused it with code 550");
    assert_has(&problems[1], "is not a mail address");

    farm.write("farm.toml", settings("'ann@example.org', 'zoe@example.org'"));
    run_at(&farm, 0);
    assert_eq!((farm.count("problems"), mails.try_iter().count()), (0, 0));
}

#[test]
fn an_alert_that_reached_nobody_is_told_to_the_next_destination() {
    let (broken, other) = (Receiver::new(), Receiver::new());
    broken.set_down(true);
    let farm = farm(&format!("{DRY_RULE}{}", broken.settings("slack")));
    let problems = || farm.lines("SELECT problem FROM problems ORDER BY 1").join("\n");
    read(&farm, "a", 0, 0.1);
    assert_has(&problems(), "Notices do not reach slack: the receiver answered 503");

    let settings = format!("{DRY_RULE}{}", other.settings("webhook"));
    farm.write("farm.toml", format!("{settings}severity = 'critical'\n"));
    run_at(&farm, 0);
    assert_has(&problems(), "No alert can reach anyone");
    assert_has(&problems(), "was dropped with its destination");

    farm.write("farm.toml", settings);
    run_at(&farm, 0);
    assert_eq!((other.heard(), problems()), (vec!["firing dry a".to_string()], String::new()));
}
