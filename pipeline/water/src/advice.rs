//! A field's rows in `water_balance`, `irrigation_advice` and `alerts`.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use soilflow_engine::Config;
use soilflow_records::{Day, Fault, Limit, Time, counted, real};
use soilflow_settings::IrrigationRule;
use soilflow_tables::{Alert, ESTIMATED};
use soilflow_water_model::{self as model, Ahead, BalanceDay, Basis, NodeDay, Plot, Supply};

use crate::calendar::{Calendar, date};
use crate::farm::{Farm, FieldSetup};
use crate::plan::Planting;
use crate::{IrrigationAdvice, WaterBalance, rounded};

/// Weather that is more days old than this is a problem.
const FRESH_DAYS: i32 = 3;
/// For so many days the advice mentions a wetting that was not logged.
const NOTED_DAYS: i32 = 7;
/// This much water ends a dry spell, if it leaves half of the readily available water.
const REFILL_MM: f64 = 5.0;

/// How a field's advice stands.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Standing {
    /// No crop is named, or none stands.
    #[default]
    Fallow,
    /// A crop is named, but another fact is missing.
    Lacking,
    /// It is made for one day, with weather observed up to another.
    Advised([Day; 2]),
}

pub(crate) struct FieldRows {
    pub advice: IrrigationAdvice,
    pub alerts: Vec<Alert>,
    pub standing: Standing,
}

/// A field's balance, and the days that its advice refers to.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct FieldModel {
    field: model::Field,
    /// When it was last refilled, which names its alert until the next time.
    dry_since: Option<Day>,
    unlogged: Option<(Day, f64)>,
}

fn basis(basis: Basis) -> Arc<str> {
    match basis {
        Basis::Probes => "probes",
        Basis::Partial => "partial",
        Basis::Model => "model",
    }
    .into()
}

pub(crate) fn balance_row(
    subject: &Arc<str>,
    field_id: &Arc<str>,
    time: Time,
    day: &BalanceDay,
) -> WaterBalance {
    let (mm, plot) = (|value| rounded(value, 2), &day.plot);
    let ([low, water, high], capacity) = (day.water_mm().map(mm), plot.mm(plot.soil.capacity));
    WaterBalance {
        subject: subject.clone(),
        field_id: field_id.clone(),
        node_id: None,
        time,
        forecast: false,
        water,
        low,
        high,
        field_capacity: mm(capacity),
        refill: mm(capacity - day.readily_available),
        wilting_point: mm(plot.mm(plot.soil.wilting_point)),
        depletion: mm(day.depletion),
        root_depth_cm: mm(plot.canopy.root_depth_cm),
        rain: day.rain.map(mm),
        irrigation: mm(day.irrigation),
        unlogged: mm(day.unlogged),
        et0: mm(day.et0),
        et: mm(day.et),
        drainage: mm(day.drainage),
        kcb: rounded(plot.canopy.kcb, 3),
        stress: rounded(day.stress, 3),
        basis: basis(day.basis),
    }
}

fn without_advice(setup: &FieldSetup, missing: String, standing: Standing) -> FieldRows {
    let advice = IrrigationAdvice {
        field_id: setup.facts.field_id.clone(),
        time: None,
        due: None,
        due_earliest: None,
        due_latest: None,
        days: None,
        amount_mm: None,
        amount_low_mm: None,
        amount_high_mm: None,
        volume_m3: None,
        volume_low_m3: None,
        volume_high_m3: None,
        efficiency: real(setup.plan.supply.efficiency),
        rain_expected: None,
        basis: None,
        missing: Some(missing),
        note: None,
    };
    FieldRows { advice, alerts: Vec::new(), standing }
}

/// Of a field that lacks a fact or the weather.
pub(crate) fn lacking(setup: &FieldSetup, has_weather: bool) -> FieldRows {
    let mut missing = setup.plan.crop.clone().err().unwrap_or_default();
    if !has_weather {
        missing.push(
            "There is no weather: put a station's rows into inbox/weather, \
             or set `open_meteo = true` under [water]."
                .into(),
        );
    }
    let has_crop = setup.facts.crop.is_some() || setup.plan.crop.is_ok();
    let standing = if has_crop { Standing::Lacking } else { Standing::Fallow };
    without_advice(setup, missing.join(" "), standing)
}

