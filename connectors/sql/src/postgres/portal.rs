//! Prepared statements, and the portals that run them.

use std::sync::Arc;

use arrow::datatypes::{DataType, Schema, SchemaRef};
use arrow_pg::datatypes::{arrow_schema_to_pg_fields, field_into_pg_type};
use datafusion::common::ScalarValue;
use pgwire::api::Type;
use pgwire::api::portal::Format;
use pgwire::api::results::{FieldInfo, Tag};
use pgwire::messages::PgWireBackendMessage as Reply;
use pgwire::messages::data::{DataRow, NoData, RowDescription};
use pgwire::messages::extendedquery::{Parse, PortalSuspended};

use super::dialect::Zone;
use super::session::Settings;
use super::translate::{self, Query, Request};
use super::wire::{Socket, Wire};
use super::{Server, rows, values};
use crate::job::Output;
use crate::refusal::Refusal;
use crate::{Rows, plan};

/// A statement's text and types. It is planned anew for each run, and so sees the newest rows.
pub(super) struct Prepared {
    pub sql: String,
    declared: Vec<Option<Type>>,
    pub parameters: Vec<Type>,
    /// `None` if it gives no rows.
    pub columns: Option<SchemaRef>,
}

impl Prepared {
    pub async fn new(server: &Server, settings: &Settings, parse: Parse) -> Result<Self, Refusal> {
        let declared = |oid: &u32| Type::from_oid(*oid).filter(|given| *given != Type::UNKNOWN);
        let declared: Vec<_> = parse.type_oids.iter().map(declared).collect();
        let parameters = declared.iter().map(|given| given.clone().unwrap_or(Type::TEXT)).collect();
        let mut prepared = Prepared { sql: parse.query, declared, parameters, columns: None };
        let Some(Request::Query(Query { statement, state, .. })) =
            prepared.request(server, settings)?
        else {
            return Ok(prepared);
        };
        let describe = |_, output: Output<_>| async move {
            let plan = plan::logical(&state, *statement).await?;
            output.send((plan::parameters(&plan)?, plan.schema().inner().clone())).await
        };
        let mut job = server.engine.start(describe).await?;
        let (inferred, columns) = job.first().await?;
        for (id, field) in inferred {
            let unnumbered = || Refusal::new("42P02", format!("there is no parameter {id}"));
            let index = values::parameter_index(&id).ok_or_else(unnumbered)?;
            prepared.parameters.resize(prepared.parameters.len().max(index + 1), Type::TEXT);
            let is_declared = prepared.declared.get(index).is_some_and(Option::is_some);
            let field = field.filter(|field| !is_declared && *field.data_type() != DataType::Null);
            if let Some(Ok(inferred)) = field.as_ref().map(field_into_pg_type) {
                prepared.parameters[index] = inferred;
            }
        }
        prepared.columns = Some(values::sendable(&columns));
        Ok(prepared)
    }

    /// `None` if the text is empty.
    pub fn request(&self, server: &Server, set: &Settings) -> Result<Option<Request>, Refusal> {
        let mut statements = server.catalog.parse(&self.sql)?;
        if statements.len() > 1 {
            return Err(Refusal::new("42601", "a prepared statement can hold only one statement"));
        }
        let Some(mut statement) = statements.pop() else { return Ok(None) };
        values::declare(&mut statement, &self.declared)?;
        translate::request(statement, &server.catalog, set).map(Some)
    }
}

/// A result's columns, as a client is told them.
#[derive(Clone)]
pub(super) struct Columns {
    schema: SchemaRef,
    fields: Arc<Vec<FieldInfo>>,
}

impl Columns {
    /// `formats` are the protocol's codes: none for text, one for all, or one for each.
    pub fn new(schema: &Schema, formats: &[i16]) -> Result<Columns, Refusal> {
        let format = match formats {
            [] => Format::UnifiedText,
            [all] => Format::from(*all),
            each if each.len() == schema.fields().len() => Format::Individual(each.to_vec()),
            _ => return Err(Refusal::new("08P01", "the formats do not match the columns")),
        };
        let schema = values::sendable(schema);
        let fields = arrow_schema_to_pg_fields(&schema, &format, None);
        Ok(Columns { schema, fields: Arc::new(fields.map_err(|e| Refusal::new("0A000", e))?) })
    }

    pub fn description(columns: Option<&Columns>) -> Reply {
        let Some(columns) = columns else { return Reply::NoData(NoData::new()) };
        Reply::RowDescription(RowDescription::new(columns.fields.iter().map(Into::into).collect()))
    }
}

/// A prepared statement with its values.
pub(super) struct Portal {
    pub prepared: Arc<Prepared>,
    pub values: Vec<ScalarValue>,
    pub columns: Option<Columns>,
    /// Once it has been started.
    pub cursor: Option<Cursor>,
}

/// A running query, and how far its rows have been sent.
pub(super) struct Cursor {
    rows: Rows,
    pub columns: Columns,
    zone: Zone,
    unsent: Box<dyn Iterator<Item = Result<DataRow, Refusal>> + Send>,
}

impl Cursor {
    /// Starts a query, whose rows are sent as `columns` if the client has been told of those.
    pub async fn open(
        server: &Server,
        Query { statement, state, zone }: Query,
        values: Vec<ScalarValue>,
        columns: Option<Columns>,
    ) -> Result<Cursor, Refusal> {
        let rows = server.engine.run(state, move || Ok(*statement), values).await?;
        let columns = columns.map_or_else(|| Columns::new(&rows.schema(), &[]), Ok)?;
        Ok(Cursor { rows, columns, zone, unsent: Box::new(std::iter::empty()) })
    }

    /// Sends rows as they come, up to `most` if that is given.
    pub async fn send(
        &mut self,
        wire: &mut Wire<impl Socket>,
        most: Option<usize>,
    ) -> Result<(), Refusal> {
        let mut sent = 0;
        while Some(sent) != most {
            if let Some(row) = self.unsent.next() {
                wire.send(Reply::DataRow(row?)).await?;
                sent += 1;
            } else if let Some(batch) = wire.attend(self.rows.job.next()).await? {
                let batch = values::conform(&batch?, &self.columns.schema)?;
                self.unsent =
                    Box::new(rows::encode(self.columns.fields.clone(), batch, self.zone)?);
            } else {
                let tag = Tag::new("SELECT").with_rows(sent);
                return wire.send(Reply::CommandComplete(tag.into())).await;
            }
        }
        wire.send(Reply::PortalSuspended(PortalSuspended::new())).await
    }
}
