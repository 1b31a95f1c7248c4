//! The dataflow: functions from collections to collections.
