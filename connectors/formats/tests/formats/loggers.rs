//! The layouts of vendors' loggers, with made-up values.

use soilflow_formats::{Context, Rows, node_rows};
use soilflow_records::Kind;

use crate::{assert_says, context, layers, probes};

/// Reads a file of some name on a farm that is not on UTC.
fn named(name: &str, file: &str) -> Result<Rows, String> {
    let context = Context { name, time_zone: Some(chrono_tz::Europe::Prague), ..context(None) };
    node_rows(Kind::Probes, file.as_bytes(), None, usize::MAX, &context)
}

fn origin(rows: &Rows) -> String {
    assert_eq!(rows.rejects, []);
    format!("{} {}", rows.records[0].1.node_id, rows.records[0].1.time)
}

#[test]
fn each_depths_temperature_goes_with_its_moisture() {
    for (headers, depths) in [
        ("VWC_5cm_Avg,T_5cm_Avg,VWC_20cm_Avg,T_20cm_Avg", [5.0, 20.0]),
        ("VWC_5cm,TC_5cm,VWC_20cm,Tsoil_20", [5.0, 20.0]),
        ("VWC_5cm,T_2in,VWC_20cm,T_8in", [5.0, 20.0]),
        ("VWC5CM,SOILTMP5CM,VWC20CM,SOILTMP20CM", [5.0, 20.0]),
        ("SM 0.05 m,TS 0.05 m,SM 0.2 m,TS 0.2 m", [5.0, 20.0]),
        ("vwc_0_10cm,temp_0_10cm,vwc_10_30cm,temp_10_30cm", [5.0, 20.0]),
        ("5cm moisture,5cm temp,moisture at 20 cm,temp at 20 cm", [5.0, 20.0]),
        (
            "m³/m³ Water Content_5cm depth,°C Soil Temperature_5cm depth,m3/m3 Water Content (20 cm),degree_C Soil Temperature (20 cm)",
            [5.0, 20.0],
        ),
        (
            "SMS.I-1:-2 (m3/m3)  (silt),STO.I-1:-2 (degC),SMS.I-1:-8 (m3/m3),STO.I-1:-8 (degC)",
            [5.08, 20.32],
        ),
        ("vwc,temp,vwc,temp\n,,5 cm,5 cm,20 cm,20 cm", [5.0, 20.0]),
    ] {
        let rows = probes(format!("node,time,{headers}\na,2026-05-14,0.2,1,0.3,2\n"), "");
        let expected = [(Some(depths[0]), 0.2, Some(1.0)), (Some(depths[1]), 0.3, Some(2.0))];
        assert_eq!(rows.map(|rows| layers(&rows)), Ok(expected.to_vec()), "{headers}");
    }
    let merged = ",,5 cm,,20 cm,\nnode,time,vwc,temp,vwc,temp\na,2026-05-14,0.2,1,0.3,2\n";
    assert_eq!(layers(&probes(merged, "").unwrap())[1], (Some(20.0), 0.3, Some(2.0)));
}

