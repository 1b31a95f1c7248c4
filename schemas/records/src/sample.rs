//! Lab results.

use crate::{LonLat, Real, Time};

crate::record! {
    /// One analyte of one soil sample. Its key is the id, time, depth and property.
    pub struct Sample {
        /// The lab's or the grower's name for the sample.
        pub sample_id: String,
        /// When it was taken.
        pub time: Option<Time>,
        /// The layer that it came from.
        pub depth: Option<DepthRange>,
        /// The analyte, in lower case.
        pub property: String,
        /// Where it was taken.
        pub place: Place,
        /// The result, or the bound of a censored one. `None` where the lab gives no bound.
        pub value: Option<Real>,
        /// The unit of `value`, after conversion.
        pub unit: String,
        /// Set when the result is outside the method's range.
        pub censored: Option<Censored>,
        /// The lab's method, in lower case.
        pub method: Option<String>,
        /// Among records with one key, the highest wins. Any revision beats none.
        pub revision: Option<i64>,
    }

    /// Where a sample was taken.
    pub enum Place {
        /// At one spot.
        Point(LonLat),
        /// Mixed from all over the field of this name.
        Field(String),
    }

    /// A layer of soil.
    #[derive(Copy)]
    pub struct DepthRange {
        /// Its upper edge, below the surface.
        pub top_cm: Real,
        /// Its lower edge.
        pub bottom_cm: Real,
    }

    /// The side of its bound on which a censored result lies.
    #[derive(Copy)]
    pub enum Censored {
        /// Under the detection limit.
        Below,
        /// Over the method's range.
        Above,
    }
}
