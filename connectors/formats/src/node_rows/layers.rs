//! Which sensors' columns of a table are read, at which depths, and which belong together.
//!
//! A column that could change what the others mean is never passed over: the file waits for a
//! mapping that reads or ignores it.

mod checks;

use super::plan::{ask_unit, role_of};
use super::sensors::{Sensor, is_pore_water, is_tension};
use super::vendors::hints_at;
use crate::columns::{Columns, Source};
use crate::header::Header;
use crate::input::quoted;
use crate::limits::{MOST_DEPTHS, at_most};
use crate::measure::Measure;
use crate::units::Quantity::{self, Conductivity, Moisture, Temperature, Tension};

/// The sensors in one place. It has at least one.
pub(super) struct Layer {
    pub moisture: Option<Measure>,
    pub tension: Option<Measure>,
    pub bulk_ec: Option<Measure>,
    pub temperature: Option<Measure>,
    /// Its tension may be written as a potential, whose sign is dropped.
    pub is_potential: bool,
    pub depth_cm: Option<f64>,
    /// Where the sensors of one logger are several nodes.
    pub node_id: Option<String>,
}

impl Layer {
    pub fn columns(&self) -> impl Iterator<Item = usize> + Clone {
        let measures = [&self.moisture, &self.tension, &self.bulk_ec, &self.temperature];
        measures.into_iter().flatten().filter_map(|measure| measure.source.index())
    }
}

/// A layer, by its columns.
struct Draft {
    /// The column that the others are found by, and what it holds.
    lead: (usize, Quantity),
    others: Vec<(usize, Quantity)>,
    depth_cm: Option<f64>,
    node_id: Option<String>,
}

impl Draft {
    fn columns(&self) -> impl Iterator<Item = (usize, Quantity)> {
        [self.lead].into_iter().chain(self.others.iter().copied())
    }

    fn column(&self, quantity: Quantity) -> Option<usize> {
        self.columns().find(|(_, own)| *own == quantity).map(|(index, _)| index)
    }
}

fn is_read(drafts: &[Draft], index: usize) -> bool {
    drafts.iter().flat_map(Draft::columns).any(|(own, _)| own == index)
}

struct Finder<'a> {
    columns: &'a Columns<'a>,
    /// The mapped and the ignored among them too.
    sensors: Vec<Sensor>,
    /// Neither mapped, ignored nor read as something else.
    free: Vec<usize>,
}

/// A table's layers, and whether they are a column per depth. `taken` are the columns of its time.
pub(super) fn find(columns: &Columns, taken: &[usize]) -> Result<(Vec<Layer>, bool), String> {
    let headers = columns.headers.iter().enumerate();
    let sensors = headers.filter_map(|(index, header)| Sensor::of(index, header)).collect();
    let free = columns.free().map(|(index, _)| index).filter(|index| !taken.contains(index));
    let finder = Finder { columns, sensors, free: free.collect() };
    let mapping = columns.input.mapping;
    let mut drafts = finder.mapped_depths()?;
    if mapping.depths.is_empty() {
        drafts = finder.lead().map_or(Ok(Vec::new()), |quantity| finder.drafts(quantity))?;
    }
    at_most(drafts.len(), MOST_DEPTHS, "a row", "depths")?;
    [Tension, Conductivity, Temperature]
        .into_iter()
        .try_for_each(|own| finder.pair(own, &mut drafts))?;
    finder.check_places(&drafts)?;
    // Each of these notes its needs before any of them ends the search.
    let checked = finder.check_temperatures(&drafts);
    let is_mapped = |draft: &Draft| mapping.columns.contains_key(role_of(draft.lead.1).name);
    let is_one_mapped_layer = matches!(&drafts[..], [only] if is_mapped(only));
    if !drafts.is_empty() && !is_one_mapped_layer && mapping.depths.is_empty() {
        finder.add_other_depths(&mut drafts)?;
    }
    let is_wide = !mapping.depths.is_empty()
        || !is_one_mapped_layer && drafts.iter().any(|draft| draft.depth_cm.is_some());
    let unread = finder.unmapped(Tension).chain(finder.unmapped(Conductivity));
    for own in unread.filter(|own| !finder.has_unit(own) && !is_read(&drafts, own.index)) {
        // The rest is read meanwhile, so this is only advice in the account.
        let problem = format!("{} has no known unit", quoted(&columns.headers[own.index].text));
        columns.input.need(&problem, [ask_unit(own.quantity)]);
    }
    let layers: Vec<_> = drafts.iter().map(|draft| finder.layer(draft)).collect();
    let layers = layers.into_iter().collect::<Result<_, _>>()?;
    checked.map(|()| (layers, is_wide))
}

