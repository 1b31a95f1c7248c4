//! Colour scales and their legends.
//!
//! The ramps are Cynthia Brewer's (ColorBrewer) and the categories Paul Tol's "muted" scheme. All
//! were designed to be told apart with any common kind of colour blindness.

use std::collections::BTreeSet;

use maud::{Markup, html};
use soilflow_records::Limit;

use super::limits;
use crate::numbers::{Unit, as_given, significant};

/// As `0xRRGGBB`.
pub type Colour = u32;

/// What each colour of a map stands for.
pub type Key = Vec<(Colour, String)>;

type Ramp = [Colour; 7];

const WATER: Ramp = [0xffffcc, 0xc7e9b4, 0x7fcdbb, 0x41b6c4, 0x1d91c0, 0x225ea8, 0x0c2c84];
pub const AMOUNT: Ramp = [0xffffd4, 0xfee391, 0xfec44f, 0xfe9929, 0xec7014, 0xcc4c02, 0x8c2d04];
pub const DOUBT: Ramp = [0xf2f0f7, 0xdadaeb, 0xbcbddc, 0x9e9ac8, 0x807dba, 0x6a51a3, 0x4a1486];
pub const RATE: Ramp = [0xffffcc, 0xd9f0a3, 0xaddd8e, 0x78c679, 0x41ab5d, 0x238443, 0x005a32];
/// On a map with a limit, values within it are blue, and the warm colours mean past it.
const WITHIN: [Colour; 3] = [0xeff3ff, 0xc6dbef, 0x9ecae1];
const OVER: [Colour; 4] = [0xfd8d3c, 0xf03b20, 0xbd0026, 0x800026];
const UNDER: [Colour; 3] = [0xf768a1, 0xc51b8a, 0x7a0177];
const CATEGORIES: [Colour; 9] =
    [0xddcc77, 0x44aa99, 0x332288, 0xcc6677, 0x88ccee, 0x117733, 0x882255, 0x999933, 0xaa4499];

pub fn css(colour: Colour) -> String {
    format!("#{colour:06x}")
}

pub fn category(index: usize) -> Colour {
    CATEGORIES[index % CATEGORIES.len()]
}

pub fn zone(number: i64) -> Colour {
    category((number - 1).max(0) as usize)
}

pub fn zone_key(numbers: impl Iterator<Item = i64>) -> Key {
    BTreeSet::from_iter(numbers)
        .into_iter()
        .map(|number| (zone(number), format!("Zone {number}")))
        .collect()
}

/// So many colours, evenly from one end of a ramp to the other.
fn shades(ramp: &[Colour], count: usize) -> impl DoubleEndedIterator<Item = Colour> {
    (0..count).map(move |index| {
        let along = (index * (ramp.len() - 1)) as f64 / (count - 1).max(1) as f64;
        let [from, to] =
            [along.floor(), along.ceil()].map(|stop| ramp[stop as usize].to_be_bytes());
        Colour::from_be_bytes(std::array::from_fn(|part| {
            let (from, to) = (f64::from(from[part]), f64::from(to[part]));
            (from + (to - from) * along.fract()).round() as u8
        }))
    })
}

/// Classes between round numbers and limits. The first and last are open-ended.
#[derive(Clone)]
pub struct Scale {
    breaks: Vec<f64>,
    /// One more than there are breaks.
    colours: Vec<Colour>,
    limits: Vec<Limit>,
}

impl Scale {
    fn new(breaks: Vec<f64>, ramp: Ramp) -> Scale {
        Scale { colours: shades(&ramp, breaks.len() + 1).collect(), breaks, limits: Vec::new() }
    }

    /// Fixed, so that a colour means the same from one day to the next.
    pub fn moisture() -> Scale {
        Scale::new(vec![0.10, 0.15, 0.20, 0.25, 0.30, 0.35], WATER)
    }

    pub fn chance() -> Scale {
        Scale::new(vec![0.05, 0.25, 0.5, 0.75, 0.95], DOUBT)
    }

    /// The finest steps of 1, 2 or 5 that the ramp has colours for.
    pub fn over(values: impl Iterator<Item = f64>, ramp: Ramp) -> Scale {
        let (least, most) = (values.filter(|value| value.is_finite()))
            .fold((f64::MAX, f64::MIN), |(least, most), value| (least.min(value), most.max(value)));
        if least > most {
            return Scale::new(Vec::new(), ramp);
        }
        // Values that hardly differ are not spread over the whole ramp.
        let width = (most - least).max(most.abs() / 10.0).max(1e-9);
        let finest = width / (ramp.len() - 1) as f64;
        let power = 10f64.powf(finest.log10().floor());
        let step =
            [1.0, 2.0, 5.0].into_iter().find(|step| step * power >= finest).unwrap_or(10.0) * power;
        let first = (least / step).floor() + 1.0;
        let breaks = (0..ramp.len() - 1).map(|index| (index, (first + index as f64) * step));
        let breaks = breaks.filter(|&(index, edge)| index == 0 || edge <= most);
        Scale::new(breaks.map(|(_, edge)| edge).collect(), ramp)
    }

