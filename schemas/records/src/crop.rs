//! Crops and soil textures, by their names.

use std::fmt;
use std::str::FromStr;

use crate::{Real, real};

/// Names, the least full rooting depth in cm, and the allowed depletion in percent: table 22 of
/// Allen et al. (1998), FAO Irrigation and Drainage Paper 56, as pyfao56 transcribes it. The least
/// depth is the one that the table gives for scheduling irrigation.
const CROPS: &[(&str, u8, u8)] = &[
    ("alfalfa,lucerne", 100, 55),
    ("almond", 100, 40),
    ("apple,cherry,pear", 100, 50),
    ("apricot,peach", 100, 50),
    ("asparagus", 120, 45),
    ("avocado", 50, 70),
    ("banana", 50, 35),
    ("barley,oat,wheat,spring wheat", 100, 55),
    ("bean,dry bean", 60, 45),
    ("broccoli,brussels sprout,cauliflower", 40, 45),
    ("cabbage,green bean,faba bean", 50, 45),
    ("canola,rapeseed,oilseed rape", 100, 60),
    ("carrot", 50, 35),
    ("cassava", 50, 35),
    ("celery,spinach", 30, 20),
    ("chickpea,lentil,zucchini", 60, 50),
    ("citrus,orange,lemon", 110, 50),
    ("clover", 60, 50),
    ("coffee,tea", 90, 40),
    ("corn,maize,millet,sorghum", 100, 55),
    ("cotton", 100, 65),
    ("cucumber", 70, 50),
    ("flax", 100, 50),
    ("garlic,lettuce,onion,radish", 30, 30),
    ("grape,table grape", 100, 35),
    ("wine grape", 100, 45),
    ("hop", 100, 50),
    ("kiwi", 70, 35),
    ("melon,watermelon", 80, 40),
    ("olive", 120, 65),
    ("pasture,grass", 50, 60),
    ("pea", 60, 35),
    ("peanut,groundnut,turnip", 50, 50),
    ("pepper", 50, 30),
    ("pistachio", 100, 40),
    ("potato", 40, 35),
    ("pumpkin", 100, 35),
    ("rice", 50, 20),
    ("soy,soybean", 60, 50),
    ("strawberry", 20, 20),
    ("sugar beet", 70, 55),
    ("sugarcane", 120, 65),
    ("sunflower", 80, 45),
    ("sweet corn", 80, 50),
    ("sweet potato", 100, 65),
    ("tomato", 70, 40),
    ("walnut", 170, 50),
    ("winter wheat", 150, 55),
];

const TEXTURES: [(&str, Texture); 12] = [
    ("sand", Texture::Sand),
    ("loamy sand", Texture::LoamySand),
    ("sandy loam", Texture::SandyLoam),
    ("loam", Texture::Loam),
    ("silt loam", Texture::SiltLoam),
    ("silt", Texture::Silt),
    ("sandy clay loam", Texture::SandyClayLoam),
    ("clay loam", Texture::ClayLoam),
    ("silty clay loam", Texture::SiltyClayLoam),
    ("sandy clay", Texture::SandyClay),
    ("silty clay", Texture::SiltyClay),
    ("clay", Texture::Clay),
];

crate::record! {
    /// How a crop draws on the soil's water.
    #[derive(Copy)]
    pub struct Crop {
        /// How deep its roots reach when it is fully grown.
        pub root_depth_cm: Real,
        /// The share of the available water that it can use without stress.
        pub depletion: Real,
    }

    /// A texture class of the USDA.
    #[derive(Copy)]
    #[allow(missing_docs)]
    pub enum Texture { Sand, LoamySand, SandyLoam, Loam, SiltLoam, Silt, SandyClayLoam, ClayLoam, SiltyClayLoam, SandyClay, SiltyClay, Clay }
}

/// Without letter case, spaces or punctuation.
fn letters(name: &str) -> String {
    name.to_lowercase().chars().filter(|letter| letter.is_alphanumeric()).collect()
}

impl Crop {
    /// Every name that the tables know.
    pub fn names() -> impl Iterator<Item = &'static str> {
        CROPS.iter().flat_map(|(names, ..)| names.split(','))
    }

    /// A crop's name as the tables have it: in lower case and the singular.
    pub fn known_name(name: &str) -> Option<&'static str> {
        let given = letters(name);
        let is_named = |known: &&str| {
            let known = letters(known);
            let stem = known.trim_end_matches('y');
            [known.clone(), format!("{known}s"), format!("{known}es"), format!("{stem}ies")]
                .contains(&given)
        };
        CROPS.iter().flat_map(|(names, ..)| names.split(',')).find(is_named)
    }
}

impl FromStr for Crop {
    type Err = String;

    fn from_str(name: &str) -> Result<Crop, String> {
        let known = Crop::known_name(name);
        let found = CROPS.iter().find(|(names, ..)| names.split(',').any(|own| Some(own) == known));
        let &(_, depth, depletion) = found.ok_or_else(|| {
            format!("soilflow does not know the crop {name:?}; give the rule root_depth_cm and depletion")
        })?;
        Ok(Crop {
            root_depth_cm: real(depth.into()),
            depletion: real(f64::from(depletion) / 100.0),
        })
    }
}

impl Texture {
    /// The name of each class, from sand to clay.
    pub fn names() -> impl Iterator<Item = &'static str> {
        TEXTURES.into_iter().map(|(name, _)| name)
    }
}

impl FromStr for Texture {
    type Err = String;

    fn from_str(name: &str) -> Result<Texture, String> {
        let found = TEXTURES.iter().find(|(known, _)| letters(known) == letters(name));
        found.map(|(_, texture)| *texture).ok_or_else(|| {
            format!("the texture {name:?} is none of {}", TEXTURES.map(|(name, _)| name).join(", "))
        })
    }
}

impl fmt::Display for Texture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(TEXTURES[*self as usize].0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_read_as_people_write_them() {
        for (name, depth) in [("Potatoes", 40.0), ("strawberries", 20.0), ("Winter_Wheat", 150.0)] {
            assert_eq!(name.parse::<Crop>().unwrap().root_depth_cm.0, depth, "{name}");
        }
        for (name, texture) in TEXTURES {
            assert_eq!(
                (name.to_uppercase().parse(), texture.to_string()),
                (Ok(texture), name.into())
            );
        }
    }
}
