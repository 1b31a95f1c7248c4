//! The messages of a client that has logged in, in the simple and the extended protocol.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use datafusion::sql::sqlparser::ast::Statement;
use pgwire::api::results::Tag;
use pgwire::messages::data::ParameterDescription;
use pgwire::messages::extendedquery::{
    Bind, BindComplete, Close, CloseComplete, Describe, Execute, Parse, ParseComplete,
    TARGET_TYPE_BYTE_STATEMENT,
};
use pgwire::messages::response::{EmptyQueryResponse, ReadyForQuery, TransactionStatus};
use pgwire::messages::startup::ParameterStatus;
use pgwire::messages::{PgWireBackendMessage as Reply, PgWireFrontendMessage as Message};
use soilflow_access::Pass;

use super::portal::{Columns, Cursor, Portal, Prepared};
use super::session::{Command, Settings, TIME_ZONE};
use super::translate::{self, Request};
use super::wire::{Socket, Wire};
use super::{Server, values};
use crate::refusal::Refusal;

/// Drivers keep up to 512 prepared.
const MOST_STATEMENTS: usize = 1024;
const MOST_STATEMENT_BYTES: usize = 4 << 20;
const MOST_PORTALS: usize = 16;
/// A client that has stopped reading is not told why its connection ends.
const FAREWELL_TIME: Duration = Duration::from_secs(1);

type Done = Result<(), Refusal>;

pub(super) struct Connection<S> {
    wire: Wire<S>,
    server: Arc<Server>,
    settings: Settings,
    statements: HashMap<String, Arc<Prepared>>,
    portals: HashMap<String, Portal>,
    /// Nothing is written, so an error does not spoil it.
    transaction: Option<Transaction>,
    /// The zone that the client was last told of.
    announced_zone: String,
}

/// The settings that follow each way to end a transaction.
struct Transaction {
    committed: Settings,
    rolled_back: Settings,
    /// Whether it has no `BEGIN`, and ends with its message.
    is_implied: bool,
}

impl<S: Socket> Connection<S> {
    pub fn new(wire: Wire<S>, server: Arc<Server>, settings: Settings) -> Self {
        let (statements, portals, transaction) = Default::default();
        let announced_zone = settings.zone_name().into();
        Connection { wire, server, settings, statements, portals, transaction, announced_zone }
    }

    /// Answers until the client leaves, or may no longer read. Its queries end with it.
    pub async fn serve(mut self, pass: Pass) {
        let access = Arc::clone(&self.server.access);
        tokio::select! {
            biased;
            () = access.revoked(pass) => {}
            () = self.converse() => return,
        }
        self.portals.clear();
        let refusal = Refusal::new("28000", "the farm's users have changed: log in again");
        let _ = tokio::time::timeout(FAREWELL_TIME, self.wire.send_last(refusal)).await;
    }

    async fn converse(&mut self) {
        // After an error in the extended protocol, all up to the next `Sync` is skipped.
        let mut is_skipping = false;
        while let Some(message) = self.wire.receive().await {
            let ends_exchange = matches!(message, Message::Query(_) | Message::Sync(_));
            if is_skipping && !matches!(message, Message::Sync(_)) {
                continue;
            }
            let done = self.answer(message).await;
            is_skipping = done.is_err() && !ends_exchange;
            // A failure to write closes the wire, which ends the loop.
            if let Err(refusal) = done {
                let _ = self.wire.send_error(refusal).await;
            }
            if ends_exchange {
                let _ = self.be_ready().await;
            }
        }
    }

    async fn answer(&mut self, message: Message) -> Done {
        match message {
            Message::Query(query) => self.query(&query.query).await,
            Message::Parse(parse) => self.parse(parse).await,
            Message::Bind(bind) => self.bind(bind).await,
            Message::Describe(describe) => self.describe(describe).await,
            Message::Execute(execute) => self.execute(execute).await,
            Message::Close(close) => self.close(close).await,
            Message::Flush(_) => self.wire.flush().await,
            Message::Sync(_) => Ok(()),
            _ => Err(Refusal::new("08P01", "that message is not expected here")),
        }
    }

