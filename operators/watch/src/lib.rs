//! Quality checks and alert episodes.
