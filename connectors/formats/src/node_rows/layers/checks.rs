//! What keeps a table's layers from being read until a mapping says more.

use serde_json::{Value, json};

use super::{Draft, Finder, is_read};
use crate::advice::Setting;
use crate::input::quoted;
use crate::node_rows::plan::{TEMPERATURE, role_of};
use crate::node_rows::sensors::{Sensor, may_be_soil_temperature};
use crate::units::Quantity::{Moisture, Temperature};

impl Finder<'_> {
    fn labels(&self, indices: impl Iterator<Item = usize>) -> String {
        let labels = indices.take(12).map(|index| quoted(&self.columns.headers[index].text));
        labels.collect::<Vec<_>>().join(", ")
    }

    /// The layers as a mapping's `depths`. `temperature` stands in for those that are lacking.
    fn depths(&self, drafts: &[Draft], temperature: Option<usize>) -> Setting {
        let entry = |draft: &Draft| {
            let mut entry = json!({ "depth_cm": draft.depth_cm });
            for (index, quantity) in
                temperature.map(|own| (own, Temperature)).into_iter().chain(draft.columns())
            {
                entry[role_of(quantity).name] = self.columns.reference(index);
            }
            if let Some(node_id) = &draft.node_id {
                entry["node_id"] = node_id.as_str().into();
            }
            entry
        };
        Setting::key("depths", drafts.iter().map(entry).collect::<Value>())
    }

    /// Fails if two sensors would be stored as one sensor's.
    pub(super) fn check_places(&self, drafts: &[Draft]) -> Result<(), String> {
        let shares_place = |draft: &&Draft| {
            let place = (draft.depth_cm, &draft.node_id);
            drafts.iter().filter(|own| (own.depth_cm, &own.node_id) == place).count() > 1
        };
        let labels = self.labels(drafts.iter().filter(shares_place).map(|draft| draft.lead.0));
        if labels.is_empty() {
            return Ok(());
        }
        let name = role_of(drafts[0].lead.1).name;
        let problem = format!("the columns {labels} hold {name}, and no depth tells them apart");
        let question = "give each sensor's depth. Leave out those that are not wanted, and give \
                        those that share a depth a node_id each";
        Err(self.columns.input.need(&problem, [self.depths(drafts, None).ask(question)]))
    }

    /// Fails if a moisture has no temperature while a column that may hold it is not read.
    pub(super) fn check_temperatures(&self, drafts: &[Draft]) -> Result<(), String> {
        let has_temperature = |draft: &Draft| draft.column(Temperature).is_some();
        let lacking =
            drafts.iter().find(|draft| draft.lead.1 == Moisture && !has_temperature(draft));
        let Some(lacking) = lacking else { return Ok(()) };
        let has_any = drafts.iter().any(has_temperature);
        let tag_of = |index| self.sensor(index).map(|own| own.tag.as_str());
        let may_be_its = |index: &usize| match self.sensor(*index) {
            Some(own) if own.quantity != Temperature => false,
            // A thermometer at another depth, or on the port of a moisture that is left out.
            Some(own)
                if has_any && own.depth_cm().is_some_and(|cm| Some(cm) != lacking.depth_cm) =>
            {
                false
            }
            Some(own) => {
                let is_others = |other: &Sensor| {
                    other.tag == own.tag && tag_of(lacking.lead.0) != Some(own.tag.as_str())
                };
                own.tag.is_empty()
                    || !self
                        .sensors
                        .iter()
                        .filter(|other| other.quantity == Moisture)
                        .any(is_others)
            }
            None => may_be_soil_temperature(&self.columns.headers[*index]),
        };
        let unread: Vec<usize> = self
            .free
            .iter()
            .copied()
            .filter(|own| !is_read(drafts, *own))
            .filter(may_be_its)
            .collect();
        let Some(first) = unread.first().copied() else { return Ok(()) };
        let problem = format!(
            "{} may be the soil temperature beside {}, without which frost passes for drought",
            self.labels(unread.iter().copied()),
            self.labels([lacking.lead.0].into_iter())
        );
        let read = match drafts {
            [_] => Setting::entry("columns", TEMPERATURE.name, self.columns.reference(first)),
            _ => self.depths(drafts, Some(first)),
        };
        let all: Value = unread.iter().map(|index| self.columns.reference(*index)).collect();
        let settings = [
            read.ask("if that temperature is the soil's there"),
            Setting::key("ignore", all).ask("or else this"),
        ];
        Err(self.columns.input.need(&problem, settings))
    }
}
