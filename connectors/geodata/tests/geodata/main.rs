//! The connector through its public interface, on files and loopback servers that the tests make.
#![allow(clippy::unwrap_used)]

mod areas;
mod boundaries;
mod bundling;
mod items;
mod maps;
mod poller;
mod products;
mod rasters;
mod real_scenes;
mod remote;
mod server;
mod support;
