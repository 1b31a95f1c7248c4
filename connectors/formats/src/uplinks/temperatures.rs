//! Temperatures among the fields of an unknown decoder. Without one, frozen soil passes for dry.

use serde_json::Value;

use super::fields::paths;
use crate::account::{Account, ColumnAccount, Holds};
use crate::input::Input;

fn temperatures(fields: &Value) -> impl Iterator<Item = String> {
    paths(fields).into_iter().filter(|path| path.to_lowercase().contains("temp"))
}

/// The one field that is named as the soil's temperature, unless its name hints at Fahrenheit.
pub(super) fn of_the_soil(fields: &Value) -> Option<String> {
    let mut named = temperatures(fields).filter(|path| path.to_lowercase().contains("soil"));
    let only = named.next().filter(|_| named.next().is_none())?;
    Some(only).filter(|path| !path.ends_with(['f', 'F']) && !path.contains("ahrenheit"))
}

/// Enters the temperatures in the account: `read` as the soil's, or else all as not read.
pub(super) fn account(fields: &Value, read: Option<&str>, input: Input) {
    if !input.is_accounted() {
        return;
    }
    let column = |path: String| ColumnAccount {
        read_as: read.map(|_| "soil_temperature".into()),
        holds: Holds::Numbers,
        header: path.clone(),
        label: path,
        ..ColumnAccount::default()
    };
    let columns = match read {
        Some(path) => vec![column(path.into())],
        None => temperatures(fields).map(column).collect(),
    };
    let mut account = Account { columns, ..Account::default() };
    account.ignore(input.mapping);
    input.add_account(&account);
}
