//! Files that are uploaded, and irrigations that are logged.

use super::{CORNERS, Site, value_in};
use crate::support::{Farm, assert_has};

impl Site {
    /// Uploads a file of readings, has it inspected, and takes it in. Gives the review and the answer.
    fn take_in(
        &self,
        name: &str,
        content: &str,
        choices: &[(&str, &str)],
    ) -> (String, (u16, String)) {
        let upload = self.upload(name, content).1;
        let own = [&[("upload", &*upload), ("kind", "probes")], choices].concat();
        let (status, review) = self.post("inspect", &own);
        assert_eq!(status, 200, "{review}");
        let seen = value_in(&review, "version");
        let unseen = [("do", "take-in"), ("version", &seen), ("more", "missing = [7]")];
        assert_has(&self.post("save", &[&own[..], &unseen].concat()).1, "Read it again");
        let answer =
            self.post("save", &[&own[..], &[("do", "take-in"), ("version", &seen)]].concat());
        (review, answer)
    }
}

#[test]
fn two_loggers_files_of_one_name_keep_their_own_bytes_and_nodes() {
    let site = Site::start(Farm::new("# ours\n[[mappings]]\nkind = 'probes'\nmissing = [-1]\n"));
    let (name, readings) =
        ("<i>[1].csv", "SELECT node_id, depth_cm, moisture FROM readings ORDER BY 1, 2");
    let first = "when,A,B\n01/02/2026 06:00,21,31\n";
    let (review, answer) = site.take_in(name, first, &[]);
    assert_has(&review, "&lt;i&gt;[1].csv gives 0 records");
    assert_eq!(answer.0, 400);

    let columns = [
        ("column.0", "when"),
        ("use.0", "time"),
        ("column.1", "A"),
        ("use.1", "moisture"),
        ("depth.1", "10"),
        ("column.2", "B"),
        ("use.2", "moisture"),
        ("depth.2", "30"),
    ];
    let keys =
        [("set.date_order", "dmy"), ("set.units.moisture", "%"), ("set.constants.node_id", "a")];
    assert_eq!(site.take_in(name, first, &[&columns[..], &keys].concat()).1.0, 200);
    site.wait_for(readings, "a,10.0,0.21\na,30.0,0.31");
    assert!(
        site.file("farm.toml")
            .ends_with("\n# ours\n[[mappings]]\nkind = 'probes'\nmissing = [-1]\n")
    );

    site.farm.write("inbox/probes/refused.csv", "node_id,time\nx,2026-05-01\n");
    let (second, other) = (first.replace("21", "22"), ("set.constants.node_id", "b"));
    let (_, answer) = site.take_in(
        "b.csv",
        &second,
        &[&columns[..], &keys[..2], &[other, ("files", "*.csv")]].concat(),
    );
    assert_has(&answer.1, "leaves that file out");
    assert_eq!(site.take_in(name, &second, &[other]).1.0, 200);
    site.wait_for(readings, "a,10.0,0.21\na,30.0,0.31\nb,10.0,0.22\nb,30.0,0.31");
    assert_eq!(site.file(&format!("inbox/probes/{name}")), first);

    // The same file again corrects its mapping.
    assert_has(&site.take_in(name, first, &[("set.constants.node_id", "c")]).1.1, "read again");
    site.wait_for("SELECT DISTINCT node_id FROM readings ORDER BY 1", "b\nc");

    site.wait_for("SELECT source FROM rejects", "inbox/probes/refused.csv");
    let page = site.get("inputs");
    let accepted = page.split_once("id=\"accepted\"").unwrap().1;
    assert!(
        accepted.contains("inbox/probes/&lt;i&gt;[1].csv") && !accepted.contains("refused"),
        "{accepted}"
    );

    for name in ["../farm.toml", "a/b.csv", "..", ".hidden", ""] {
        assert_eq!(site.upload(name, "x").0, 400, "{name}");
    }
    site.refuses(
        "take-in",
        &[("upload", "../../inbox/probes"), ("kind", "probes")],
        400,
        "Choose a file",
    );
}

#[test]
fn an_irrigation_is_logged_in_mm_and_replaced_only_on_purpose() {
    let site =
        Site::start(Farm::new("[[mappings]]\nkind = 'irrigation'\nunits = { applied = 'in' }\n"));
    site.save("draw-field", &[("name", "@north, 1"), ("corners", CORNERS)]);
    let entry = |date, applied| vec![("field", "@north, 1"), ("date", date), ("applied", applied)];
    site.save("log-irrigation", &entry("2026-05-01", "2,5"));
    site.refuses("log-irrigation", &entry("2026-05-01", "10"), 400, "2.5 mm are logged");
    site.refuses("log-irrigation", &entry("2999-05-01", "10"), 400, "future");
    site.refuses("log-irrigation", &entry("2026-05-02", "-10"), 400, "-10");
    site.save("log-irrigation", &[entry("2026-05-01", "12"), vec![("correction", "yes")]].concat());
    assert_eq!(
        site.file("inbox/irrigation/logged.csv"),
        "field_id,time,applied (mm)\n\" @north, 1\",2026-05-01,12\n"
    );
    let stored = |mm| {
        format!(
            "SELECT count(*) FROM observations WHERE section = 'irrigation' AND body LIKE '%field @north, 1%\"mm\":{mm},%'"
        )
    };
    site.wait_for(&stored("12.0"), "1");
    assert_eq!(site.rows(&stored("63.5")), "0", "2.5 was read as inches");
}
