//! Links between pages, and the pages that code names.

use std::fs;
use std::path::Path;

use super::{files_in, in_checkout, pages_in, parse};

/// What lies between each `start` and the first character after it that `is_end`.
fn spans<'a>(text: &'a str, start: &str, is_end: fn(char) -> bool) -> Vec<&'a str> {
    text.split(start).skip(1).filter_map(|rest| rest.split(is_end).next()).collect()
}

/// A heading's anchor, as GitHub makes it.
fn anchor(heading: &str) -> String {
    let is_kept = |letter: &char| letter.is_alphanumeric() || "-_ ".contains(*letter);
    heading.trim().to_lowercase().chars().filter(is_kept).collect::<String>().replace(' ', "-")
}

fn leads_somewhere(from: &Path, link: &str) -> bool {
    let (file, wanted) = link.split_once('#').unwrap_or((link, ""));
    let target = if file.is_empty() { from.into() } else { from.with_file_name(file) };
    let has_heading = || {
        let (prose, _) = parse(&target);
        let mut headings = prose.lines().filter(|line| line.starts_with('#'));
        headings.any(|line| anchor(line.trim_start_matches('#')) == wanted)
    };
    in_checkout(&target).exists() && (wanted.is_empty() || has_heading())
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let mut broken = Vec::new();
    for page in pages_in("docs").chain(["README.md".into(), "CHANGELOG.md".into()]) {
        let (prose, _) = parse(&page);
        let links =
            [spans(&prose, "](", |end| end == ')'), spans(&prose, "src=\"", |end| end == '"')];
        for link in links.concat().into_iter().filter(|link| !link.contains("://")) {
            if !leads_somewhere(&page, link) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "these links lead nowhere:\n{}", broken.join("\n"));
}

#[test]
fn the_readme_links_to_every_page() {
    let (readme, _) = parse("README.md");
    for page in pages_in("docs") {
        assert!(readme.contains(&format!("]({})", page.display())), "{}", page.display());
    }
}

#[test]
fn every_page_that_code_names_exists() {
    let folders = "connectors deploy integration-tests jobs operators pipeline schemas scripts";
    let (mut named, mut broken) = (0, Vec::new());
    for file in folders.split(' ').flat_map(files_in) {
        let Ok(text) = fs::read_to_string(in_checkout(&file)) else { continue };
        let paths = spans(&text, "docs/", |end| !end.is_alphanumeric() && !"/.#-_".contains(end));
        for path in paths.into_iter().filter(|path| path.contains(".md")) {
            named += 1;
            let link = format!("docs/{}", path.trim_end_matches('.'));
            if !leads_somewhere("README.md".as_ref(), &link) {
                broken.push(format!("{}: {link}", file.display()));
            }
        }
    }
    assert!(named > 0 && broken.is_empty(), "these pages do not exist:\n{}", broken.join("\n"));
}
