//! A day's weather as the models take it, and what stands in where none is known.

/// Without any weather, soil is taken to dry under this ET₀, in mm. Its learnt rates make up for the rest.
const PLAIN_ET0: f64 = 4.0;
/// The usual weather is the mean of these last days, and of a month around the date in each earlier year.
const RECENT_DAYS: i32 = 14;
const HALF_MONTH: i32 = 15;
/// The middle of the coming week.
const AHEAD_DAYS: i32 = 4;
/// Fewer forecasts of rain say little of the next.
const FEWEST_SCORED: usize = 14;

/// One day that is past, or under way.
#[derive(Clone, Copy, Debug, Default)]
pub struct Weather {
    /// As measured.
    pub rain: Option<f64>,
    /// As measured or computed.
    pub et0: Option<f64>,
    /// In m/s at 2 m.
    pub wind: Option<f64>,
    /// In percent.
    pub rhmin: Option<f64>,
    /// The season's, as known on this day.
    pub usual: Usual,
}

impl Weather {
    pub(crate) fn et0_or_usual(&self) -> f64 {
        self.et0.unwrap_or(self.usual.et0)
    }
}

/// The mean weather of a season, in mm a day.
#[derive(Clone, Copy, Debug)]
pub struct Usual {
    /// `None` if no rain was ever measured.
    pub rain: Option<f64>,
    /// The ET₀, or 4 mm.
    pub et0: f64,
    /// Whether that is from any weather.
    pub has_et0: bool,
}

impl Default for Usual {
    fn default() -> Usual {
        Usual { rain: None, et0: PLAIN_ET0, has_et0: false }
    }
}

impl Usual {
    /// For the week after `day`, from the rain and ET₀ of the days from `first` to that one.
    pub fn after(day: i32, first: i32, mut of: impl FnMut(i32) -> [Option<f64>; 2]) -> Usual {
        let years = (1..).map(|years| day + AHEAD_DAYS - years * 1461 / 4);
        let seasons = (years.take_while(|middle| middle + HALF_MONTH >= first))
            .flat_map(|middle| middle - HALF_MONTH..=middle + HALF_MONTH);
        let mut sums = [(0.0, 0.0); 2];
        for day in seasons.chain(day + 1 - RECENT_DAYS..=day) {
            for (sum, value) in sums.iter_mut().zip(of(day)) {
                *sum = value.map_or(*sum, |value| (sum.0 + value, sum.1 + 1.0));
            }
        }
        let [rain, et0] = sums.map(|(sum, count)| (count > 0.0).then(|| sum / count));
        Usual { rain, et0: et0.unwrap_or(PLAIN_ET0), has_et0: et0.is_some() }
    }
}

/// Where a day's weather comes from, from the most certain to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    /// It was measured.
    Observed,
    /// It is forecast.
    Forecast,
    /// It is the season's.
    Usual,
    /// There is none.
    None,
}

/// The days after today.
#[derive(Clone, Debug, Default)]
pub struct Ahead {
    /// The forecast rain and ET₀ of each, from tomorrow on.
    pub days: Vec<[Option<f64>; 2]>,
    /// For what they lack.
    pub usual: Usual,
    /// The squared error of recent rain forecasts, as a share of that of forecasting none.
    /// `None` until enough have been compared with the rain that fell.
    pub rain_error: Option<f64>,
}

impl Ahead {
    /// Until forecasts have been scored, their rain is taken to be off by this share.
    pub(crate) const UNSCORED_RAIN_ERROR: f64 = 0.4;

    /// The `rain_error` of some days' forecast and measured rain.
    pub fn score_rain(days: impl Iterator<Item = (f64, f64)>) -> Option<f64> {
        let add = |(count, error, all), (forecast, rain): (f64, f64)| {
            (count + 1, error + (forecast - rain) * (forecast - rain), all + rain * rain)
        };
        let (count, error, all) = days.fold((0, 0.0, 0.0), add);
        (count >= FEWEST_SCORED && error + all > 0.0).then(|| f64::min(error / all, 1.0))
    }

    /// Tomorrow is 0.
    pub(crate) fn rain(&self, index: usize) -> Option<f64> {
        self.days.get(index)?[0]
    }

    pub(crate) fn et0(&self, index: usize) -> Option<f64> {
        self.days.get(index)?[1]
    }
}