#[test]
fn ports_wait_for_their_depths() {
    let zentra = "z6-1,Port 1,Port 1,Port 2,Port 2\nRecords: 1,TEROS 11,TEROS 11,TEROS 11,TEROS 11\n\
        Timestamp, m³/m³ Water Content, °C Soil Temperature, m³/m³ Water Content, °C Soil Temperature\n\
        5/14/2026 6:00,0.2,1,0.3,2\n";
    let campbell = "TOA5,CR300Series,CR300,77\nTIMESTAMP,VWC(1),T(1),VWC(2),T(2)\n2026-05-14 06:00,0.2,1,0.3,2\n";
    let short_cut = "node,time,VWC,T,VWC_2,T_2\na,2026-05-14 06:00,0.2,1,0.3,2\n";
    let em50 = "node,time,Port1VW,Port1C,Port2VW,Port2C\na,2026-05-14 06:00,0.2,1,0.3,2\n";
    for (file, node, [first, second]) in [
        (zentra, "z6-1", ["'Port 1'", "'Port 2 m³/m³ Water Content'"]),
        (zentra, "z6-1", ["2", "4"]),
        (campbell, "CR300Series-77", ["'VWC(1)'", "'VWC(2)'"]),
        (short_cut, "a", ["'VWC'", "'VWC_2'"]),
        (em50, "a", ["'Port 1'", "'Port2VW'"]),
    ] {
        assert_says(&probes(file, "").unwrap_err(), &["# depths = [{ depth_cm = ?, moisture ="]);
        let toml = format!(
            "depths = [{{ depth_cm = 5, moisture = {first} }}, {{ depth_cm = 20, moisture = {second} }}]"
        );
        let rows = probes(file, &toml).unwrap();
        assert_eq!(layers(&rows), [(Some(5.0), 0.2, Some(1.0)), (Some(20.0), 0.3, Some(2.0))]);
        assert_eq!(origin(&rows), format!("{node} 2026-05-14T06:00:00Z"));
    }
    let plots = "depths = [{ depth_cm = 5, moisture = 'Port 1' }, { depth_cm = 5, moisture = 'Port 2', node_id = 'b' }]";
    assert!(
        probes(zentra, plots).unwrap().records.iter().map(|own| &*own.1.node_id).eq(["z6-1", "b"])
    );
}

#[test]
fn a_campbell_probes_thermometer_is_called_t() {
    let file = "TOA5,a\nTIMESTAMP,AirTC_Avg,VWC_Avg,T_Avg\nTS,Deg C,m^3/m^3,Deg C\n2026-05-14 06:00,9,0.2,1\n";
    assert_eq!(layers(&probes(file, "").unwrap()), [(None, 0.2, Some(1.0))]);
}

#[test]
fn a_hobo_thermometer_may_be_in_the_air() {
    let file = |label: &str| {
        format!(
            "\"Plot Title: west\"\n\"#\",\"Date Time, GMT-07:00\",\"Water Content, m³/m³ (LGR S/N: 1, SEN S/N: 2, LBL: 10 cm)\",\"Temp, °F (LGR S/N: 1, SEN S/N: 3{label})\"\n1,05/14/26 06:00:00 PM,0.2,50\n"
        )
    };
    assert_says(&probes(file(""), "").unwrap_err(), &["may be the soil temperature"]);
    for label in [", LBL: 10 cm", ", LBL: soil"] {
        assert_eq!(layers(&probes(file(label), "").unwrap()), [(Some(10.0), 0.2, Some(10.0))]);
    }
}

#[test]
fn a_hobos_events_and_gaps_are_no_faults() {
    let file = "Plot Title: 1001\n#,Date-Time,Ch:1 - Water Content (m^3/m^3),Coupler Attached,End Of File\n\
        1,05/14/26 06:00,0.2,,\n2,05/14/26 06:10,,Logged,\n3,05/14/26 07:00,-888.88,,\n4,05/14/26 08:00,0.3\n";
    let rows = probes(file, "").unwrap();
    assert_eq!(origin(&rows), "1001 2026-05-14T06:00:00Z");
    assert_eq!(layers(&rows), [(None, 0.2, None), (None, 0.3, None)]);
}

#[test]
fn a_row_of_ports_may_be_in_any_order_and_case() {
    let rows = probes("PORT 1,PORT 1,z6-1\ntemp,vwc,time\n1,0.2,2026-05-14\n", "").unwrap();
    assert_eq!(origin(&rows), "z6-1 2026-05-14T00:00:00Z");
    assert_eq!(layers(&rows), [(None, 0.2, Some(1.0))]);
}