/// Of a field that has every fact, and yet no balance today.
fn unstarted(setup: &FieldSetup, planting: &Planting, today: Day) -> FieldRows {
    let planted = date(planting.start);
    let (missing, standing) = if planting.canopy(today).is_some() {
        let missing =
            "The weather has given no ET₀ this season: it needs `et0`, or `tmax` and `tmin`.";
        (missing.into(), Standing::Lacking)
    } else if today < planting.start {
        (format!("There is no weather yet since the planting date, {planted}."), Standing::Fallow)
    } else {
        let missing = format!(
            "The season that began on {planted} is over: give the field its next `planted`."
        );
        (missing, Standing::Fallow)
    };
    without_advice(setup, missing, standing)
}

impl FieldModel {
    /// Goes through a day on which no crop stands, and which so has no row.
    pub fn rest(&mut self) -> bool {
        *self = FieldModel::default();
        false
    }

    pub fn advance(
        &mut self,
        day: Day,
        plot: Plot,
        weather: &model::Weather,
        supply: Supply,
        nodes: &[NodeDay],
    ) -> Option<BalanceDay> {
        let today = self.field.advance(plot, weather, supply, nodes)?;
        let water = today.rain.unwrap_or(0.0) + today.irrigation + today.unlogged;
        let is_refilled = water >= REFILL_MM && today.depletion <= today.readily_available / 2.0;
        self.dry_since = self.dry_since.filter(|_| !is_refilled).or(Some(day));
        if today.unlogged > 0.0 {
            self.unlogged = Some((day, today.unlogged));
        }
        Some(today)
    }

    fn notes(&self, today: &BalanceDay, ahead: &Ahead, [day, observed]: [Day; 2]) -> Vec<String> {
        let mut notes = Vec::from_iter(match today.basis {
            Basis::Probes => None,
            Basis::Partial => {
                Some("Probes reach only part of the root zone, so the interval is wider.".into())
            }
            Basis::Model => Some(
                "No probe measured the root zone on this day, so the interval is wider.".into(),
            ),
        });
        if let Some((when, mm)) = self.unlogged.filter(|(when, _)| day.0 - when.0 < NOTED_DAYS) {
            let when = date(when);
            notes.push(format!(
                "About {mm:.0} mm came on {when} with no rain or logged irrigation."
            ));
        }
        if day.0 - observed.0 > 1 {
            notes.push(format!("There is no weather since {}.", date(observed)));
        } else if ahead.usual.rain.is_none() {
            notes.push("No rain is measured, so none is counted.".into());
        }
        if !ahead.usual.has_et0 {
            notes.push(
                "The weather has given no ET₀ for two weeks, so 4 mm a day is assumed.".into(),
            );
        }
        if ahead.days.first().is_none_or(|[rain, _]| rain.is_none()) {
            notes.push("There is no weather forecast, so no rain is expected.".into());
        }
        notes
    }

    /// `days` are today and the last with weather. Returns the balance of the days ahead too.
    pub fn advise(
        &self,
        setup: &FieldSetup,
        planting: &Planting,
        days @ [day, _]: [Day; 2],
        outlook: Option<(&BalanceDay, Ahead)>,
        config: &Config,
    ) -> (FieldRows, Vec<BalanceDay>) {
        let (plan, calendar) = (&setup.plan, Calendar::of(config.settings.time_zone));
        let after = |days: usize| Day(day.0 + days as i32);
        let mut rows = unstarted(setup, planting, day);
        let Some((today, ahead)) = outlook else { return (rows, Vec::new()) };
        let canopy = |days| planting.canopy(after(days));
        let Some(advice) = self.field.advise(today, canopy, &ahead, plan.supply.efficiency) else {
            return (rows, Vec::new());
        };
        let start = |days: Option<usize>| days.map(|days| calendar.start(after(days)));
        let amounts = |scale: f64, decimals| {
            [0, 1, 2]
                .map(|end| advice.need.map(|need| rounded(need.gross_mm[end] * scale, decimals)))
        };
        let [amount_low_mm, amount_mm, amount_high_mm] = amounts(1.0, 1);
        let [volume_low_m3, volume_m3, volume_high_m3] = amounts(10.0 * plan.area_ha, 1);
        let notes = self.notes(today, &ahead, days);
        rows.standing = Standing::Advised(days);
        rows.advice = IrrigationAdvice {
            time: start(Some(0)),
            due: start(advice.need.map(|need| need.days)),
            due_earliest: start(advice.earliest),
            due_latest: start(advice.latest),
            days: advice.need.map(|need| need.days as i64),
            amount_mm,
            amount_low_mm,
            amount_high_mm,
            volume_m3,
            volume_low_m3,
            volume_high_m3,
            rain_expected: Some(rounded(advice.rain_mm, 1)),
            basis: Some(basis(today.basis)),
            missing: None,
            note: (!notes.is_empty()).then(|| notes.join(" ")),
            ..rows.advice
        };
        let since = calendar.start(self.dry_since.unwrap_or(day));
        let rules = config.settings.alerts.irrigation.iter();
        rows.alerts = rules.filter_map(|rule| alert(rule, &rows.advice, since, calendar)).collect();
        (rows, advice.days)
    }
}

