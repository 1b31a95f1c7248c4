//! The `soilflow` binary, end to end.
//!
//! Tests on real data need `SOILFLOW_TEST_DATA`. Kafka tests use the broker at
//! `SOILFLOW_TEST_BROKERS`, or else librdkafka's mock.

#![allow(clippy::unwrap_used)]

mod browsing;
mod commands;
mod determinism;
mod field_alerts;
mod inbox;
mod inspect;
mod kafka;
mod labs;
mod loggers;
mod manual;
mod maps;
mod mqtt;
mod ndvi;
mod node_properties;
mod node_rules;
mod nodes;
mod notices;
mod outside;
mod photos;
mod places;
mod problems;
mod real_data;
mod repair;
mod report;
mod revisions;
mod roles;
mod sampling;
mod scenes;
mod serving;
mod setup;
mod soil_figures;
mod status;
mod support;
mod uplinks;
mod water;
mod zones;
