//! Who is served, and who is not.

use crate::endpoints::FORM;
use crate::server::{Pipeline, Server};

const TOKEN: &str = "correct-horse-battery";

/// Everything that acts or runs a query, with a body that it accepts.
const POSTS: [(&str, &str); 4] = [
    ("/sql", "SELECT 1"),
    ("/preview", "SELECT 1"),
    ("/uplinks", "{}"),
    ("/acknowledge", "alert_id=a"),
];

fn start(token: Option<&str>, public_url: Option<&str>) -> Server {
    Server::start("127.0.0.1:0", Pipeline::default(), token, public_url).unwrap()
}

#[test]
fn listening_beyond_loopback_needs_a_token() {
    let refusal = Server::start("0.0.0.0:0", Pipeline::default(), None, None).err().unwrap();
    assert!(refusal.to_string().contains("token"), "{refusal}");
}

#[test]
fn only_its_own_names_are_answered() {
    let server = start(None, Some("https://Farm.example.org/soil"));
    let status = |host| server.send("GET", "/metrics", &[("host", host)], "").status;
    for host in ["localhost:1", "LOCALHOST", "127.0.0.1", "[::1]:7645", "farm.example.org"] {
        assert_eq!(status(host), 200, "{host}");
    }
    for host in ["other.example", "localhost.other.example", "127.0.0.1.other.example:7645"] {
        assert_eq!(status(host), 403, "{host}");
    }
}

#[test]
fn another_sites_page_can_link_here_and_do_nothing_else() {
    let server = start(None, Some("https://farm.example.org"));
    let own = format!("http://{}", server.address);
    for (path, body) in POSTS {
        for foreign in [
            ("origin", "https://other.example"),
            ("origin", "null"),
            ("origin", "http://127.0.0.1:1"),
            ("sec-fetch-site", "cross-site"),
            ("sec-fetch-site", "same-site"),
        ] {
            let headers = [FORM, foreign, ("sec-fetch-dest", "document")];
            assert_eq!(server.send("POST", path, &headers, body).status, 403, "{path} {foreign:?}");
        }
    }
    assert!(server.pipeline.received.lock().unwrap().is_empty());
    for origin in [&own, "https://farm.example.org"] {
        let headers = [("origin", origin), ("sec-fetch-site", "same-origin")];
        assert_eq!(server.send("POST", "/sql", &headers, "SELECT 1").status, 200);
    }

    let open = |kind| {
        server.send("GET", "/", &[("sec-fetch-site", "cross-site"), ("sec-fetch-dest", kind)], "")
    };
    assert_eq!(["iframe", "script", "empty"].map(|kind| open(kind).status), [403; 3]);
    let page = open("document");
    assert_eq!((page.status, page.header("access-control-allow-origin")), (200, ""));
    let policy = page.header("content-security-policy");
    assert!(policy.contains("frame-ancestors 'none'") && !policy.contains("unsafe"));
}

#[test]
fn only_the_whole_token_as_a_bearer_will_do_and_then_under_any_name() {
    let server = start(Some(TOKEN), None);
    let bearer = format!("Bearer {TOKEN}");
    for (wrong, host, status) in [
        ("Bearer correct-horse", "localhost", 401),
        ("Bearer correct-horse", "soilflow:7645", 403),
        (TOKEN, "localhost", 401),
    ] {
        let headers = [("authorization", wrong), ("host", host)];
        assert_eq!(server.send("POST", "/uplinks", &headers, "{}").status, status, "{wrong}");
    }
    assert_eq!(server.get(&format!("/metrics?token={TOKEN}")).status, 401);
    assert!(server.pipeline.received.lock().unwrap().is_empty());
    for (path, body) in POSTS {
        let headers = [FORM, ("authorization", &bearer), ("host", "soilflow:7645")];
        assert!(server.send("POST", path, &headers, body).status < 300, "{path}");
    }
}

#[test]
fn a_link_from_mail_leads_through_the_sign_in_to_its_page() {
    let server = start(Some(TOKEN), None);
    let from_mail =
        [("accept", "text/html"), ("sec-fetch-site", "cross-site"), ("sec-fetch-dest", "document")];
    let gate = server.send("GET", "/nodes?find=a", &from_mail, "");
    assert!(
        gate.text().contains(r#"name="next" value="nodes?find=a""#)
            && !gate.text().contains("Test farm")
    );

    let sign_in = |fields: &str| server.send("POST", "/sign-in", &[FORM], fields);
    let wrong = sign_in("token=guess");
    assert_eq!((wrong.status, wrong.header("set-cookie")), (401, ""));
    assert!(!wrong.text().contains("guess"));
    assert!(
        sign_in(&format!("token={TOKEN}&next=//other.example"))
            .header("location")
            .starts_with("./")
    );

    let right = sign_in(&format!("token={TOKEN}&next=nodes%3Ffind%3Da"));
    assert_eq!((right.status, right.header("location")), (303, "./nodes?find=a"));
    let (cookie, attributes) = right.header("set-cookie").split_once(';').unwrap();
    assert!(attributes.contains("HttpOnly; SameSite=Lax") && !cookie.contains(TOKEN));
    let open = |cookie: &str| {
        server.send("GET", "/nodes", &[&from_mail[..], &[("cookie", cookie)]].concat(), "")
    };
    assert!(!open(&format!("other=1; {cookie}")).says("Test farm").text().contains(TOKEN));
    assert_eq!(open(&format!("{cookie}0")).status, 401);
}
