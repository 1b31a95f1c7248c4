//! Rules, destinations and the like, in `farm.toml`.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use super::Site;
use crate::support::{Farm, assert_has, http};

const BY_HAND: &str = "# Our farm\r\n\r\n# Too dry for onions\r\n[[alerts]]\r\nname = 'dry'\r\nproperty = 'moisture'\r\n\
    # was 0.15\r\nbelow = 0.18   # ask Ana\r\nfor = '1h'\r\n\r\n# --- Water\r\n[water]\r\nefficiency = 0.8\r\n";

fn dry<'a>(name: &'a str, limit: &'a str, more: &[(&'a str, &'a str)]) -> Vec<(&'a str, &'a str)> {
    let own = [("watch", "level"), ("property", "moisture"), ("side", "below")];
    [&own[..], &[("name", name), ("limit", limit)], more].concat()
}

#[test]
fn rules_change_only_their_own_lines_and_never_an_edit_made_meanwhile() {
    let site = Site::start(Farm::new(BY_HAND));
    let seen = site.version("rules&rule=dry");
    let own = [("subject", "dry"), ("version", &seen), ("span", "1h")];
    site.refuses("save-rule", &dry("dry", "0.18", &own), 400, "in percent");
    site.refuses("save-rule", &dry("dry", "20", &[]), 400, "Another rule");

    // An edit elsewhere in the file is kept, and is no reason to refuse.
    let edited = BY_HAND.replace("0.8", "0.7");
    site.farm.write("farm.toml", &edited);
    site.save("save-rule", &dry("dry", "18,1", &own));
    assert_eq!(site.file("farm.toml"), edited.replace("0.18 ", "0.181 "));
    site.refuses("save-rule", &dry("dry", "25", &own), 409, "meanwhile");
    site.refuses("remove-rule", &own, 409, "meanwhile");

    site.save("remove-rule", &[("subject", "dry"), ("version", &site.version("rules&rule=dry"))]);
    let rest = "# Our farm\r\n\r\n# Too dry for onions\r\n# was 0.15\r\n\r\n# --- Water\r\n[water]\r\nefficiency = 0.7\r\n";
    assert_eq!(site.file("farm.toml"), rest);

    let name = "a\" ' <b>\u{10ff22}\u{10ff0a}[server]";
    site.save("save-rule", &dry(name, "20", &[]));
    assert_has(&site.get("setup?step=rules"), "a&quot; ' &lt;b&gt;\u{10ff22}\u{10ff0a}[server]");

    for lost in ["", "[oops"] {
        site.farm.write("farm.toml", lost);
        site.refuses("save-rule", &dry("new", "20", &[]), 400, "first");
        assert_eq!(site.file("farm.toml"), lost);
    }
}

#[test]
fn secrets_go_in_as_text_and_never_come_out() {
    let site = Site::start(Farm::new(
        "notify = { to = [{ name = 'old', slack = 'http://127.0.0.1/s3cret' }] }\n",
    ));
    let path = site.farm.root().join("farm.toml");
    fs::set_permissions(&path, Permissions::from_mode(0o664)).unwrap();
    let hook = [("name", "hook"), ("channel", "webhook"), ("token", "{ env = \"HOME\" }")];
    site.refuses(
        "add-destination",
        &[&hook[..], &[("url", "{ env = \"HOME\" }")]].concat(),
        400,
        "https://",
    );
    site.save("add-destination", &[&hook[..], &[("url", "http://127.0.0.1/s3cret")]].concat());
    let mail = [
        ("name", "mail"),
        ("channel", "email"),
        ("to", "a@example.org"),
        ("from", "b@example.org"),
    ];
    let server =
        [("host", "localhost"), ("port", "587"), ("user", "b@x"), ("password", "s3cret /%")];
    site.save("add-destination", &[mail, server].concat());
    assert_has(&site.file("farm.toml"), "token = '{ env = \"HOME\" }'");
    assert_has(&site.file("farm.toml"), "smtp://b%40x:s3cret%20%2F%25@localhost:587");
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o660);

    let page = site.get("setup?step=destinations");
    assert!(page.contains("3 destinations") && !page.contains("s3cret"), "{page}");
    site.save(
        "remove-destination",
        &[("subject", "old"), ("version", &site.version("destinations"))],
    );
    assert!(!site.file("farm.toml").contains("'old'"));

    site.farm.write("farm.toml", "[server]\ntoken = s3cret");
    assert!(!http(&format!("{}setup", site.url), &[], None).1.contains("s3cret"));
}

#[test]
fn a_fault_in_the_second_rule_names_that_rule_s_line() {
    let rule = |name, limit| {
        format!("[[alerts]]\nname = '{name}'\nproperty = 'moisture'\nbelow = {limit}\n\n")
    };
    let farm = Farm::new(&(rule("first", "0.2") + &rule("second", "18")));
    assert_has(&farm.fails(&["run", "--once"]), "line 6: alert \"second\": 18 is not");
}
