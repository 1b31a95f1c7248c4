//! The watched inbox folder: which files are there, which changed, and which are still being written.

mod folder;
mod writers;

pub use folder::{Folder, Found, Stamp};
pub use writers::open_for_writing;
