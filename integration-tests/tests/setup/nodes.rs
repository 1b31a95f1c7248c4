//! `nodes.csv`, as people keep it.

use super::Site;
use crate::support::Farm;

const BY_HAND: &str = "\u{feff}Our probes\r\nNode;Latitude;Longitude;Depth (in);Notes\r\n\
    # by the gate\r\na;39,101;-96,607;4;\"old; \"\"blue\"\"\"\r\nb;39,102;-96,608;;\r\n";

#[test]
fn nodes_are_added_moved_and_ended_in_the_file_s_own_style() {
    let farm = Farm::new("time_zone = 'America/Chicago'");
    farm.write("nodes.csv", BY_HAND);
    let site = Site::start(farm);
    site.save(
        "add-node",
        &[("node_id", "=1+1"), ("position", "39.103 N, 96.609 W"), ("depth_cm", "25.4")],
    );
    assert_eq!(site.file("nodes.csv"), format!("{BY_HAND}\" =1+1\";39,103;-96,609;10;\r\n"));
    site.refuses(
        "add-node",
        &[("node_id", "a"), ("position", "39.1, -96.6")],
        400,
        "listed already",
    );
    site.refuses(
        "add-node",
        &[("node_id", "#c"), ("position", "39.1, -96.6")],
        400,
        "nothing was saved",
    );
    site.refuses(
        "add-node",
        &[("node_id", "c"), ("position", "-96.6, 39.1")],
        400,
        "latitude comes first",
    );

    site.refuses("add-node", &[("node_id", "c"), ("position", "39,5")], 400, "not a latitude and");

    let change = |node: &str, what: &str, time: &str| {
        let seen = site.version(&format!("nodes&node={node}"));
        let own = [("subject", node), ("version", &seen), ("change", what), ("time", time)];
        site.post(
            "save",
            &[&own[..], &[("do", "change-node"), ("position", "39.2, -96.7")]].concat(),
        )
    };
    let before = site.version("nodes&node=a");
    assert_eq!(change("a", "move", "2026-05-01T06:00").0, 200);
    assert_eq!(change("a", "end", "2026-04-01T06:00").0, 400);
    assert_eq!(change("a", "end", "2026-06-01T06:00").0, 200);
    assert_eq!(change("b", "unlist", "").0, 200);
    site.refuses(
        "change-node",
        &[("subject", "a"), ("version", &before), ("change", "unlist")],
        409,
        "meanwhile",
    );
    assert_eq!(
        site.file("nodes.csv"),
        "\u{feff}Our probes\r\nNode;Latitude;Longitude;Depth (in);Notes;since;until\r\n# by the gate\r\n\
         a;39,101;-96,607;4;\"old; \"\"blue\"\"\";;\r\n\
         a;39,2;-96,7;;;2026-05-01T06:00:00-05:00;2026-06-01T06:00:00-05:00\r\n\
         \" =1+1\";39,103;-96,609;10;;;\r\n"
    );
    site.wait_for(
        "SELECT lat, until FROM nodes WHERE node_id = 'a' ORDER BY lat",
        "39.101,2026-05-01T11:00:00Z\n39.2,2026-06-01T11:00:00Z",
    );

    site.farm.write("nodes.csv", "");
    site.refuses("add-node", &[("node_id", "c"), ("position", "39.1, -96.6")], 400, "Put it back");
}
