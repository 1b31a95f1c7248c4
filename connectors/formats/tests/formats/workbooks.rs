//! Damaged workbooks.

use std::io::{Cursor, Read, Write};

use rust_xlsxwriter::Workbook;
use zip::write::SimpleFileOptions;

use crate::{assert_says, probes};

/// A workbook of 100 readings, with one of its parts edited.
fn edited(part: &str, edit: impl Fn(String) -> String) -> Vec<u8> {
    let mut book = Workbook::new();
    let sheet = book.add_worksheet();
    sheet.write_row(0, 0, ["node", "time", "vwc"]).unwrap();
    for row in 1..=100 {
        sheet.write_row(row, 0, [f64::from(row), 1_778_765_400.0, 0.2]).unwrap();
    }
    let mut sound = zip::ZipArchive::new(Cursor::new(book.save_to_buffer().unwrap())).unwrap();
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for index in 0..sound.len() {
        let (mut file, mut text) = (sound.by_index(index).unwrap(), String::new());
        file.read_to_string(&mut text).unwrap();
        let text = if file.name().ends_with(part) { edit(text) } else { text };
        archive.start_file(file.name(), SimpleFileOptions::default()).unwrap();
        archive.write_all(text.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

fn replaced(part: &str, old: &str, new: &str) -> Vec<u8> {
    edited(part, |text| {
        assert!(text.contains(old), "{old}");
        text.replace(old, new)
    })
}

#[test]
fn the_sizes_that_a_workbook_declares_allocate_nothing() {
    for book in [
        replaced("sheet1.xml", "A1:C101", "A1:XFD1048576"),
        replaced("sharedStrings.xml", "uniqueCount=\"3\"", "uniqueCount=\"999999999999\""),
    ] {
        assert_eq!(probes(book, "").unwrap().records.len(), 100);
    }
}

#[test]
fn damage_is_refused() {
    let padding = " ".repeat(9 << 20);
    for (book, cause) in [
        (replaced("sheet1.xml", "r=\"C101\"", "r=\"XFD1048576\""), "far from the others"),
        (replaced("sheet1.xml", "r=\"C101\"", "r=\"ZZZZZ1\""), "16384 columns"),
        (replaced("sheet1.xml", "r=\"C101\"", "r=\"ZZZZZZZZZZZZ99999999999\""), ""),
        (replaced("sheet1.xml", "<v>2</v>", "<v>77</v>"), "not a readable xlsx"),
        (edited("sheet1.xml", |text| text + &padding), "100 times its size"),
    ] {
        assert_says(&probes(book, "").unwrap_err(), &[cause]);
    }
    for part in ["sheet1.xml", "sharedStrings.xml", "workbook.xml", "styles.xml"] {
        for tenths in 1..10 {
            let book = edited(part, |text| text[..text.len() * tenths / 10].into());
            assert!(probes(book, "").is_err(), "{part} cut at {tenths} tenths");
        }
    }
}