    /// Puts a break at each limit, in place of a round one beside it, and changes hue past the strictest.
    pub fn broken_at(self, limits: &[Limit]) -> Scale {
        if limits.is_empty() {
            return self;
        }
        let step = self.breaks.windows(2).next().map_or(0.0, |two| two[1] - two[0]);
        let edges = || limits.iter().map(|limit| limit.value().0);
        let mut breaks = self.breaks;
        breaks.retain(|round| edges().all(|edge| (edge - round).abs() > step / 2.0));
        breaks.extend(edges());
        breaks.sort_by(f64::total_cmp);
        breaks.dedup();

        let (mut under, mut over) = (0_usize, 0_usize);
        for &limit in limits {
            let index = breaks.partition_point(|&edge| edge < limit.value().0);
            match limit {
                Limit::Below(_) => under = under.max(index + 1),
                Limit::Above(_) => over = over.max(breaks.len() - index),
            }
        }
        // Different fields' limits may leave no value that is within them all.
        let over = over.min(breaks.len() + 1 - under);
        let within = shades(&WITHIN, breaks.len() + 1 - under - over);
        let colours = shades(&UNDER, under).rev().chain(within).chain(shades(&OVER, over));
        Scale { colours: colours.collect(), breaks, limits: limits.to_vec() }
    }

    /// The limit that a break stands at.
    fn limit_at(&self, edge: f64) -> Option<Limit> {
        self.limits.iter().copied().find(|limit| limit.value().0 == edge)
    }

    /// A value at an upper limit is within it, and so stays in the class below.
    fn is_upper_limit(&self, edge: f64) -> bool {
        matches!(self.limit_at(edge), Some(Limit::Above(_)))
    }

    pub fn colour(&self, value: f64) -> Colour {
        let is_below = |&edge: &f64| edge < value || (edge == value && !self.is_upper_limit(edge));
        self.colours[self.breaks.partition_point(is_below)]
    }

    /// Its classes in words, such as `50–100`. The last has the unit.
    pub fn key(&self, unit: Unit) -> Key {
        let number = |edge: f64| significant(edge * unit.factor, 4);
        let name = |index: usize| {
            let from = index.checked_sub(1).map(|before| self.breaks[before]);
            let to = self.breaks.get(index).copied();
            let range = match (from, to) {
                (Some(from), Some(to)) => format!("{}–{}", number(from), number(to)),
                (None, Some(to)) if self.is_upper_limit(to) => format!("up to {}", number(to)),
                (None, Some(to)) => format!("under {}", number(to)),
                (Some(from), None) if self.is_upper_limit(from) => {
                    format!("over {}", unit.exact(from))
                }
                (Some(from), None) => unit.exact(from) + " or more",
                (None, None) => return None,
            };
            let is_past = from.is_some_and(|from| self.is_upper_limit(from))
                || matches!(to.and_then(|to| self.limit_at(to)), Some(Limit::Below(_)));
            let past = if self.limits.len() > 1 { " (past a limit)" } else { " (past the limit)" };
            Some(if is_past { range + past } else { range })
        };
        let classes = self.colours.iter().enumerate();
        classes.filter_map(|(index, colour)| Some((*colour, name(index)?))).collect()
    }

    pub fn legend(&self, unit: Unit) -> Markup {
        let at = |index: usize| format!("{}%", 100.0 * index as f64 / self.colours.len() as f64);
        let count = |is_upper| {
            self.limits.iter().filter(|limit| matches!(limit, Limit::Above(_)) == is_upper).count()
        };
        html! {
            @if !self.breaks.is_empty() {
                div.ramp {
                    svg height="36" role="group" aria-label="Colour scale" {
                        @for (index, colour) in self.colours.iter().enumerate() {
                            rect x=(at(index)) y="4" width=(at(1)) height="12" fill=(css(*colour)) {}
                        }
                        @for (index, edge) in self.breaks.iter().enumerate() {
                            @let is_limit = self.limit_at(*edge).is_some();
                            @if is_limit { line x1=(at(index + 1)) x2=(at(index + 1)) y2="20" {} }
                            text.limit[is_limit] x=(at(index + 1)) y="32" { (significant(edge * unit.factor, 4)) }
                        }
                    }
                    span { (unit.label) }
                }
            }
            @if let Some(limits) = limits::in_words(&self.limits, unit) {
                p {
                    b { (limits) "." }
                    @for (is_upper, hues) in [(false, "Pink and purple are under"), (true, "Orange and red are over")] {
                        @match count(is_upper) {
                            0 => {}
                            1 => { " " (hues) " it." }
                            _ => { " " (hues) " the strictest." }
                        }
                    }
                }
            }
        }
    }
}

/// A colour for each rate, or a scale if there are more rates than colours.
pub struct RateColours {
    rates: Vec<f64>,
    scale: Scale,
}

impl RateColours {
    pub fn of(rates: impl Iterator<Item = f64>) -> RateColours {
        let mut rates = Vec::from_iter(rates);
        rates.sort_by(f64::total_cmp);
        rates.dedup();
        // The palest colour is kept for a rate of 0.
        let scale = match rates.iter().copied().filter(|rate| *rate > 0.0).collect::<Vec<_>>() {
            breaks if breaks.len() < RATE.len() => Scale::new(breaks, RATE),
            _ => Scale::over(std::mem::take(&mut rates).into_iter(), RATE),
        };
        RateColours { rates, scale }
    }

    pub fn colour(&self, rate: f64) -> Colour {
        self.scale.colour(rate)
    }

    pub fn key(&self, unit: &str) -> Key {
        let unit = Unit::of(unit);
        match &self.rates[..] {
            [] => self.scale.key(unit),
            rates => {
                rates.iter().map(|&rate| (self.colour(rate), unit.after(&as_given(rate)))).collect()
            }
        }
    }
}

/// A legend of named colours.
pub fn swatches(classes: impl IntoIterator<Item = (Colour, String)>) -> Markup {
    html! {
        ul.swatches {
            @for (colour, name) in classes {
                li { svg width="14" height="14" aria-hidden="true" { rect width="14" height="14" rx="3" fill=(css(colour)) {} } (name) }
            }
        }
    }
}
