//! The server as its clients see it, over loopback, on rows that the real sink wrote.

#![allow(clippy::unwrap_used)]

mod charts;
mod endpoints;
mod exports;
mod maps;
mod pages;
mod roles;
mod rows;
mod safety;
mod server;
mod water;
