//! Decoders for the files that loggers, radios, labs and people write: bytes in, records out.
//!
//! One reader turns CSV, JSON and xlsx into rows of cells. Each decoder then finds its columns by
//! their usual names or through a mapping. What a file leaves ambiguous is never guessed: the
//! message names the line, the value and the mapping that settles it.

mod blends;
mod columns;
mod date;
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
mod place;
mod rates;
mod role;
mod sigmf;
mod survey;
mod table;
mod times;
mod units;
mod uplinks;

pub use blends::{LabelledBlend, blends};
pub use hyperview::hyperview;
pub use input::{Context, Reject};
pub use installations::installations;
pub use lab::{Sheet, lab_sheet, property_named, property_of};
pub use library::library;
pub use node_rows::{Bookmark, RowCache, Rows, node_rows};
pub use rates::{RateRow, rate_rows, sheet_text};
pub use sigmf::{LARGEST_RECORDING, capture, sigmf_meta};
pub use survey::{
    Attribute, Conversion, SoilClass, SurveyColumn, SurveyFeature, SurveyRows, Surveyed,
    soil_classes, survey_bands, survey_values,
};
pub use table::is_line_based;