#[test]
fn rows_that_only_an_unread_column_tells_apart_do_not_overwrite() {
    let file = "node,time,Baum,vwc\na,2026-05-14,1,0.3\na,2026-05-14,2,0.1\na,2026-05-15,1,0.2\n";
    let rows = probes(file, "").unwrap();
    assert_eq!(layers(&rows), [(None, 0.3, None), (None, 0.2, None)]);
    assert_says(&rows.rejects[0].reason, &["# columns = { node_id = \"Baum\" }"]);
    assert_eq!(probes(file, "ignore = 'Baum'").unwrap().records.len(), 3);
}

#[test]
fn short_rows_among_full_ones_are_rejected() {
    let file = "node,time,ec,vwc,temp\na,2026-05-14,0.3,0.4\nb,2026-05-14,0.3,0.5\nc,2026-05-14,0.1,0.2,6\n";
    assert_eq!(layers(&probes(file, "").unwrap()), [(None, 0.2, Some(6.0))]);
}

#[test]
fn two_sensors_of_a_node_are_not_pooled() {
    let file =
        "node,time,sensor,vwc\na,2026-05-14,s1,0.1\nb,2026-05-14,s2,0.2\na,2026-05-14,s3,0.3\n";
    let rows = probes(file, "").unwrap();
    assert_eq!(layers(&rows), [(None, 0.1, None), (None, 0.2, None)]);
    assert_says(&rows.rejects[0].reason, &["# columns = { node_id = \"sensor\" }"]);
    assert_eq!(probes(file, "columns = { node_id = 'sensor' }").unwrap().records.len(), 3);
}

#[test]
fn ismn_files_are_in_utc_and_name_their_station_and_depth() {
    let values = "NET NET Hilltop 45.1 3.2 210.0 0.00 0.10 Probe X\r2026/05/01 01:00 0.231 G M \r2026/05/01 02:00 0.230 C03,D02\r";
    let ceop = |hour, value| {
        format!(
            "2026/05/01 {hour} 2026/05/01 {hour} NET NET Hilltop 45.1 3.2 210.0 0.00 0.10 {value} G M\n"
        )
    };
    for file in [values.into(), ceop("01:00", 0.231) + &ceop("02:00", 0.23)] {
        let rows = named("NET_NET_Hilltop_sm_0.000000_0.100000_X.stm", &file).unwrap();
        assert_eq!(layers(&rows), [(Some(5.0), 0.231, None), (Some(5.0), 0.23, None)]);
        assert_eq!(origin(&rows), "Hilltop 2026-05-01T01:00:00Z");
        let temperatures = named("NET_NET_Hilltop_ts_0.000000_0.100000_X.stm", &file).unwrap();
        assert_eq!(crate::properties::shown(&temperatures), "5 - 0.231 - -; 5 - 0.23 - -");
        assert_says(
            &named("NET_NET_Hilltop_ta_0.000000_0.100000_X.stm", &file).unwrap_err(),
            &["\"ta\""],
        );
    }
}

#[test]
fn files_that_are_joined_keep_their_stations() {
    for file in [
        "TOA5,NAME\nTIMESTAMP,VWC\n2026-05-14,0.2\n",
        "Plot Title: NAME\n#,Date Time,Water Content\n1,2026-05-14,0.2\n",
        "NAME,Port 1\nTimestamp,VWC\n2026-05-14,0.2\n",
        "NET NET NAME 45.1 3.2 210.0 0.05 0.05 X\n2026/05/14 01:00 0.2 G M\n",
    ] {
        let rows = probes(file.replace("NAME", "a") + &file.replace("NAME", "b"), "").unwrap();
        assert!(rows.records.iter().map(|own| &*own.1.node_id).eq(["a", "b"]), "{file}");
    }
    let ceop = "2026/05/01 01:00 2026/05/01 01:00 NET NET a 45.1 3.2 210.0 0.05 0.05 0.2 G M\n";
    let rows = probes(format!("{ceop}{}", ceop.replace("0.05", "0.20")), "").unwrap();
    assert_says(&rows.rejects[0].reason, &["at 20 cm"]);
}

