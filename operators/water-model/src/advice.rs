//! When a field needs water, and how much.

use crate::{Ahead, BalanceDay, Canopy, Field, Plot, Supply, Usual, Weather, Z90};

/// How far ahead a need for water is looked for.
pub const ADVICE_DAYS: usize = 14;
/// An irrigation leaves room for the rain of this many days after it.
const ROOM_DAYS: usize = 3;

/// The water that a field will need.
#[derive(Clone, Copy, Debug)]
pub struct Need {
    /// In how many days the root zone reaches its refill line. 0 is today.
    pub days: usize,
    /// What to apply then, with the ends of its 90% interval: low, best and high.
    pub gross_mm: [f64; 3],
}

/// A field's next two weeks, if it is not irrigated and gets no rain but what is forecast.
#[derive(Clone, Debug)]
pub struct Advice {
    /// From tomorrow on, for as long as the crop stands.
    pub days: Vec<BalanceDay>,
    /// `None` if it needs none in that time.
    pub need: Option<Need>,
    /// The ends of the 90% interval of [`Need::days`], where they lie in that time.
    pub earliest: Option<usize>,
    /// See `earliest`.
    pub latest: Option<usize>,
    /// The forecast rain that it allows for.
    pub rain_mm: f64,
}

impl Field {
    /// `today` is its last day, and `canopy` gives the crop some days after that.
    pub fn advise(
        &self,
        today: &BalanceDay,
        canopy: impl Fn(usize) -> Option<Canopy>,
        ahead: &Ahead,
        efficiency: f64,
    ) -> Option<Advice> {
        let mut balance = self.balance.clone()?;
        let rain_error = ahead.rain_error.map_or(Ahead::UNSCORED_RAIN_ERROR, f64::sqrt);
        let next = |index: usize| {
            let plot = Plot { canopy: canopy(index + 1)?, ..today.plot };
            let rain = ahead.rain(index);
            let usual = Usual { et0: ahead.et0(index).unwrap_or(ahead.usual.et0), ..ahead.usual };
            balance.doubt(rain_error * rain.unwrap_or(0.0));
            let weather = Weather { rain: rain.or(Some(0.0)), usual, ..Weather::default() };
            Some(BalanceDay { rain, ..balance.advance(&plot, &weather, Supply::NONE, None) })
        };
        let days: Vec<BalanceDay> = (0..ADVICE_DAYS).map_while(next).collect();

        let all = || [today].into_iter().chain(&days);
        let reached =
            |z: f64| all().position(|day| day.depletion + z * day.sd >= day.readily_available);
        let rain = |from: usize, to: usize| {
            days.iter().take(to).skip(from).fold(0.0, |sum, day| sum + day.rain.unwrap_or(0.0))
        };
        let need = reached(0.0).and_then(|due| {
            let (day, coming) = (all().nth(due)?, rain(due, due + ROOM_DAYS));
            let sd = libm::hypot(day.sd, rain_error * coming);
            let most = day.plot.mm(day.plot.soil.available());
            let gross =
                |z: f64| ((day.depletion + z * sd).min(most) - coming).max(0.0) / efficiency;
            Some(Need { days: due, gross_mm: [-Z90, 0.0, Z90].map(gross) })
        });
        let rain_mm = rain(0, need.map_or(ADVICE_DAYS, |need| need.days + ROOM_DAYS));
        Some(Advice { need, earliest: reached(Z90), latest: reached(-Z90), rain_mm, days })
    }
}

impl BalanceDay {
    /// The water in the root zone, with the ends of its 90% interval: low, best and high.
    pub fn water_mm(&self) -> [f64; 3] {
        let water = self.plot.mm(self.plot.soil.capacity) - self.depletion;
        [-Z90, 0.0, Z90].map(|z| (water + z * self.sd).max(0.0))
    }
}
