//! The start of a connection: a login, or a request to cancel another connection's query.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion_postgres::pgwire::api::auth::sasl::SASLAuthStartupHandler;
use datafusion_postgres::pgwire::api::auth::sasl::scram::{
    SCRAM_ITERATIONS, ScramAuth, gen_salted_password, random_nonce,
};
use datafusion_postgres::pgwire::api::auth::{
    self, AuthSource, LoginInfo, Password, ServerParameterProvider, StartupHandler,
};
use datafusion_postgres::pgwire::api::{
    ClientInfo, PgWireConnectionState, PidSecretKeyGenerator, RandomPidSecretKeyGenerator,
};
use datafusion_postgres::pgwire::error::{PgWireError, PgWireResult};
use datafusion_postgres::pgwire::messages::PgWireFrontendMessage;
use datafusion_postgres::pgwire::messages::startup::Startup;
use datafusion_postgres::pgwire::tokio::server::negotiate_tls;
use tokio::net::TcpStream;
use tokio::sync::OwnedSemaphorePermit;

use super::wire::{Socket, Wire};
use super::{MOST_CONNECTIONS, Server, session};
use crate::refusal::Refusal;

/// Rows are written to the socket in pieces of this size.
const WRITE_BYTES: usize = 64 << 10;

/// The token, salted for SCRAM-SHA-256, by which it never crosses the network.
pub(super) struct Token(Password);

impl Token {
    pub fn new(token: &str) -> Token {
        let salt = random_nonce().into_bytes();
        let salted = gen_salted_password(token, &salt, SCRAM_ITERATIONS);
        Token(Password::new(Some(salt), salted))
    }
}

impl std::fmt::Debug for Token {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Token")
    }
}

#[async_trait]
impl AuthSource for Token {
    async fn get_password(&self, _: &LoginInfo) -> PgWireResult<Password> {
        Ok(self.0.clone())
    }
}

struct Announced;

impl ServerParameterProvider for Announced {
    fn server_parameters<C: ClientInfo>(&self, _: &C) -> Option<HashMap<String, String>> {
        Some(session::FIXED.iter().map(|(name, is)| (name.to_string(), is.to_string())).collect())
    }
}

/// The client's wire and its seat, if it is let in.
///
/// Anything else gets no answer. An HTTP request's first four bytes, read as a length, are far
/// beyond what a start-up message may have.
pub(super) async fn log_in(
    socket: TcpStream,
    server: &Server,
) -> Option<(Wire<impl Socket + use<>>, OwnedSemaphorePermit)> {
    let mut socket = negotiate_tls::<()>(socket, None).await.ok()??;
    socket.set_backpressure_boundary(WRITE_BYTES);
    let mut wire = Wire::new(socket, |socket| socket.read_buffer().len());
    let startup = match wire.receive().await? {
        PgWireFrontendMessage::Startup(startup) => startup,
        PgWireFrontendMessage::CancelRequest(request) => {
            server.cancels.cancel(request.pid, &request.secret_key).await;
            return None;
        }
        _ => return None,
    };
    let Ok(seat) = server.seats.clone().try_acquire_owned() else {
        let message = format!("all {MOST_CONNECTIONS} connections are in use");
        wire.send_last(Refusal::new("53300", message)).await;
        return None;
    };
    let logged_in = match &server.password {
        Some(token) => ask_for(token, &mut wire, startup).await,
        None => let_in(&mut wire.socket, &startup).await,
    };
    if let Err(error) = logged_in {
        let refusal = match error {
            PgWireError::InvalidPassword(_) => {
                Refusal::new("28P01", "password authentication failed: the password is the token")
            }
            other => Refusal::new("08P01", other),
        };
        wire.send_last(refusal).await;
        return None;
    }
    let (process, key) = wire.socket.pid_and_secret_key();
    wire.cancels = Some(server.cancels.register(process, key));
    Some((wire, seat))
}

async fn ask_for(
    token: &Arc<Token>,
    wire: &mut Wire<impl Socket>,
    startup: Startup,
) -> PgWireResult<()> {
    let scram =
        SASLAuthStartupHandler::new(Arc::new(Announced)).with_scram(ScramAuth::new(token.clone()));
    scram.on_startup(&mut wire.socket, PgWireFrontendMessage::Startup(startup)).await?;
    while !matches!(wire.socket.state(), PgWireConnectionState::ReadyForQuery) {
        let Some(step @ PgWireFrontendMessage::PasswordMessageFamily(_)) = wire.receive().await
        else {
            return Err(PgWireError::InvalidSASLState);
        };
        scram.on_startup(&mut wire.socket, step).await?;
    }
    Ok(())
}

async fn let_in(socket: &mut impl Socket, startup: &Startup) -> PgWireResult<()> {
    auth::protocol_negotiation(socket, startup).await?;
    let (process, key) = RandomPidSecretKeyGenerator::default().generate(socket);
    socket.set_pid_and_secret_key(process, key);
    auth::finish_authentication(socket, &Announced).await
}