    async fn be_ready(&mut self) -> Done {
        if self.announced_zone != self.settings.zone_name() {
            self.announced_zone = self.settings.zone_name().into();
            let changed = ParameterStatus::new(TIME_ZONE.into(), self.announced_zone.clone());
            self.wire.send(Reply::ParameterStatus(changed)).await?;
        }
        let status = if self.transaction.is_some() {
            // No client resumes it, and a query that it left unread would keep its turn.
            self.portals.remove("");
            TransactionStatus::Transaction
        } else {
            self.portals.clear();
            TransactionStatus::Idle
        };
        self.wire.send(Reply::ReadyForQuery(ReadyForQuery::new(status))).await?;
        self.wire.flush().await
    }

    async fn query(&mut self, sql: &str) -> Done {
        let statements = self.server.catalog.parse(sql)?;
        if statements.is_empty() {
            return self.wire.send(Reply::EmptyQueryResponse(EmptyQueryResponse::new())).await;
        }
        // Statements that are sent together are one transaction, as far as `SET LOCAL` goes.
        let is_implied = statements.len() > 1 && self.transaction.is_none();
        if is_implied {
            self.begin(true);
        }
        let done = self.run_all(statements).await;
        if self.transaction.as_ref().is_some_and(|transaction| transaction.is_implied) {
            self.end(done.is_ok());
        }
        done
    }

    fn begin(&mut self, is_implied: bool) {
        let (committed, rolled_back) = (self.settings.clone(), self.settings.clone());
        self.transaction
            .get_or_insert(Transaction { committed, rolled_back, is_implied })
            .is_implied = is_implied;
    }

    fn end(&mut self, is_committed: bool) {
        if let Some(Transaction { committed, rolled_back, .. }) = self.transaction.take() {
            self.settings = if is_committed { committed } else { rolled_back };
        }
        self.portals.clear();
    }

    /// The settings that a change applies to. Outside a transaction, a local one has no effect.
    fn settings_to_change(&mut self, is_local: bool) -> impl Iterator<Item = &mut Settings> {
        let now = Some(&mut self.settings).filter(|_| !is_local || self.transaction.is_some());
        let after = self.transaction.as_mut().filter(|_| !is_local);
        now.into_iter().chain(after.map(|transaction| &mut transaction.committed))
    }

    async fn run_all(&mut self, statements: Vec<Statement>) -> Done {
        for statement in statements {
            match translate::request(statement, &self.server.catalog, &self.settings)? {
                Request::Command(command) => self.obey(command).await?,
                Request::Query(query) => {
                    let opening = Cursor::open(&self.server, query, Vec::new(), None);
                    let mut cursor = self.wire.attend(opening).await??;
                    self.wire.send(Columns::description(Some(&cursor.columns))).await?;
                    cursor.send(&mut self.wire, None).await?;
                }
            }
        }
        Ok(())
    }

    async fn obey(&mut self, command: Command) -> Done {
        let tag = match command {
            Command::Set { name, value, is_local } => {
                self.settings_to_change(is_local)
                    .try_for_each(|it| it.set(&name, value.as_deref()))?;
                "SET"
            }
            Command::Reset(name) => {
                self.settings_to_change(false).for_each(|it| it.reset(name.as_deref()));
                "RESET"
            }
            Command::Begin => {
                self.begin(false);
                "BEGIN"
            }
            Command::Commit => {
                self.end(true);
                "COMMIT"
            }
            Command::Rollback => {
                self.end(false);
                "ROLLBACK"
            }
            Command::Deallocate(Some(name)) => {
                self.statements.remove(&name);
                "DEALLOCATE"
            }
            Command::Deallocate(None) => {
                self.statements.clear();
                "DEALLOCATE ALL"
            }
            Command::Discard => {
                self.settings_to_change(false).for_each(|it| it.reset(None));
                (self.statements, self.portals) = Default::default();
                "DISCARD ALL"
            }
            Command::Nothing(tag) => tag,
        };
        self.wire.send(Reply::CommandComplete(Tag::new(tag).into())).await
    }

