use rust_xlsxwriter::{ExcelDateTime, Format, Workbook};
use soilflow_formats::{Context, is_line_based, node_rows};
use soilflow_records::{Kind, Measurement, real};

use crate::{assert_says, context, layers, probes, with};

const PLAIN: &str =
    "node_id,time,moisture\na,2026-05-14T06:00:00Z,0.257\nb,2026-05-14T07:00:00Z,0.3\n";

fn moistures(text: &str) -> Vec<f64> {
    layers(&probes(text, "").unwrap()).iter().map(|layer| layer.1).collect()
}

/// A file of one node with these moisture cells.
fn series(header: &str, cells: &[&str]) -> String {
    let rows =
        cells.iter().enumerate().map(|(hour, cell)| format!("a,2026-05-14 {hour}:00,{cell}\n"));
    format!("node_id,time,{header}\n{}", rows.collect::<String>())
}

#[test]
fn dialects_read_the_same() {
    let (a, b) = ("2026-05-14T06:00:00Z", "2026-05-14T07:00:00Z");
    let object = |node, time, moisture| {
        format!(r#"{{"node_id":"{node}","time":"{time}","moisture":{moisture}}}"#)
    };
    let (first, second) = (object("a", a, "0.257"), object("b", b, "\"0.3\""));
    let mut files: Vec<Vec<u8>> = [
        PLAIN.replace(',', ";").replace('.', ","),
        PLAIN.replace(',', "\t"),
        PLAIN.replace(',', " | "),
        PLAIN.replace(',', "   "),
        PLAIN.replace('\n', "\r"),
        PLAIN.replace('\n', ",\r\n"),
        format!("\u{feff}sep=;\n{}", PLAIN.replace(',', ";")),
        format!("Soil moisture, by node\nDate:,{a}\n\n{}", PLAIN.replace("\nb", "\n,,\n# serviced, \"again\n,-,-\nb")),
        format!("Node ID,TimeStamp,VWC (%)\na,{a},25.7\nNode ID,TimeStamp,VWC (%)\nb,{b},30\n"),
        format!("node_id,time,moisture\na,{a},0.257\nmoisture,node_id,time\n0.3,b,{b}\n"),
        format!("node,time,vwc\n,UTC,%\na,{a},25.7\nb,{b},30\n"),
        format!("node,time,vwc\na,{a},25.7%\nb,{b},30 %\n"),
        format!("node,time,vwc,unit\na,{a},25.7,percent\nb,{b},0.3,m³/m³\n"),
        format!("node,notes,time,vwc\na,\"wet,\n\"\"very\"\"\",{a},\"0,257\"\nb,6\" deep,{b},0.3\n"),
        format!("\"TOA5\",\"n\",\"CR1000\"\n\"TIMESTAMP\",\"node\",\"VWC_Avg\"\n\"TS\",\"\",\"%\"\n\"\",\"\",\"Avg\"\n\"{a}\",\"a\",25.7\n\"{b}\",\"b\",30\n"),
        format!("{first}\n\n{second}\n"),
        format!("[{first},\n{second}]"),
        format!("{{\n\"readings\": [{first}, {second}]\n}}"),
    ]
    .map(String::into_bytes)
    .into();
    files.push(format!("\u{feff}{PLAIN}").encode_utf16().flat_map(u16::to_le_bytes).collect());
    let records = |file: &[u8]| {
        let shown = String::from_utf8_lossy(file);
        let rows = probes(file, "").unwrap_or_else(|error| panic!("{shown}\n{error}"));
        assert_eq!(rows.rejects, [], "{shown}");
        rows.records.into_iter().map(|(_, record)| record).collect::<Vec<_>>()
    };
    assert_eq!(moistures(PLAIN), [0.257, 0.3]);
    for file in files {
        assert_eq!(records(&file), records(PLAIN.as_bytes()), "{}", String::from_utf8_lossy(&file));
    }
}

#[test]
fn a_workbook_gives_its_dates_and_asks_about_percent_cells() {
    let book = |sheets: usize, value: f64| {
        let mut book = Workbook::new();
        book.add_worksheet().write(0, 0, "Read me").unwrap();
        for _ in 0..sheets {
            let sheet = book.add_worksheet();
            sheet.write_row(2, 1, ["node", "Date", "Time", "VWC (%)"]).unwrap();
            sheet.write(3, 1, 7).unwrap().write(3, 4, value).unwrap();
            for (column, text, format) in [(2, "2026-05-01", "d/m/yy"), (3, "13:30:00", "hh:mm")] {
                let time = ExcelDateTime::parse_from_str(text).unwrap();
                sheet
                    .write_with_format(3, column, &time, &Format::new().set_num_format(format))
                    .unwrap();
            }
        }
        book.save_to_buffer().unwrap()
    };
    let rows = probes(book(1, 25.125), "").unwrap();
    let (number, record) = &rows.records[0];
    assert_eq!(
        (*number, &*record.node_id, record.time.to_string().as_str()),
        (4, "7", "2026-05-01T13:30:00Z")
    );
    assert_eq!(layers(&rows), [(None, 0.25125, None)]);
    assert_says(&probes(book(1, 0.25), "").unwrap_err(), &["25% as 0.25"]);
    assert_says(&probes(book(2, 25.0), "").unwrap_err(), &["sheet = \"Sheet2\""]);
    assert_eq!(probes(book(2, 25.0), "sheet = 'sheet3'").unwrap().records.len(), 1);
    assert_says(&probes(&book(1, 25.0)[..900], "").unwrap_err(), &["not a readable xlsx"]);
    assert!(!is_line_based(&book(1, 25.0)));
}

#[test]
fn a_bad_row_costs_only_itself() {
    let file = series(
        "vwc,temp",
        &["0.1,5", "0,25,", "0.2", "\"0.3,5", "wet,5", "0.4,5", "\"0.5,5", "NA,5", "0.6,5"],
    );
    let rows = probes(file, "").unwrap();
    assert_eq!(rows.records.iter().map(|record| record.0).collect::<Vec<_>>(), [2, 7, 9, 10]);
    let causes = [
        (3, "5 cells"),
        (4, "3 cells"),
        (5, "quote"),
        (6, "not a number"),
        (8, "quote"),
        (9, "missing"),
    ];
    assert_eq!(rows.rejects.len(), causes.len());
    for (reject, (line, cause)) in rows.rejects.iter().zip(causes) {
        assert_eq!(reject.position, format!("line {line}"));
        assert_says(&reject.reason, &[cause]);
    }
    let good = r#"{"node":"a","time":1778738400,"vwc":0.2}"#;
    let rows = probes(format!("{{\"node\":\n{{\"status\":\"up\"}}\n{good}\n"), "").unwrap();
    assert_eq!((rows.records.len(), rows.rejects.len()), (1, 2));
    assert_says(&rows.rejects[0].reason, &["broken JSON"]);
}

#[test]
fn percent_with_no_unit_is_never_read_as_a_fraction() {
    let file = series("moisture", &["0.4", "0.9", "12.5"]);
    let limited = node_rows(Kind::Probes, file.as_bytes(), None, 1, &context(None));
    assert_says(&limited.unwrap_err(), &["line 4", "12.5", "units = { moisture = \"%\" }"]);
    let rows = probes(&file, "units = { moisture = '%' }").unwrap();
    assert_eq!(layers(&rows), [0.004, 0.009, 0.125].map(|moisture| (None, moisture, None)));
    let faulty = series("moisture", &["0.3", "0.31", "35", "0", "0.7", "-0.01"]);
    assert_eq!(moistures(&faulty), [0.3, 0.31, 0.0, 0.7, -0.01]);
    assert_says(&probes(faulty, "").unwrap().rejects[0].reason, &["35 is impossible"]);
}

#[test]
fn unknown_units_are_rejected() {
    assert_says(
        &probes(series("moisture (g/g)", &["0.2"]), "").unwrap_err(),
        &["unknown unit \"g/g\""],
    );
    assert_says(
        &probes(PLAIN, "units = { moisture = 'bar' }").unwrap_err(),
        &["unknown unit \"bar\""],
    );
    assert_says(&probes(PLAIN.replacen('\n', "\n,,cubits\n", 1), "").unwrap_err(), &["cubits"]);
    assert_says(
        &probes(series("vwc", &["0.2 cb"]), "").unwrap().rejects[0].reason,
        &["unknown unit"],
    );
    assert_says(
        &probes(series("vwc,depth", &["0.2,0.05"]), "").unwrap().rejects[0].reason,
        &["metres"],
    );
    let mapped = probes(series("vwc,T1_F", &["0.2,50"]), "columns = { soil_temperature = 'T1_F' }");
    assert_says(&mapped.unwrap_err(), &["Fahrenheit"]);
}

#[test]
fn headers_name_depths_and_units() {
    let header = "vwc_5cm,VWC 4 in (%),Soil temp 4in (°F),soiltemp_5cm,temp";
    let rows =
        probes(series(header, &["0.2,30,50,-9999,20", "NAN,-99,50,1,20", "0.1,,50,327.6,20"]), "")
            .unwrap();
    assert_eq!(
        layers(&rows),
        [(Some(5.0), 0.2, None), (Some(10.16), 0.3, Some(10.0)), (Some(5.0), 0.1, Some(327.6))]
    );
    assert_eq!(rows.rejects, []);
}

#[test]
fn a_message_takes_its_node_from_the_key() {
    let topic = Context { name: "soil.probes", from_topic: true, key: Some("k"), ..context(None) };
    let read = |text: &str| node_rows(Kind::Probes, text.as_bytes(), None, 9, &topic);
    let rows = read(r#"{"time":1778738400000,"vwc":0.2,"revision":3}"#).unwrap();
    assert_eq!((&*rows.records[0].1.node_id, rows.records[0].1.revision), ("k", Some(3)));
    assert_says(
        &read(r#"{"vwc":0.2}"#).unwrap_err(),
        &["topic = \"soil.probes\"", "kind = \"probes\""],
    );
    for nothing in ["", "[]", "hello", "time,vwc\n"] {
        assert!(read(nothing).is_err(), "{nothing:?} would vanish");
    }
}

#[test]
fn text_that_is_not_utf8_needs_its_encoding() {
    let file = b"node,time,vwc,temp (\xb0C)\ns\xfcd,2026-05-14,0.2,5\n";
    assert_says(&probes(file, "").unwrap().rejects[0].reason, &["encoding ="]);
    assert_eq!(&*probes(file, "encoding = 'windows-1252'").unwrap().records[0].1.node_id, "süd");
}

#[test]
fn a_vnir_row_keeps_what_it_has() {
    let header = "vnir_460,vnir_620,vnir_1200,vnir_1300,vnir_1450,vnir_1550,vnir_1650,dielectric_permittivity";
    let file = series(
        header,
        &["1.884,2,3,4,5,6,7,", "1,,3,4,5,6,7,16.5", "1,,3,4,5,6,7,", "1884,2,3,4,5,6,7,9"],
    );
    let rows =
        with("", |context| node_rows(Kind::Vnir, file.as_bytes(), None, 9, context)).unwrap();
    let parts = rows.records.iter().map(|(_, record)| match &record.measurement {
        Measurement::Vnir(vnir) => (vnir.volts.map(|volts| volts[0]), vnir.permittivity),
        other => panic!("{other:?}"),
    });
    assert_eq!(parts.collect::<Vec<_>>(), [(Some(real(1.884)), None), (None, Some(real(16.5)))]);
    assert_says(&rows.rejects[0].reason, &["vnir_620"]);
    assert_says(&rows.rejects[1].reason, &["mV"]);
}

#[test]
fn only_csv_and_json_lines_are_line_based() {
    for text in ["", PLAIN, "[Logger 7]\nnode,time\n", "{\"a\":1}\n{\"a\":2}\n", "{\"a\":1"] {
        assert!(is_line_based(text.as_bytes()), "{text}");
    }
    for bytes in [
        &b"[{\"a\":1}]"[..],
        b"\xef\xbb\xbf[\n",
        b"{\n \"a\": 1\n}",
        b"{\"a\": 1,\n \"b\": 2}",
        b"\xff\xfen\0",
    ] {
        assert!(!is_line_based(bytes), "{bytes:?}");
    }
}
