//! Alert rules.

use std::time::Duration;

use crate::Real;

crate::record! {
    /// The side of a threshold on which a rule fires.
    #[derive(Copy)]
    pub enum Limit {
        /// Values under this one.
        Below(Real),
        /// Values over this one.
        Above(Real),
    }

    /// When to raise an alert, and when to clear it.
    pub struct Rule {
        /// Unique on the farm.
        pub name: String,
        /// What it watches.
        pub property: String,
        /// When it fires.
        pub limit: Limit,
        /// The value that ends an episode: the limit itself, or one on the safe side of it.
        pub clear_at: Real,
        /// How long the limit must stay crossed, in measurement time.
        pub hold: Duration,
    }
}

impl Limit {
    /// The threshold.
    pub fn value(self) -> Real {
        let (Limit::Below(value) | Limit::Above(value)) = self;
        value
    }
}

impl Rule {
    /// Whether a value is on the wrong side of the limit.
    pub fn is_crossed_by(&self, value: Real) -> bool {
        match self.limit {
            Limit::Below(limit) => value < limit,
            Limit::Above(limit) => value > limit,
        }
    }

    /// Whether a value ends an episode.
    pub fn is_cleared_by(&self, value: Real) -> bool {
        match self.limit {
            Limit::Below(_) => value >= self.clear_at,
            Limit::Above(_) => value <= self.clear_at,
        }
    }
}