    async fn parse(&mut self, mut parse: Parse) -> Done {
        let name = parse.name.take().unwrap_or_default();
        self.statements.remove(&name);
        let bytes = self.statements.iter().map(|(name, held)| name.len() + held.sql.len());
        if self.statements.len() >= MOST_STATEMENTS || bytes.sum::<usize>() > MOST_STATEMENT_BYTES {
            return Err(Refusal::too_large("too many statements are prepared: deallocate some"));
        }
        let prepared =
            self.wire.attend(Prepared::new(&self.server, &self.settings, parse)).await??;
        self.statements.insert(name, Arc::new(prepared));
        self.wire.send(Reply::ParseComplete(ParseComplete::new())).await
    }

    async fn bind(&mut self, bind: Bind) -> Done {
        let prepared = self.statement(bind.statement_name.as_deref())?;
        let values = values::parameters(&bind, &prepared.parameters, self.settings.zone())?;
        let formats = &bind.result_column_format_codes;
        let columns = prepared.columns.as_ref().map(|c| Columns::new(c, formats)).transpose()?;
        let name = bind.portal_name.unwrap_or_default();
        self.portals.remove(&name);
        if self.portals.len() >= MOST_PORTALS {
            return Err(Refusal::too_large("too many portals are open: close some"));
        }
        self.portals.insert(name, Portal { prepared, values, columns, cursor: None });
        self.wire.send(Reply::BindComplete(BindComplete::new())).await
    }

    async fn describe(&mut self, describe: Describe) -> Done {
        let name = describe.name.unwrap_or_default();
        let columns = if describe.target_type == TARGET_TYPE_BYTE_STATEMENT {
            let prepared = self.statement(Some(&name))?;
            let types = prepared.parameters.iter().map(|parameter| parameter.oid()).collect();
            self.wire.send(Reply::ParameterDescription(ParameterDescription::new(types))).await?;
            prepared.columns.as_ref().map(|columns| Columns::new(columns, &[])).transpose()?
        } else {
            self.portals.get(&name).ok_or_else(|| no_portal(&name))?.columns.clone()
        };
        self.wire.send(Columns::description(columns.as_ref())).await
    }

    async fn execute(&mut self, execute: Execute) -> Done {
        let name = execute.name.unwrap_or_default();
        // Taken out, so that an error ends its query.
        let mut portal = self.portals.remove(&name).ok_or_else(|| no_portal(&name))?;
        let mut cursor = match portal.cursor.take() {
            Some(cursor) => cursor,
            None => match portal.prepared.request(&self.server, &self.settings)? {
                Some(Request::Query(query)) => {
                    let (values, columns) = (portal.values.split_off(0), portal.columns.clone());
                    let opening = Cursor::open(&self.server, query, values, columns);
                    self.wire.attend(opening).await??
                }
                Some(Request::Command(command)) => return self.obey(command).await,
                None => return self.query("").await,
            },
        };
        let most = usize::try_from(execute.max_rows).ok().filter(|most| *most > 0);
        cursor.send(&mut self.wire, most).await?;
        portal.cursor = Some(cursor);
        self.portals.insert(name, portal);
        Ok(())
    }

    async fn close(&mut self, close: Close) -> Done {
        let name = close.name.unwrap_or_default();
        if close.target_type == TARGET_TYPE_BYTE_STATEMENT {
            self.statements.remove(&name);
        } else {
            self.portals.remove(&name);
        }
        self.wire.send(Reply::CloseComplete(CloseComplete::new())).await
    }

    fn statement(&self, name: Option<&str>) -> Result<Arc<Prepared>, Refusal> {
        let name = name.unwrap_or_default();
        let unknown = || Refusal::new("26000", format!("no statement {name:?} is prepared"));
        self.statements.get(name).cloned().ok_or_else(unknown)
    }
}

fn no_portal(name: &str) -> Refusal {
    Refusal::new("34000", format!("there is no portal {name:?}"))
}
