//! The tables `rates` and `rate_totals`.

use std::sync::Arc;

use soilflow_records::Real;
use soilflow_tables::table;

table! {
    /// What one recommendation gives one zone.
    Rate in "rates" {
        /// The field.
        field_id: Arc<str>,
        /// As in `zones`. 0 is land without a zone, which is all of a field that has none.
        zone: i64,
        /// The recommendation.
        name: String,
        /// How much of the product to apply. NULL if that is not known: see `reason`.
        rate: Option<Real> as "see unit",
        /// Of the rate and its range.
        unit: String,
        /// The least rate between the `low` and `high` of the soil's values. NULL if they have none.
        low: Option<Real> as "see unit",
        /// The greatest rate between them.
        high: Option<Real> as "see unit",
        /// What is spread.
        product: String,
        /// Why there is no rate.
        reason: Option<String>,
        /// The weakest that its soil values rest on, as in `zone_estimates`. NULL if it uses none.
        basis: Option<String>,
        /// The values that went into it, in words.
        inputs: Option<String>,
        /// What else to know, such as that the rate was cut to `max_rate`.
        note: Option<String>,
        /// The zone's area.
        area_ha: Real as "ha",
        /// As in `zones`. NULL for a field without zones.
        zoning_id: Option<String>,
        /// A GeoTIFF with a rate for each cell of the field, from the farm's folder.
        cell_rates: Option<String>,
    }
}

table! {
    /// How much of one recommendation's product one field needs.
    RateTotal in "rate_totals" {
        /// The field.
        field_id: Arc<str>,
        /// The recommendation.
        name: String,
        /// What is spread.
        product: String,
        /// For the land that has a rate, by cell where there are rates by cell. NULL if none has.
        amount: Option<Real> as "see unit",
        /// With every zone at the low end of its range. NULL if no zone has a range.
        low: Option<Real> as "see unit",
        /// With every zone at the high end.
        high: Option<Real> as "see unit",
        /// Of the amount, such as `kg`.
        unit: String,
        /// The land that has a rate.
        area_ha: Real as "ha",
        /// The land that has none, and is not in the amount.
        area_without_rate_ha: Real as "ha",
    }
}
