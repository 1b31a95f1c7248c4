//! The choices that shape management zones and photo models.

use std::collections::BTreeMap;
use std::fmt;

use crate::{Kind, Real, real};

crate::record! {
    /// A source of features for zoning.
    #[derive(Copy)]
    #[serde(rename_all = "kebab-case")]
    pub enum ZoneSource {
        /// Apparent electrical conductivity.
        Eca,
        /// Terrain.
        Elevation,
        /// Texture from a soil map.
        SoilMaps,
        /// Spectral indices.
        Scenes,
        /// Embeddings of drone imagery.
        Drone,
        /// Yield maps.
        Yield,
    }

    /// How the sources' features become one vector.
    #[derive(Copy)]
    #[serde(rename_all = "kebab-case")]
    pub enum Fusion {
        /// Weighted concatenation.
        Concat,
        /// A weighted sum, with shorter vectors padded with zeros.
        Sum,
    }

    /// How cells are clustered.
    #[derive(Copy)]
    #[serde(rename_all = "lowercase")]
    pub enum Clustering {
        /// k-means.
        Kmeans,
        /// Fuzzy c-means.
        Fcm,
        /// A Gaussian mixture.
        Gmm,
    }

    /// How to divide fields into zones. Under `[zones.fields.NAME]`, these keys apply to one field.
    #[derive(Default)]
    #[serde(default, deny_unknown_fields)]
    pub struct ZoneRecipe {
        /// How many zones, from 1 to 12. Default: that from 2 to 6 with the best silhouette.
        pub count: Option<usize>,
        /// The side of a cell, in the field's UTM zone. Default: 3.
        pub cell_m: Option<Real>,
        /// `concat` is a weighted concatenation of the sources. `sum` is a weighted sum with zero
        /// padding, in which features that run against each other cancel. Default: `concat`.
        pub fusion: Option<Fusion>,
        /// `fcm` is fuzzy c-means with an exponent of 2, and `gmm` a Gaussian mixture with full
        /// covariances. There is also `kmeans`. Default: `fcm`.
        pub method: Option<Clustering>,
        /// The weight of each source. Only their ratios count, and 0 leaves a source out. Unless it
        /// is set, `yield` gets 1 where the others cover under 90% of the field or show no pattern.
        /// Default: `eca` 1, `elevation` 1, `scenes` 0.75, `soil-maps` 0.5, `drone` 0.5, `yield` 0.
        pub weights: BTreeMap<ZoneSource, Real>,
        /// The standard deviation of the Gaussian that smooths the features, which is cut off at
        /// three times that. Default: 6.
        pub smoothing_m: Option<Real>,
        /// A smaller patch joins the neighbour with the longest shared border. Default: 1000.
        pub min_area_m2: Option<Real>,
        /// A narrower strip joins the nearest zones. Default: 12.
        pub min_width_m: Option<Real>,
    }

    /// The network that classifies photos.
    #[derive(Copy)]
    #[serde(rename_all = "lowercase")]
    pub enum Network {
        /// Four convolutional blocks, trained from nothing.
        Cnn,
        /// A head on a pretrained ResNet18.
        Resnet,
    }

    /// How to train a photo model. What is `None` is left to soilflow.
    #[derive(Copy, Default)]
    pub struct PhotoRecipe {
        /// The network.
        pub network: Option<Network>,
        /// The side of its input, in pixels.
        pub size: Option<usize>,
        /// The most passes over the photos.
        pub epochs: Option<usize>,
    }
}

impl ZoneSource {
    /// The source that a kind of input feeds.
    pub fn of(kind: Kind) -> Option<ZoneSource> {
        match kind {
            Kind::Eca => Some(ZoneSource::Eca),
            Kind::Elevation => Some(ZoneSource::Elevation),
            Kind::SoilMaps => Some(ZoneSource::SoilMaps),
            Kind::Scenes => Some(ZoneSource::Scenes),
            Kind::Drone => Some(ZoneSource::Drone),
            Kind::Yield => Some(ZoneSource::Yield),
            _ => None,
        }
    }
}

/// As its kind of input is named.
impl fmt::Display for ZoneSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Kind::ALL
            .iter()
            .filter(|kind| ZoneSource::of(**kind) == Some(*self))
            .try_for_each(|kind| kind.fmt(f))
    }
}

impl ZoneRecipe {
    /// The side of a cell. The default is a PlanetScope pixel.
    pub fn cell_side_m(&self) -> Real {
        self.cell_m.unwrap_or(real(3.0))
    }
}