fn alert(
    rule: &IrrigationRule,
    advice: &IrrigationAdvice,
    since: Time,
    calendar: Calendar,
) -> Option<Alert> {
    let (days, mm, field_id) = (advice.days?, advice.amount_mm?, &advice.field_id);
    // The advice's day may be over by now, so the time counts from its end.
    let is_near = (days - 1) * 86_400 <= rule.within.as_secs() as i64;
    if !is_near || mm.0 == 0.0 || !rule.scope.covers(Some(field_id), None) {
        return None;
    }
    let when =
        if days == 0 { "now".into() } else { format!("by {}", date(calendar.day(advice.due?))) };
    let rain = advice.rain_expected.filter(|rain| rain.0 >= 1.0);
    let rain = rain.map(|rain| format!(" That allows for {rain:.0} mm of rain."));
    let sentence = format!(
        "Irrigate {when} with {mm:.0} mm ({:.0} to {:.0}), which is {:.0} m³.{}",
        advice.amount_low_mm?,
        advice.amount_high_mm?,
        advice.volume_m3?,
        rain.unwrap_or_default(),
    );
    let (severity, limit) = (rule.severity.to_string(), Limit::Above(real(0.0)));
    let alert = Alert {
        started_at: Some(since),
        fired_at: advice.time,
        field_id: Some(field_id.clone()),
        low: advice.amount_low_mm,
        high: advice.amount_high_mm,
        advice: Some(sentence),
        ..Alert::new(&rule.name, &severity, field_id.clone(), "irrigation", mm, limit, ESTIMATED)
    };
    Some(alert.named())
}

/// Advice that rests on old weather, and rules that have no advice to send.
pub(crate) fn faults(farm: &Farm, today: Day) -> Vec<Fault> {
    let (rules, mut faults) = (&farm.config.settings.alerts.irrigation, Vec::new());
    let mut stale = Vec::new();
    for (id, field) in &farm.fields {
        let mut rules = rules.iter().filter(|rule| rule.scope.covers(Some(id), None)).peekable();
        match (field.standing, field.advice.0.first().and_then(|row| row.missing.as_ref())) {
            (Standing::Advised([day, observed]), _) => {
                // Only a rule waits for new advice. Without one, old data is not at fault.
                let now = if rules.peek().is_some() { today.max(day) } else { day };
                stale.extend((now.0 - observed.0 > FRESH_DAYS).then_some(observed));
            }
            (Standing::Lacking, Some(missing)) => faults.extend(rules.map(|rule| {
                let problem = format!("it cannot advise on the field {id}. {missing}");
                Fault::new(format!("rule {}", rule.name), problem)
            })),
            _ => {}
        }
    }
    if let Some(since) = stale.iter().min() {
        let (since, fields) = (date(*since), counted(stale.len(), "field"));
        let problem = format!(
            "none has been observed since {since}, so the advice for {fields} is out of date. \
             Check the station, or what brings its rows"
        );
        faults.push(Fault::new("weather", problem));
    }
    for rule in rules {
        let mut fields = farm.fields.iter().filter(|(id, _)| rule.scope.covers(Some(id), None));
        let has_crop = |setup: &FieldSetup| setup.facts.crop.is_some() || setup.plan.crop.is_ok();
        if !fields.any(|(_, field)| field.setup.as_ref().is_some_and(has_crop)) {
            let problem = "it covers no field that has a crop. Give the fields a `crop`";
            faults.push(Fault::new(format!("rule {}", rule.name), problem));
        }
    }
    faults
}
