//! The `[storage]` section.

use serde::{Deserialize, Serialize};

/// A place in an S3-compatible store, for the tables and blobs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Bucket {
    /// `s3://BUCKET/PREFIX`.
    pub url: String,
    /// The server's URL. Default: Amazon S3.
    pub endpoint: Option<String>,
}

impl Bucket {
    pub(crate) fn check(&self) -> Result<(), String> {
        let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "/._-".contains(letter);
        match self.url.strip_prefix("s3://") {
            Some(rest) if rest.starts_with(|c: char| c != '/') && rest.chars().all(is_plain) => {}
            _ => return Err("[storage]: url must be like \"s3://bucket/my-farm\"".into()),
        }
        match self.endpoint.as_ref().is_some_and(|endpoint| endpoint.contains('@')) {
            true => Err("[storage]: keys go in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY".into()),
            false => Ok(()),
        }
    }
}
