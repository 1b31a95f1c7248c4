//! The tables that users query.