#[test]
fn tomst_counts_go_through_a_published_curve() {
    let file = "0;2026.05.14 06:00;8;24;25;26;2000;202;0\n1;2026.05.14 06:15;8;4,0000;5,5;6,25;2000;202;0;\n";
    let rows = named("data_94100001_0.csv", file).unwrap();
    assert_eq!(origin(&rows), "94100001 2026-05-14T06:00:00Z");
    // At 24 °C, −1.34e-8 × 2000² + 2.49622e-4 × 2000 − 0.157888813. At 4 °C the count is 30.916 higher.
    let [warm, cold] = layers(&rows)[..] else { panic!("{rows:?}") };
    assert_eq!((warm, cold.2), ((None, 0.287_755_187, Some(24.0)), Some(4.0)));
    assert!((cold.1 - 0.293_803).abs() < 1e-6, "{cold:?}");
    let in_air = named("data_94100001_0.csv", "1;2026.05.14 06:00;4;23.75;23.5;23.75;83;202;0;\n");
    assert_eq!(layers(&in_air.unwrap()), [(None, 0.0, Some(23.75))]);
    let loam = probes(file, "constants = { node_id = 'a' }\ncalibration = 'Loam'").unwrap();
    assert_eq!(layers(&loam)[0].1, 0.300_921_563);
    assert_says(&probes(file, "calibration = 'clay'").unwrap_err(), &["silt loam"]);
}

#[test]
fn a_file_with_no_header_is_mapped_by_position() {
    for separator in [",", ";", "\t", " "] {
        let file = "a,2026-05-14T06:00,7,0.21\na,2026-05-14T07:00,8,0.22\n".replace(',', separator);
        assert_says(
            &probes(&file, "").unwrap_err(),
            &["no header row", "\ncolumns = { time = 2 }"],
        );
        let rows = probes(&file, "columns = { node_id = 1, time = 2, moisture = 4 }").unwrap();
        assert_eq!(layers(&rows), [(None, 0.21, None), (None, 0.22, None)]);
    }
}

#[test]
fn ids_that_look_alike_are_one() {
    for id in ["Pré haut", "Pre\u{301}\u{a0}haut", "\u{200b}Pré\u{202f}haut"] {
        let json = format!("{{\"node\":\"{id}\",\"time\":\"2026-05-14\",\"vwc\":0.2}}\n");
        for file in
            [format!("node,time,vwc\na,2026-05-14,0.2\n{id},2026-05-14,0.2\n"), json.repeat(2)]
        {
            assert_eq!(&*probes(file, "").unwrap().records[1].1.node_id, "Pré haut");
        }
    }
}

#[test]
fn rows_may_leave_off_their_last_cells() {
    for file in [
        "node,time,vwc,temp\na,2026-05-14,0.2\nb,2026-05-14,0.2\nc,2026-05-14,0.2,\n",
        "node,time,vwc,Note\na,2026-05-14,0.2,x\nb,2026-05-14,0.2\nc,2026-05-14,0.2,y\n",
    ] {
        assert_eq!(layers(&probes(file, "").unwrap()), [(None, 0.2, None); 3]);
    }
}

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA"]
fn real_ismn_stations_load_with_no_mapping() {
    let folder = std::env::var("SOILFLOW_TEST_DATA").unwrap() + "/field/ismn-stations";
    let files: Vec<_> =
        std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert_eq!(files.len(), 4);
    for path in files {
        let (name, text) = (path.to_str().unwrap(), std::fs::read_to_string(&path).unwrap());
        let rows = named(name, &text).unwrap();
        let plain = text.split('\r').skip(1).filter_map(|line| line.split_whitespace().nth(2));
        assert!(layers(&rows).into_iter().eq(plain.map(|own| (
            Some(5.0),
            own.parse().unwrap(),
            None
        ))));
        assert!(rows.rejects.is_empty() && name.contains(&*rows.records[0].1.node_id));
    }
}