impl Finder<'_> {
    fn sensor(&self, index: usize) -> Option<&Sensor> {
        let found = self.sensors.binary_search_by_key(&index, |sensor| sensor.index);
        found.ok().map(|at| &self.sensors[at])
    }

    fn unmapped(&self, quantity: Quantity) -> impl Iterator<Item = &Sensor> {
        let sensors = self.free.iter().filter_map(|index| self.sensor(*index));
        sensors.filter(move |sensor| sensor.quantity == quantity)
    }

    fn draft(&self, index: usize, quantity: Quantity) -> Draft {
        let depth_cm = self.sensor(index).and_then(Sensor::depth_cm);
        Draft { lead: (index, quantity), others: Vec::new(), depth_cm, node_id: None }
    }

    /// Whether a sensor's unit is known, or else can be told from its values.
    fn has_unit(&self, sensor: &Sensor) -> bool {
        matches!(sensor.quantity, Moisture | Temperature)
            || sensor.details.scale.is_some() && sensor.details.unknown.is_none()
            || self.columns.input.mapping.units.contains_key(role_of(sensor.quantity).name)
    }

    /// The quantity whose columns make the layers: moisture, or with none the next that is there.
    fn lead(&self) -> Option<Quantity> {
        let Columns { headers, input, sparse } = self.columns;
        let is_there = |quantity: Quantity| match input.mapping.columns.get(role_of(quantity).name)
        {
            Some(name) => !sparse || !self.columns.like(name).is_empty(),
            None => self.unmapped(quantity).any(|own| own.is_plain && own.meaning != "temperature"),
        };
        // A table must not pass for one of temperatures or ECs because its moisture is not understood.
        let may_be_moisture = |index: &usize| {
            let header = &headers[*index];
            self.sensor(*index).is_none()
                && hints_at(header, "moisture")
                && !(is_tension(header) || is_pore_water(header) || hints_at(header, "temperature"))
        };
        let lead = Quantity::OF_PROBES.into_iter().find(|own| is_there(*own))?;
        (matches!(lead, Moisture | Tension) || !self.free.iter().any(may_be_moisture))
            .then_some(lead)
    }

    /// The column that a mapping names. `Port 2` is that port's sensor of a quantity.
    fn named(&self, name: &str, quantity: Quantity) -> Result<Option<usize>, String> {
        let port = Header::new(name).parts_of(quantity).port;
        let is_there =
            |own: &&Sensor| port.is_some() && own.port == port && own.quantity == quantity;
        match self.sensors.iter().filter(is_there).collect::<Vec<_>>()[..] {
            [only] if self.columns.like(name).len() != 1 => Ok(Some(only.index)),
            _ => self.columns.named(name),
        }
    }

    fn mapped_depths(&self) -> Result<Vec<Draft>, String> {
        let mut drafts = Vec::new();
        for depth in &self.columns.input.mapping.depths {
            let mut others = Vec::new();
            for (name, quantity) in depth.columns().into_iter().zip(Quantity::OF_PROBES) {
                let index = name.map(|name| self.named(name, quantity)).transpose()?.flatten();
                others.extend(index.map(|index| (index, quantity)));
            }
            let (depth_cm, node_id) = (Some(depth.depth_cm), depth.node_id.clone());
            if !others.is_empty() {
                drafts.push(Draft { lead: others.remove(0), others, depth_cm, node_id });
            }
        }
        Ok(drafts)
    }

    fn drafts(&self, quantity: Quantity) -> Result<Vec<Draft>, String> {
        let (mapping, mut drafts) = (self.columns.input.mapping, Vec::new());
        let draft = |index| self.draft(index, quantity);
        if let Some(name) = mapping.columns.get(role_of(quantity).name) {
            let like = self.columns.like(name);
            if like.len() > 1 {
                return Ok(like.into_iter().map(draft).collect());
            }
            drafts.extend(self.named(name, quantity)?.map(draft));
            let is_given =
                |map: &std::collections::BTreeMap<String, String>| map.contains_key("depth_cm");
            let is_placed = is_given(&mapping.constants) || is_given(&mapping.columns);
            // One depth of a profile does not hide the others.
            if is_placed || drafts.iter().all(|draft| draft.depth_cm.is_none()) {
                return Ok(drafts);
            }
        }
        let mapped_cm = drafts.first().map(|draft| draft.depth_cm);
        let is_placed = |own: &&Sensor| {
            // `VWC` beside `VWC_2` is the first of a series.
            let is_next = |other: &Sensor| {
                other.rank == own.rank && other.depth_cm().is_none() && !other.tag.is_empty()
            };
            own.depth_cm().is_some()
                || (own.tag.is_empty() && !self.unmapped(quantity).any(is_next))
        };
        let mut found: Vec<_> = self.unmapped(quantity).filter(is_placed).collect();
        if let Some(mapped_cm) = mapped_cm {
            found.retain(|own| own.depth_cm().is_some() && own.depth_cm() != mapped_cm);
        } else if found.is_empty() {
            return Ok(self.unmapped(quantity).map(|own| draft(own.index)).collect());
        }
        let rank = |own: &Sensor| (!own.tag.is_empty(), own.rank);
        let is_best = |own: &&&Sensor| {
            !found.iter().any(|other| other.depth_cm() == own.depth_cm() && rank(other) < rank(own))
        };
        drafts.extend(found.iter().filter(is_best).map(|own| draft(own.index)));
        Ok(drafts)
    }

    /// Gives each layer the sensor of a quantity that has its depth or port.
    fn pair(&self, quantity: Quantity, drafts: &mut [Draft]) -> Result<(), String> {
        let is_alone = drafts.len() == 1;
        // Where the others are numbered, as in `VWC, T, VWC_2, T_2`, no number is the first.
        let lead = drafts.first().map_or(Moisture, |draft| draft.lead.1);
        let is_series = [lead, quantity].iter().all(|quantity| {
            let all = self.sensors.iter().filter(|own| own.quantity == *quantity);
            all.clone().any(|own| own.tag == "2")
                && all.filter(|own| own.tag.is_empty()).count() == 1
        });
        if let Some(name) = self.columns.input.mapping.columns.get(role_of(quantity).name) {
            let mapped = self.named(name, quantity)?;
            let mapped_cm = mapped.and_then(|index| self.sensor(index)?.depth_cm());
            // A temperature that names no depth is for every layer that has no other.
            let is_for_all = mapped_cm.is_none() && quantity == Temperature;
            for draft in drafts.iter_mut().filter(|draft| draft.column(quantity).is_none()) {
                if is_alone || is_for_all || mapped_cm == draft.depth_cm {
                    draft.others.extend(mapped.map(|index| (index, quantity)));
                }
            }
        }
        for draft in drafts.iter_mut().filter(|draft| draft.column(quantity).is_none()) {
            let own = self.sensor(draft.lead.0);
            let tag = own.map_or("", |own| own.tag.as_str());
            let depths = [own.and_then(Sensor::depth_cm), draft.depth_cm];
            let fit = |other: &Sensor| {
                let shares_tag =
                    other.tag == tag && (!tag.is_empty() || (own.is_some() && is_series));
                let may_share = shares_tag || tag.is_empty() || other.tag.is_empty();
                let closeness = match other.depth_cm() {
                    // 2 in and 5 cm are one depth.
                    Some(cm)
                        if !depths.iter().flatten().any(|own| (own - cm).abs() <= 0.03 * cm) =>
                    {
                        return None;
                    }
                    Some(_) if other.tag == tag => 0,
                    Some(_) => 2,
                    None if depths[0].is_some_and(|cm| other.tag.parse() == Ok(cm)) => 1,
                    None if shares_tag && depths[0].is_none() => 1,
                    None if is_alone
                        && (other.is_plain || quantity != Temperature)
                        && may_share =>
                    {
                        3 + usize::from(other.tag != tag)
                    }
                    None => return None,
                };
                Some((closeness, other.rank))
            };
            let mut fits: Vec<_> = self
                .unmapped(quantity)
                .filter(|other| self.has_unit(other))
                .filter_map(|other| Some((fit(other)?, other.index)))
                .collect();
            fits.sort_unstable();
            let best = match fits[..] {
                [(best, _), (next, _), ..] if best == next => None,
                _ => fits.first().map(|(_, index)| (*index, quantity)),
            };
            draft.others.extend(best);
        }
        Ok(())
    }

    /// Adds a layer for each depth that has sensors, but none of the leading quantity.
    fn add_other_depths(&self, drafts: &mut Vec<Draft>) -> Result<(), String> {
        let known = drafts.len();
        for quantity in [Tension, Conductivity, Temperature] {
            let mut sensors: Vec<_> = self.unmapped(quantity).collect();
            sensors.sort_by_key(|own| own.rank);
            for own in sensors.iter().filter(|own| own.depth_cm().is_some() && self.has_unit(own)) {
                // `T_50cm` is in the soil if `T_20cm` is. `Temp_2m` may be in the air.
                let is_like =
                    |other: &&Sensor| other.rank == own.rank && is_read(drafts, other.index);
                let is_in_soil = own.is_plain && own.meaning != "temperature"
                    || own.depth_cm() <= Some(100.0) && sensors.iter().any(is_like);
                if !is_in_soil || is_read(drafts, own.index) {
                    continue;
                }
                match drafts.iter().position(|draft| draft.depth_cm == own.depth_cm()) {
                    None => drafts.push(self.draft(own.index, quantity)),
                    Some(at) if at >= known && drafts[at].column(quantity).is_none() => {
                        drafts[at].others.push((own.index, quantity))
                    }
                    Some(_) => {}
                }
            }
        }
        at_most(drafts.len(), MOST_DEPTHS, "a row", "depths")
    }

    fn measure(&self, index: usize, quantity: Quantity) -> Result<Measure, String> {
        let (source, role, header) =
            (Source::Column(index), role_of(quantity), &self.columns.headers[index]);
        let label = quoted(&header.text);
        if quantity == Moisture && is_tension(header) {
            return Err(format!(
                "{label} is a soil water tension, as centibars and kPa are, and not a water \
                 content. No unit turns one into the other: map it as tension"
            ));
        }
        if quantity == Conductivity && is_pore_water(header) {
            return Err(format!(
                "{label} is the conductivity of soil water or of an extract, and not of the bulk \
                 soil. Take it out of the mapping"
            ));
        }
        let measure = match self.sensor(index).filter(|sensor| sensor.quantity == quantity) {
            Some(own) => self.columns.measure_with(source, role, quantity, own.details.clone()),
            None => self.columns.measure_of(source, role, quantity),
        }?;
        if measure.scale.is_none() && matches!(quantity, Tension | Conductivity) {
            return Err(self
                .columns
                .input
                .need(&format!("{label} has no unit"), [ask_unit(quantity)]));
        }
        Ok(measure)
    }

    fn layer(&self, draft: &Draft) -> Result<Layer, String> {
        let Columns { headers, input, .. } = self.columns;
        let [moisture, tension, bulk_ec, temperature] = Quantity::OF_PROBES
            .map(|own| draft.column(own).map(|index| self.measure(index, own)).transpose());
        let (moisture, tension, bulk_ec, temperature) =
            (moisture?, tension?, bulk_ec?, temperature?);
        let lead = [&moisture, &tension, &bulk_ec, &temperature].into_iter().flatten().next();
        let depth_cm = draft.depth_cm.or(lead.and_then(|own| own.depth_cm));
        for (index, _) in draft.columns() {
            input.edit_column(headers, index, |column| column.depth_cm = depth_cm);
        }
        let is_potential = draft.column(Tension).is_some_and(|index| {
            let is_mapped = !self.free.contains(&index)
                || input.mapping.depths.iter().any(|depth| depth.tension.is_some());
            is_mapped || self.sensor(index).is_none_or(|own| own.meaning == "potential")
        });
        let node_id = draft.node_id.clone();
        Ok(Layer { moisture, tension, bulk_ec, temperature, is_potential, depth_cm, node_id })
    }
}
