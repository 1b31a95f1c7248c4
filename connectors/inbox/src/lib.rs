//! The watched inbox folder.
