//! Commands that a page suggests. Each names the farm, so that it works from any folder.

use std::path::{Path, absolute};

use maud::{Markup, html};

/// Text that a shell reads as one word.
pub fn shell_word(text: &str) -> String {
    let is_plain = text.chars().all(|letter| letter.is_alphanumeric() || "/._-=".contains(letter));
    if is_plain { text.into() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

pub fn command(root: &Path, arguments: &[&str]) -> Markup {
    let root = absolute(root).unwrap_or_else(|_| root.into());
    let root = root.to_string_lossy();
    let words = ["soilflow", "--farm", &root].into_iter().chain(arguments.iter().copied());
    html! { code.command { (Vec::from_iter(words.map(shell_word)).join(" ")) } }
}
