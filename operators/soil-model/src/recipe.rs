//! Which learners a model mixes, and whether it has an encoder.

use std::fmt;
use std::str::FromStr;

use Encoding::{FromScratch, Off, Pretrained};
use Member::{Boosting, ExtraTrees, Forest, Head, KernelRidge, Knn, Mean, Plsr};

/// A kind of learner in the mix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Member {
    Mean,
    KernelRidge,
    Plsr,
    ExtraTrees,
    Forest,
    Boosting,
    Knn,
    /// The encoder's own regression layer.
    Head,
}

impl Member {
    pub const ALL: [Member; 8] = [Mean, KernelRidge, Plsr, ExtraTrees, Forest, Boosting, Knn, Head];
}

/// How the encoder is trained, if there is one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Encoding {
    Off,
    FromScratch,
    Pretrained,
}

/// What to train: one of [`Recipe::NAMES`], or several joined by `+`, as in `default+encoder`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Recipe {
    /// One bit per [`Member`].
    members: u8,
    pub(crate) encoding: Encoding,
}

/// Mixes stand before their parts, so that a recipe prints under its shortest name.
const NAMED: [(&str, Recipe); 13] = [
    ("default", Recipe::of(&[Mean, KernelRidge, Plsr, Knn], Off)),
    ("paper", Recipe::of(&[Forest, Boosting, Knn], Pretrained)),
    ("paper-no-pretraining", Recipe::of(&[Forest, Boosting, Knn], FromScratch)),
    ("paper-no-encoder", Recipe::of(&[Forest, Boosting, Knn], Off)),
    ("kernel-ridge", Recipe::of(&[KernelRidge], Off)),
    ("plsr", Recipe::of(&[Plsr], Off)),
    ("extra-trees", Recipe::of(&[ExtraTrees], Off)),
    ("forest", Recipe::of(&[Forest], Off)),
    ("boosting", Recipe::of(&[Boosting], Off)),
    ("knn", Recipe::of(&[Knn], Off)),
    ("encoder", Recipe::of(&[Head], Pretrained)),
    ("encoder-no-pretraining", Recipe::of(&[Head], FromScratch)),
    ("mean", Recipe::of(&[Mean], Off)),
];

impl Recipe {
    /// Every name that parses on its own.
    pub const NAMES: [&str; NAMED.len()] = {
        let (mut names, mut i) = ([""; NAMED.len()], 0);
        while i < NAMED.len() {
            names[i] = NAMED[i].0;
            i += 1;
        }
        names
    };

    /// Whether the recipe pre-trains an encoder. No other makes use of unlabelled spectra.
    pub fn pretrains(self) -> bool {
        self.encoding == Pretrained
    }

    pub(crate) fn has(self, member: Member) -> bool {
        self.members & 1 << member as u8 != 0
    }

    const fn of(members: &[Member], encoding: Encoding) -> Recipe {
        match members {
            [] => Recipe { members: 0, encoding },
            [first, rest @ ..] => {
                Recipe { members: 1 << *first as u8 | Recipe::of(rest, encoding).members, encoding }
            }
        }
    }

    fn with(self, other: Recipe) -> Recipe {
        Recipe {
            members: self.members | other.members,
            encoding: self.encoding.max(other.encoding),
        }
    }
}

impl Default for Recipe {
    fn default() -> Recipe {
        NAMED[0].1
    }
}

impl FromStr for Recipe {
    type Err = String;

    fn from_str(text: &str) -> Result<Recipe, String> {
        text.split('+').try_fold(Recipe::of(&[], Off), |recipe, part| {
            let named = NAMED.iter().find(|(name, _)| *name == part).ok_or_else(|| {
                format!("there is no recipe \"{part}\"; choose from {}", Recipe::NAMES.join(", "))
            })?;
            Ok(recipe.with(named.1))
        })
    }
}

impl fmt::Display for Recipe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (mut so_far, mut names) = (Recipe::of(&[], Off), Vec::new());
        for (name, part) in NAMED {
            if self.with(part) == *self && so_far.with(part) != so_far {
                so_far = so_far.with(part);
                names.push(name);
            }
        }
        f.pad(&names.join("+"))
    }
}
