//! Kafka topics, in and out.
