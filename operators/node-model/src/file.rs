//! A node model as bytes: a signature, a format version, a checksum and the model in postcard.

use std::sync::LazyLock;

use soilflow_records::Digest;

use crate::NodeModel;

const SIGNATURE: &[u8] = b"soilflow node model\n";
/// Raise this whenever a stored type changes, and train `shipped.bin` again.
const FORMAT_VERSION: u8 = 1;

/// Why bytes are not a usable model.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum FileError {
    /// They are some other kind of file.
    #[error("not a soilflow node model; `soilflow train node` makes one")]
    NotAModel,
    /// Another release wrote them.
    #[error(
        "the node model has format {0}, and this soilflow reads {FORMAT_VERSION}; train it again"
    )]
    Version(u8),
    /// They have changed since they were written.
    #[error("the node model is truncated or damaged; copy or train it again")]
    Damaged,
}

impl NodeModel {
    /// The model trained on the SoilX authors' 43 lab blends, with errors measured on their 55.
    pub fn shipped() -> NodeModel {
        static SHIPPED: LazyLock<NodeModel> = LazyLock::new(|| {
            NodeModel::from_bytes(include_bytes!("../shipped.bin"))
                .expect("the built-in model has the current format")
        });
        SHIPPED.clone()
    }

    /// The contents of a model file.
    pub fn to_bytes(&self) -> Vec<u8> {
        let body = postcard::to_stdvec(&(Digest::of(self), self))
            .expect("a model has no unsized sequences");
        [SIGNATURE, &[FORMAT_VERSION], &body].concat()
    }

    /// Reads what [`NodeModel::to_bytes`] wrote.
    pub fn from_bytes(bytes: &[u8]) -> Result<NodeModel, FileError> {
        let rest = bytes.strip_prefix(SIGNATURE).ok_or(FileError::NotAModel)?;
        let (&version, body) = rest.split_first().ok_or(FileError::Damaged)?;
        if version != FORMAT_VERSION {
            return Err(FileError::Version(version));
        }
        match postcard::from_bytes::<(Digest, NodeModel)>(body) {
            Ok((checksum, model)) if checksum == Digest::of(&model) => Ok(model),
            _ => Err(FileError::Damaged),
        }
    }
}
