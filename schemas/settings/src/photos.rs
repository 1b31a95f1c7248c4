//! The `[photos]` and `[resnet]` sections.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;
use soilflow_records::{Network, PhotoRecipe, Real, real, record};

record! {
    /// How photos get labels from lab samples, and how a model is trained on them.
    #[serde(default, deny_unknown_fields)]
    pub struct Photos {
        /// For each nutrient, the results under which it is low and from which it is high: `{ k =
        /// [120, 200] }`.
        pub thresholds: BTreeMap<String, [Real; 2]>,
        /// How far from a sample a photo may be to take its label. Default: `15`.
        pub within_m: Real,
        /// How long before or after that sample it may be taken. Default: `"90d"`.
        #[serde(deserialize_with = "crate::duration", serialize_with = "crate::write_duration")]
        pub within: Duration,
        /// The side of a cell in an orthomosaic's class map. Default: `5`.
        pub cell_m: Real,
        /// `resnet`, or `cnn`, which needs no download. Default: `resnet`, if `[resnet]` has
        /// weights.
        network: Option<Network>,
        /// The side of the network's input, from 16 to 256 pixels. Default: 128 for `resnet`, and
        /// 64 for `cnn`.
        size: Option<usize>,
        /// The most passes of `cnn` over the photos. Default: 60.
        epochs: Option<usize>,
    }
}

impl Default for Photos {
    fn default() -> Self {
        Photos {
            thresholds: BTreeMap::new(),
            within_m: real(15.0),
            within: Duration::from_secs(90 * 24 * 3600),
            cell_m: real(5.0),
            network: None,
            size: None,
            epochs: None,
        }
    }
}

impl Photos {
    /// How to train.
    pub fn recipe(&self) -> PhotoRecipe {
        PhotoRecipe { network: self.network, size: self.size, epochs: self.epochs }
    }

    pub(crate) fn check(&self) -> Result<(), String> {
        let is_rising =
            |[low, high]: &[Real; 2]| low.is_finite() && high.is_finite() && low <= high;
        if let Some((name, _)) = self.thresholds.iter().find(|(_, pair)| !is_rising(pair)) {
            return Err(format!(
                "[photos]: the thresholds of {name} must be [low, high], in that order"
            ));
        }
        match [self.within_m, self.cell_m].iter().all(|side| side.0 > 0.0 && side.is_finite()) {
            true => Ok(()),
            false => Err("[photos]: within_m and cell_m must be above 0".into()),
        }
    }
}

/// Where the pretrained ResNet18 for drone imagery and photos comes from.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Resnet {
    /// A model's name on Hugging Face, a `.safetensors` file relative to the farm, or `""` for
    /// none. Default: `"timm/resnet18.a1_in1k"`.
    pub weights: String,
}

impl Default for Resnet {
    fn default() -> Self {
        Resnet { weights: "timm/resnet18.a1_in1k".into() }
    }
}
