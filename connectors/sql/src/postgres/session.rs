//! One connection's settings, and the statements about them that drivers send.

use std::collections::HashMap;

use datafusion::sql::sqlparser::ast::{
    ContextModifier, Expr, Reset, Set, Statement, TransactionIsolationLevel, TransactionMode,
};

use super::dialect::Zone;
use crate::refusal::Refusal;
use crate::statement::bare_name;

/// The release whose catalogue datafusion-postgres imitates.
pub(super) const VERSION: &str = "16.6";

/// The one setting that changes results.
pub(super) const TIME_ZONE: &str = "TimeZone";

/// How results are written and read. Clients are told these when they log in.
pub(super) const FIXED: [(&str, &str); 10] = [
    ("server_version", VERSION),
    ("server_version_num", "160006"),
    ("server_encoding", "UTF8"),
    ("client_encoding", "UTF8"),
    ("DateStyle", "ISO, YMD"),
    ("IntervalStyle", "postgres"),
    ("integer_datetimes", "on"),
    ("standard_conforming_strings", "on"),
    ("max_identifier_length", "63"),
    ("transaction_isolation", "read committed"),
];

/// What a client may set, with the defaults. None of these changes a result.
const FREE: [(&str, &str); 8] = [
    ("application_name", ""),
    ("client_min_messages", "notice"),
    ("default_transaction_read_only", "on"),
    ("transaction_read_only", "on"),
    ("extra_float_digits", "1"),
    ("idle_in_transaction_session_timeout", "0"),
    ("lock_timeout", "0"),
    ("search_path", "public"),
];

/// A statement that the connection answers by itself.
pub(super) enum Command {
    Set {
        name: String,
        /// `None` for its default.
        value: Option<String>,
        /// Whether it lasts only to the end of the transaction.
        is_local: bool,
    },
    /// One setting, or all.
    Reset(Option<String>),
    Begin,
    Commit,
    Rollback,
    /// One prepared statement, or all.
    Deallocate(Option<String>),
    Discard,
    /// Has no effect where nothing is written. With its tag.
    Nothing(&'static str),
}

impl Command {
    pub fn of(statement: &Statement) -> Result<Option<Command>, Refusal> {
        Ok(Some(match statement {
            Statement::Set(Set::SingleAssignment { scope, variable, values, .. }) => {
                set(&variable.to_string(), values, *scope == Some(ContextModifier::Local))
            }
            Statement::Set(Set::SetTimeZone { value, local }) => {
                set("timezone", std::slice::from_ref(value), *local)
            }
            Statement::Set(Set::SetNames { charset_name, .. }) => {
                set("client_encoding", &[Expr::Identifier(charset_name.clone())], false)
            }
            Statement::Set(Set::SetTransaction { modes, snapshot: None, .. }) => {
                check_isolation(modes)?;
                Command::Nothing("SET")
            }
            Statement::Reset(reset) => Command::Reset(match &reset.reset {
                Reset::ALL => None,
                Reset::ConfigurationParameter(name) => Some(bare_name(name)),
            }),
            Statement::StartTransaction { modes, statements, .. } if statements.is_empty() => {
                check_isolation(modes)?;
                Command::Begin
            }
            Statement::Commit { .. } => Command::Commit,
            Statement::Rollback { savepoint: None, .. } => Command::Rollback,
            Statement::Rollback { .. } => Command::Nothing("ROLLBACK"),
            Statement::Savepoint { .. } => Command::Nothing("SAVEPOINT"),
            Statement::ReleaseSavepoint { .. } => Command::Nothing("RELEASE"),
            Statement::Deallocate { name, .. } => {
                let is_all = name.quote_style.is_none() && name.value.eq_ignore_ascii_case("all");
                Command::Deallocate((!is_all).then(|| name.value.clone()))
            }
            Statement::Discard { .. } => Command::Discard,
            _ => return Ok(None),
        }))
    }
}

fn set(name: &str, values: &[Expr], is_local: bool) -> Command {
    let text = |value: &Expr| match value {
        Expr::Value(value) => value.clone().into_string().unwrap_or_else(|| value.to_string()),
        Expr::Identifier(word) => word.value.clone(),
        other => other.to_string(),
    };
    let name = name.trim_matches('"').to_lowercase();
    let value = values.iter().map(text).collect::<Vec<_>>().join(", ");
    let is_default = value.eq_ignore_ascii_case("default")
        || name == "timezone" && value.eq_ignore_ascii_case("local");
    Command::Set { name, value: (!is_default).then_some(value), is_local }
}

/// A client that asks for one snapshot across statements must not believe that it has it.
fn check_isolation(modes: &[TransactionMode]) -> Result<(), Refusal> {
    use TransactionIsolationLevel::{ReadCommitted, ReadUncommitted};
    let is_offered = |mode: &TransactionMode| match mode {
        TransactionMode::IsolationLevel(level) => matches!(level, ReadCommitted | ReadUncommitted),
        TransactionMode::AccessMode(_) => true,
    };
    let message = "each statement sees the newest rows: only READ COMMITTED is supported";
    modes.iter().all(is_offered).then_some(()).ok_or_else(|| Refusal::new("0A000", message))
}

/// A setting's name as PostgreSQL writes it.
pub(super) fn spelled(name: &str) -> &str {
    let mut known = FIXED.iter().map(|(known, _)| *known).chain([TIME_ZONE]);
    known.find(|known| known.eq_ignore_ascii_case(name)).unwrap_or(name)
}

/// What a client has set.
#[derive(Clone)]
pub(super) struct Settings {
    free: HashMap<String, String>,
    /// With its name.
    zone: (Zone, String),
    /// The zone that it logged in with.
    default_zone: (Zone, String),
}

impl Settings {
    /// From the parameters of a login. The zone may be one of them, or among the `options`.
    pub fn at_login<'a>(
        parameters: impl Iterator<Item = (&'a String, &'a String)>,
    ) -> Result<Settings, Refusal> {
        let (mut own, mut among_options) = (None, None);
        for (name, value) in parameters {
            if name.eq_ignore_ascii_case(TIME_ZONE) {
                own = Some(value.as_str());
            } else if name == "options" {
                let set = value.split_whitespace().filter_map(|option| option.split_once('='));
                let is_zone = |name: &str| {
                    name.trim_start_matches("--")
                        .trim_start_matches("-c")
                        .eq_ignore_ascii_case(TIME_ZONE)
                };
                among_options =
                    set.filter(|(name, _)| is_zone(name)).map(|(_, zone)| zone).next_back();
            }
        }
        let zone = Zone::of_setting(own.or(among_options).unwrap_or("UTC"))?;
        Ok(Settings { free: HashMap::new(), default_zone: zone.clone(), zone })
    }

