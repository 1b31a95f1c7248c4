//! Delta Lake tables and the journal.
