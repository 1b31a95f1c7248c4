//! Decoders for the files that loggers, radios, labs and people write: bytes in, records out.
//!
//! One reader turns CSV, JSON and xlsx into rows of cells. Each decoder then finds its columns by
//! their usual names or through a mapping. What a file leaves ambiguous is never guessed: the
//! message names the line, the value and the mapping that settles it.

mod account;
mod advice;
mod blends;
mod columns;
mod date;
mod dates;
mod decimal;
mod header;
mod hyperview;
mod input;
mod installations;
mod instant;
mod lab;
mod library;
mod limits;
mod measure;
mod node_rows;
mod number;
mod parts;
mod place;
mod rates;
mod role;
mod sigmf;
mod survey;
mod table;
mod times;
mod units;
mod uplinks;
mod vocabulary;

pub use account::{Account, ColumnAccount, Holds, Ledger};
pub use advice::{Need, Setting};
pub use blends::{LabelledBlend, blends};
pub use date::calendar_date;
pub use hyperview::hyperview;
pub use input::{Context, Reject};
pub use installations::installations;
pub use lab::{Sheet, lab_sheet, property_named, property_of};
pub use library::library;
pub use node_rows::{
    Bookmark, HeaderParts, RowBatch, RowCache, Rows, Series, SeriesColumn, SeriesRow, node_rows,
    series_rows,
};
pub use rates::*;
pub use sigmf::{LARGEST_RECORDING, capture, capture_in, sigmf_meta};
pub use survey::{
    Attribute, Conversion, SoilClass, SurveyColumn, SurveyFeature, SurveyRows, Surveyed,
    soil_classes, survey_bands, survey_values,
};
pub use table::is_line_based;
pub use uplinks::is_uplink;
