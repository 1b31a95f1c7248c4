//! The water model against published answers, real stations and plots, and cases that broke other tools.

#![allow(clippy::unwrap_used)]

mod cases;
mod data;
mod oracles;
mod plots;
mod stations;
