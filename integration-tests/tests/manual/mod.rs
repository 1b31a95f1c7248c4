//! The manual: its commands work, its links lead somewhere, and its generated pages are current.

mod commands;
mod generated;
mod links;

use std::fs;
use std::path::{Path, PathBuf};

/// A path from the top of the checkout.
fn in_checkout(path: impl AsRef<Path>) -> PathBuf {
    Path::new(&std::env::var("CARGO_MANIFEST_DIR").unwrap()).parent().unwrap().join(path)
}

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(in_checkout(&path))
        .unwrap_or_else(|error| panic!("{}: {error}", path.as_ref().display()))
}

/// The files in and below a folder of the checkout, by their paths from its top.
fn files_in(folder: impl AsRef<Path>) -> Vec<PathBuf> {
    let below = |entry: std::io::Result<fs::DirEntry>| {
        let path = folder.as_ref().join(entry.unwrap().file_name());
        if in_checkout(&path).is_dir() { files_in(&path) } else { vec![path] }
    };
    fs::read_dir(in_checkout(&folder)).unwrap().flat_map(below).collect()
}

fn pages_in(folder: &str) -> impl Iterator<Item = PathBuf> {
    files_in(folder).into_iter().filter(|path| path.extension() == Some("md".as_ref()))
}

/// A fenced block of a page.
struct Block {
    /// What follows the opening fence, such as `sh`.
    kind: String,
    text: String,
}

/// A page's prose, and its fenced blocks.
fn parse(page: impl AsRef<Path>) -> (String, Vec<Block>) {
    let (mut prose, mut blocks) = (String::new(), Vec::new());
    for (index, part) in read(page).split("```").enumerate() {
        match part.split_once('\n').filter(|_| index % 2 == 1) {
            Some((kind, text)) => blocks.push(Block { kind: kind.into(), text: text.into() }),
            None => prose.push_str(part),
        }
    }
    (prose, blocks)
}
