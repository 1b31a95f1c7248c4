//! Which candidates take part.

use std::fmt;
use std::str::FromStr;

/// What [`crate::evaluate`] judges.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum MapRecipe {
    /// The contest that makes maps: kriging, the XGB-Boruta recipe and the ensemble.
    #[default]
    Map,
    /// Kriging alone, from coordinates.
    Kriging,
    /// The XGB-Boruta recipe alone, from spectra.
    Boruta,
}

impl MapRecipe {
    /// Every name that parses.
    pub const NAMES: [&str; 3] = ["map", "kriging", "boruta"];
    const ALL: [MapRecipe; 3] = [MapRecipe::Map, MapRecipe::Kriging, MapRecipe::Boruta];
}

impl FromStr for MapRecipe {
    type Err = String;

    fn from_str(text: &str) -> Result<MapRecipe, String> {
        let at = MapRecipe::NAMES.iter().position(|name| *name == text);
        at.map(|at| MapRecipe::ALL[at]).ok_or_else(|| {
            format!("there is no recipe \"{text}\"; choose from {}", MapRecipe::NAMES.join(", "))
        })
    }
}

impl fmt::Display for MapRecipe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(MapRecipe::NAMES[*self as usize])
    }
}
