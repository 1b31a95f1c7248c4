//! The engine and its front ends, on tables written by the real sink.

#![allow(clippy::unwrap_used)]

mod engine;
mod limits;
mod mistakes;
mod postgres;
mod shell;
mod support;