    pub fn zone(&self) -> Zone {
        self.zone.0
    }

    pub fn zone_name(&self) -> &str {
        &self.zone.1
    }

    pub fn get(&self, name: &str) -> Result<&str, Refusal> {
        let name = name.to_lowercase();
        let value = self.free.get(&name).map(String::as_str);
        let value = value.or((name == "timezone").then(|| self.zone_name()));
        let value = value.or(find(&FREE, &name)).or(find(&FIXED, &name));
        value.ok_or_else(|| Refusal::new("42704", format!("there is no setting {name}")))
    }

    /// `None` is the default.
    pub fn set(&mut self, name: &str, value: Option<&str>) -> Result<(), Refusal> {
        let Some(value) = value else {
            self.reset(Some(name));
            return Ok(());
        };
        if name == "timezone" {
            self.zone = Zone::of_setting(value)?;
            return Ok(());
        }
        if find(&FREE, name).is_some() {
            self.free.insert(name.to_string(), value.to_string());
            return Ok(());
        }
        let plain = value.to_lowercase().replace(['-', ' '], "");
        let changes_nothing = match name {
            "client_encoding" => matches!(&*plain, "utf8" | "unicode"),
            "datestyle" => plain.starts_with("iso"),
            _ => find(&FIXED, name).is_some_and(|fixed| fixed.eq_ignore_ascii_case(value)),
        };
        let message = match name {
            _ if changes_nothing => return Ok(()),
            "statement_timeout" => "the time limit is query_time under [server]".to_string(),
            _ => "the server decides it".to_string(),
        };
        Err(Refusal::new("55P02", format!("{name} cannot be set: {message}")))
    }

    pub fn reset(&mut self, name: Option<&str>) {
        self.free.retain(|set, _| name.is_some_and(|name| name != set));
        if name.is_none_or(|name| name == "timezone") {
            self.zone = self.default_zone.clone();
        }
    }
}

fn find(settings: &[(&str, &'static str)], name: &str) -> Option<&'static str> {
    settings.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, value)| *value)
}
