//! SQL over PostgreSQL's wire protocol.
//!
//! pgwire gives the messages and SCRAM, and datafusion-postgres the catalogue and the rarer
//! types' encodings. Their query handlers are not used: those hold a whole result in memory, keep a
//! prepared plan's tables, and notice neither a cancel nor a lost client once rows flow.

mod catalog;
mod connection;
mod dialect;
mod login;
mod portal;
mod rows;
mod session;
mod translate;
mod values;
mod wire;

use std::net::{TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use pgwire::api::ConnectionManager;
use soilflow_access::Access;
use tokio::sync::Semaphore;

use crate::Engine;

use crate::statement::STACK_BYTES;

const MOST_CONNECTIONS: usize = 64;
/// Connections that have yet to log in. Requests to cancel come so, and pass a full house.
const MOST_LOGINS: usize = 64;
const LOGIN_TIME: Duration = Duration::from_secs(10).saturating_add(soilflow_access::MOST_WAIT);
/// Well under the engine's own bound, which leaves turns for the dashboard.
const MOST_QUERIES: usize = 4;

/// What all connections share.
struct Server {
    engine: Engine,
    catalog: catalog::Catalog,
    access: Arc<Access>,
    cancels: Arc<ConnectionManager>,
    seats: Arc<Semaphore>,
}

impl Engine {
    /// Answers PostgreSQL clients until the process ends, and returns at once.
    ///
    /// Viewers and editors are let in, with their token as the password. There is no TLS.
    pub fn serve_postgres(&self, listener: TcpListener, access: Arc<Access>) -> Result<()> {
        let server = Arc::new(Server {
            engine: self.at_most(MOST_QUERIES),
            catalog: catalog::Catalog::new(self)?,
            access,
            cancels: Arc::default(),
            seats: Arc::new(Semaphore::new(MOST_CONNECTIONS)),
        });
        listener.set_nonblocking(true)?;
        // Connections inherit this, so a client that vanishes gives up its seat in the end.
        let socket = TcpStream::from(OwnedFd::from(listener.try_clone()?));
        tokio::net::TcpSocket::from_std_stream(socket).set_keepalive(true)?;

        let (started, start) = std::sync::mpsc::channel();
        std::thread::Builder::new().name("postgres".into()).spawn(move || {
            match runtime_for(listener) {
                Ok((runtime, listener)) => {
                    let _ = started.send(Ok(()));
                    runtime.block_on(accept(listener, server));
                }
                Err(error) => drop(started.send(Err(error))),
            }
        })?;
        Ok(start.recv()??)
    }
}

fn runtime_for(
    listener: TcpListener,
) -> std::io::Result<(tokio::runtime::Runtime, tokio::net::TcpListener)> {
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .thread_name("postgres")
        .thread_stack_size(STACK_BYTES)
        .worker_threads(2)
        .enable_all()
        .build()?;
    let listener = runtime.block_on(async { tokio::net::TcpListener::from_std(listener) })?;
    Ok((runtime, listener))
}

async fn accept(listener: tokio::net::TcpListener, server: Arc<Server>) {
    let logins = Arc::new(Semaphore::new(MOST_LOGINS));
    while let Ok(logging_in) = logins.clone().acquire_owned().await {
        let socket = match listener.accept().await {
            Ok((socket, _)) => socket,
            Err(error) => {
                tracing::warn!(%error, "cannot accept a PostgreSQL connection");
                tokio::time::sleep(Duration::from_secs(1)).await;
                continue;
            }
        };
        let server = server.clone();
        tokio::spawn(async move {
            let admitted = tokio::time::timeout(LOGIN_TIME, login::log_in(socket, &server)).await;
            drop(logging_in);
            if let Ok(Some((wire, settings, pass, _seat))) = admitted {
                connection::Connection::new(wire, server, settings).serve(pass).await;
            }
        });
    }
}
