//! Each page's statuses and numbers, against SQL.

use serde_json::Value;

use super::page::Page;
use super::{Dashboard, LEAD_RULE, deliver, farm, install, installed, statuses};
use crate::support::{DRY_RULE, assert_has, number};

const NOW: i64 = 48;

fn text<'a>(row: &'a Value, column: &str) -> &'a str {
    row[column].as_str().unwrap()
}

/// As a page shows a moisture of 10% or more that has no interval.
fn percent(row: &Value) -> String {
    format!("{:.1}%", number(&row["value"]) * 100.0)
}

#[test]
fn every_page_the_report_and_the_command_agree_with_sql() {
    let rule = |name: &str, field: &str, rest: &str| {
        format!("{}fields = {field}\n{rest}\n", DRY_RULE.replace("dry", name))
    };
    let settings = [
        LEAD_RULE.into(),
        rule("dry", "['f00', 'f01', 'f02', 'f05', 'f07']", ""),
        rule("slow", "'f03'", "for = '6h'"),
        rule("mild", "'f04'", "severity = 'info'"),
    ];
    let farm = farm(&settings.concat(), 8, &[]);
    let nodes = ["n0", "n1", "n2", "n3", "n4", "n5", "n6", "n7"];
    let mut listed = Vec::from_iter((0..8).map(|at| installed(nodes[at], at, None, None)));
    listed.extend([installed("second", 1, None, None), installed("gone", 7, None, Some(NOW))]);
    install(&farm, &listed);
    let read =
        [("n0", 0.301), ("n1", 0.142), ("n3", 0.173), ("n4", 0.164), ("n6", 0.256), ("n7", 0.287)];
    deliver(&farm, "now", read.map(|(node, moisture)| (node, NOW, 20, moisture)));
    let others = [
        ("second", NOW, 20, 0.33),
        ("n1", NOW, 50, 0.22),
        ("n2", 0, 20, 0.3),
        ("gone", 47, 20, 0.11),
    ];
    deliver(&farm, "others", others);
    farm.write("inbox/samples/a.csv", "sample_id,field_id,Pb (mg/kg)\na,f00,234\nb,f07,12.3\n");
    let dashboard = Dashboard::at(&farm, NOW);
    let expected = "Critical,Warning,Stale,Watch,Notice,No readings,No limit set,Within limits";
    assert_eq!(statuses(&farm).join(","), expected);

    fields_agree(&dashboard, &farm.ok(&["status"]));
    nodes_agree(&dashboard);
    alerts_agree(&dashboard);
}

fn fields_agree(dashboard: &Dashboard, command: &str) {
    let (overview, report) = (dashboard.get(""), dashboard.get("download?file=report"));
    let urgent = dashboard.sql("SELECT * FROM field_status WHERE needs_attention").len();
    overview.says(&format!("{urgent} of 8 fields need attention"));
    let mut order = Vec::new();
    for field in dashboard.sql("SELECT * FROM field_status ORDER BY urgency DESC") {
        let (id, status) = (text(&field, "field_id"), text(&field, "status"));
        let heading = format!("{id} {status}");
        order.push(overview.says(&heading).words().find(&heading));
        report.element("tr", id).says(status);
        assert_has(command, &format!("Field {id}: {status}"));

        let page = dashboard.get(&format!("field?id={id}"));
        page.element("header", id).says(&heading);
        let own = format!("SELECT * FROM latest WHERE field_id = '{id}' AND node_id IS");
        for row in dashboard.sql(&format!("{own} NULL")) {
            match text(&row, "property") {
                "moisture" => {
                    page.says(&format!("{} Mean of its nodes {}", percent(&row), at(&row)))
                }
                _ => [&page, &report]
                    .map(|it| it.says(&format!("{} mg/kg", number(&row["value"]))))[0],
            };
        }
        if let [driest] = &dashboard.sql(&format!("{own} NOT NULL ORDER BY value LIMIT 1"))[..] {
            let card = card(&overview, &heading);
            card.says(&percent(driest)).says(&format!(
                "{} {}",
                text(driest, "node_id"),
                at(driest)
            ));
        }
    }
    assert!(order.is_sorted() && order.len() == 8, "{order:?}");
}

fn at(row: &Value) -> String {
    format!("at {} cm", number(&row["depth_cm"]))
}

fn card(overview: &Page, heading: &str) -> Page {
    let mut cards = overview.html.split("id=\"place-").map(|html| Page { html: html.into() });
    cards.find(|card| card.words().contains(heading)).unwrap()
}

fn nodes_agree(dashboard: &Dashboard) {
    let (list, nodes) = (dashboard.get("nodes"), dashboard.sql("SELECT * FROM node_status"));
    assert_eq!(nodes.len(), 10);
    list.says(&format!("{} nodes", nodes.iter().filter(|it| it["status"] != "Removed").count()));
    let values = dashboard.sql("SELECT * FROM latest WHERE node_id IS NOT NULL");
    for node in nodes {
        let id = text(&node, "node_id");
        let heading = format!("{id} {}", text(&node, "status"));
        let (line, page) = (list.element("tr", &heading), dashboard.get(&format!("node?id={id}")));
        page.element("header", id).says(&heading);
        for row in values.iter().filter(|row| row["node_id"] == id) {
            line.says(&format!("{} {}", percent(row), at(row)));
            page.says(&format!("Moisture {} {}", at(row), percent(row)));
        }
    }
}

fn alerts_agree(dashboard: &Dashboard) {
    let (page, open) = (dashboard.get("alerts"), "SELECT * FROM alerts WHERE resolved_at IS NULL");
    let reasons =
        format!("SELECT a.*, status FROM ({open}) a JOIN status_reasons USING (alert_id)");
    let alerts = dashboard.sql(&reasons);
    assert_eq!([alerts.len(), dashboard.sql(open).len()], [3, 3]);
    page.says("3 open alerts");
    for alert in alerts {
        let line = page.element("li", &format!("rule “{}”", text(&alert, "rule")));
        line.says(text(&alert, "status")).says(text(&alert, "field_id"));
        match alert["node_id"].is_null() {
            true => line.says(&format!("{} mg/kg", number(&alert["value"]))),
            false => line.says(&percent(&alert)),
        };
    }
    dashboard.get("").says("3 open alerts");
}
