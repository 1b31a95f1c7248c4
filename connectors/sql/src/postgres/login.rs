//! The start of a connection: a login, or a request to cancel another connection's query.

use std::collections::HashMap;

use pgwire::api::auth::sasl::SCRAM_SHA_256_METHOD;
use pgwire::api::auth::sasl::scram::{
    SCRAM_ITERATIONS, ScramServerAuth, gen_salted_password, random_nonce,
};
use pgwire::api::auth::{self, Password, ServerParameterProvider};
use pgwire::api::{
    ClientInfo, PgWireConnectionState, PidSecretKeyGenerator, RandomPidSecretKeyGenerator,
};
use pgwire::error::PgWireError;
use pgwire::messages::startup::{Authentication, PasswordMessageFamily, Startup};
use pgwire::messages::{PgWireBackendMessage, PgWireFrontendMessage};
use pgwire::tokio::server::negotiate_tls;
use soilflow_access::{Access, Denial, Pass};
use tokio::net::TcpStream;
use tokio::sync::OwnedSemaphorePermit;

use super::session::{Settings, TIME_ZONE};
use super::wire::{Socket, Wire};
use super::{MOST_CONNECTIONS, Server, session};
use crate::refusal::Refusal;

/// Rows are written to the socket in pieces of this size.
const WRITE_BYTES: usize = 64 << 10;

/// With the name of the zone.
struct Announced(String);

impl ServerParameterProvider for Announced {
    fn server_parameters<C: ClientInfo>(&self, _: &C) -> Option<HashMap<String, String>> {
        let all = session::FIXED.into_iter().chain([(TIME_ZONE, self.0.as_str())]);
        Some(all.map(|(name, is)| (name.to_string(), is.to_string())).collect())
    }
}

/// The client's wire, settings, pass and seat, if it is let in.
///
/// Anything else gets no answer. An HTTP request's first four bytes, read as a length, are far
/// beyond what a start-up message may have.
pub(super) async fn log_in(
    socket: TcpStream,
    server: &Server,
) -> Option<(Wire<impl Socket + use<>>, Settings, Pass, OwnedSemaphorePermit)> {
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
    match let_in(&mut wire, &startup, server).await {
        Ok((settings, pass, seat)) => Some((wire, settings, pass, seat)),
        Err(refusal) => {
            wire.send_last(refusal).await;
            None
        }
    }
}

/// The seat is taken last, so that those who guess passwords hold none.
async fn let_in(
    wire: &mut Wire<impl Socket>,
    startup: &Startup,
    server: &Server,
) -> Result<(Settings, Pass, OwnedSemaphorePermit), Refusal> {
    let settings = Settings::at_login(startup.parameters.iter())?;
    auth::protocol_negotiation(&mut wire.socket, startup).await.map_err(violation)?;
    let name = startup.parameters.get("user").map_or("", String::as_str);
    let pass = match server.access.is_open() {
        true => Pass::default(),
        false => ask_for_password(wire, name, &server.access).await?,
    };
    if server.access.user(pass).is_some_and(|user| !user.may_read()) {
        return Err(Refusal::new("28000", "that is a device's token, which only posts data"));
    }
    let seat = server.seats.clone().try_acquire_owned().map_err(|_| {
        Refusal::new("53300", format!("all {MOST_CONNECTIONS} connections are in use"))
    })?;
    let (process, key) = RandomPidSecretKeyGenerator::default().generate(&wire.socket);
    wire.socket.set_pid_and_secret_key(process, key.clone());
    wire.cancels = Some(server.cancels.register(process, key));
    let announced = Announced(settings.zone_name().into());
    auth::finish_authentication(&mut wire.socket, &announced).await.map_err(violation)?;
    Ok((settings, pass, seat))
}

/// By SCRAM-SHA-256, in which the token never crosses the network.
///
/// pgwire's own handler would tell the client the outcome before its turn.
async fn ask_for_password(
    wire: &mut Wire<impl Socket>,
    name: &str,
    access: &Access,
) -> Result<Pass, Refusal> {
    wire.socket.set_state(PgWireConnectionState::AuthenticationInProgress);
    let first = exchange(wire, Authentication::SASL(vec![SCRAM_SHA_256_METHOD.into()])).await?;
    let first = first.into_sasl_initial_response().map_err(violation)?.data.unwrap_or_default();
    // A name that is nobody's is asked for a password like any other.
    let token = access.token_for(name).unwrap_or_else(random_nonce);
    let salt = random_nonce().into_bytes();
    let salted = gen_salted_password(&token, &salt, SCRAM_ITERATIONS);
    let (challenge, scram) = ScramServerAuth::new()
        .on_client_first_message(&first, Password::new(Some(salt), salted))
        .map_err(violation)?;
    let proof = exchange(wire, Authentication::SASLContinue(challenge.into())).await?;
    let proof = proof.into_sasl_response().map_err(violation)?;
    let signature = scram.on_client_final_message(&proof.data).ok();

    let proven = signature.as_ref().map(|_| token.as_str());
    let pass = access.judge(proven, wire.socket.socket_addr().ip()).await.map_err(denied)?;
    let last = Authentication::SASLFinal(signature.unwrap_or_default().into());
    wire.send(PgWireBackendMessage::Authentication(last)).await?;
    Ok(pass)
}

async fn exchange(
    wire: &mut Wire<impl Socket>,
    step: Authentication,
) -> Result<PasswordMessageFamily, Refusal> {
    wire.send(PgWireBackendMessage::Authentication(step)).await?;
    wire.flush().await?;
    match wire.receive().await {
        Some(PgWireFrontendMessage::PasswordMessageFamily(answer)) => Ok(answer),
        _ => Err(violation(PgWireError::InvalidSASLState)),
    }
}

fn denied(denial: Denial) -> Refusal {
    let cause = match denial {
        Denial::Wrong => {
            "give your name in [[server.users]] as the user, and your token as the password"
        }
        Denial::TooManyGuesses => {
            "too many wrong ones have come from this address; try again in a few seconds"
        }
    };
    Refusal::new("28P01", format!("password authentication failed: {cause}"))
}

fn violation(error: PgWireError) -> Refusal {
    Refusal::new("08P01", error)
}
