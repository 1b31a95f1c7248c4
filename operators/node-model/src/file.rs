//! A node model as bytes, and the one that ships.

use std::sync::LazyLock;

use soilflow_records::{Format, ReadError};

use crate::NodeModel;

/// With a new version, train `shipped.bin` again.
const FORMAT: Format = Format { signature: "soilflow node model", version: 1 };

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
        FORMAT.write(self)
    }

    /// Reads what [`NodeModel::to_bytes`] wrote.
    pub fn from_bytes(bytes: &[u8]) -> Result<NodeModel, ReadError> {
        FORMAT.read(bytes)
    }
}
