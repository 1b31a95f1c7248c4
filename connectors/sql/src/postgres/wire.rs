//! One client's socket.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::task::Poll;

use futures::channel::oneshot;
use futures::{Sink, SinkExt, Stream, StreamExt};
use pgwire::api::{ClientInfo, ConnectionGuard, ConnectionHandle};
use pgwire::error::{ErrorInfo, PgWireError};
use pgwire::messages::{Message, PgWireBackendMessage, PgWireFrontendMessage};

use crate::refusal::Refusal;

/// The protocol allows a gigabyte, and pgwire would gather it even from a client not logged in.
const MOST_MESSAGE_BYTES: usize = 1 << 20;
/// What a client sent while its query ran, which is read in order to notice it leave.
const MOST_READ_AHEAD: usize = 16;

/// pgwire's framed socket, whose type it does not export.
pub(super) trait Socket:
    ClientInfo
    + Sink<PgWireBackendMessage, Error = std::io::Error>
    + Stream<Item = Result<PgWireFrontendMessage, PgWireError>>
    + Unpin
    + Send
    + Sync
{
}

impl<S> Socket for S where
    S: ClientInfo
        + Sink<PgWireBackendMessage, Error = std::io::Error>
        + Stream<Item = Result<PgWireFrontendMessage, PgWireError>>
        + Unpin
        + Send
        + Sync
{
}

pub(super) struct Wire<S> {
    pub socket: S,
    /// The bytes received of messages not yet decoded.
    buffered: fn(&S) -> usize,
    read_ahead: VecDeque<PgWireFrontendMessage>,
    is_closed: bool,
    /// Whether it was closed for a message over [`MOST_MESSAGE_BYTES`].
    is_overlong: bool,
    pub cancels: Option<(std::sync::Arc<ConnectionHandle>, ConnectionGuard)>,
    cancelled: Option<oneshot::Receiver<()>>,
}

impl<S: Socket> Wire<S> {
    pub fn new(socket: S, buffered: fn(&S) -> usize) -> Wire<S> {
        Wire {
            socket,
            buffered,
            read_ahead: VecDeque::new(),
            is_closed: false,
            is_overlong: false,
            cancels: None,
            cancelled: None,
        }
    }

    /// The next message, or `None` if the client has left or does not speak the protocol.
    pub async fn receive(&mut self) -> Option<PgWireFrontendMessage> {
        let message = match self.read_ahead.pop_front() {
            _ if self.is_closed => None,
            Some(message) => Some(message),
            None => self.read().await,
        };
        if self.is_overlong {
            self.send_last(Refusal::too_large("the message is longer than 1 MiB")).await;
        }
        // A request to cancel concerns only the message that is being answered.
        if let Some((handle, _)) = &self.cancels {
            self.cancelled = Some(handle.start_query().await);
        }
        message
    }

    async fn read(&mut self) -> Option<PgWireFrontendMessage> {
        let message = poll_fn(|context| {
            let polled = self.socket.poll_next_unpin(context);
            let bytes = match &polled {
                Poll::Pending => (self.buffered)(&self.socket),
                // A client that sends as fast as it is read gets a message through with no pause.
                Poll::Ready(Some(Ok(message))) => length_if_unbounded(message),
                Poll::Ready(_) => 0,
            };
            self.is_overlong = bytes > MOST_MESSAGE_BYTES;
            if self.is_overlong { Poll::Ready(None) } else { polled }
        });
        let message = message.await.and_then(Result::ok);
        let message = message.filter(|m| !matches!(m, PgWireFrontendMessage::Terminate(_)));
        self.is_closed = message.is_none();
        message
    }

    /// Waits for work, unless the client cancels it or leaves.
    pub async fn attend<T>(&mut self, work: impl Future<Output = T>) -> Result<T, Refusal> {
        let mut work = std::pin::pin!(work);
        let mut cancelled = self.cancelled.take().ok_or_else(Refusal::cancelled)?;
        loop {
            tokio::select! {
                biased;
                _ = &mut cancelled => return Err(Refusal::cancelled()),
                done = &mut work => {
                    self.cancelled = Some(cancelled);
                    return Ok(done);
                }
                message = self.read(), if self.read_ahead.len() < MOST_READ_AHEAD => {
                    self.read_ahead.push_back(message.ok_or_else(Refusal::cancelled)?);
                }
            }
        }
    }

    /// Queues a message, and waits while the client is behind in reading.
    pub async fn send(&mut self, message: PgWireBackendMessage) -> Result<(), Refusal> {
        let sent = self.socket.feed(message).await;
        self.note(sent)
    }

    pub async fn flush(&mut self) -> Result<(), Refusal> {
        let flushed = self.socket.flush().await;
        self.note(flushed)
    }

    fn note(&mut self, written: std::io::Result<()>) -> Result<(), Refusal> {
        self.is_closed |= written.is_err();
        written.map_err(|error| Refusal::new("08006", error))
    }

    pub async fn send_error(&mut self, refusal: Refusal) -> Result<(), Refusal> {
        self.send(error("ERROR", refusal)).await?;
        self.flush().await
    }

    /// Says why the connection ends.
    pub async fn send_last(&mut self, refusal: Refusal) {
        self.is_closed = true;
        let _ = self.socket.send(error("FATAL", refusal)).await;
    }
}

/// In bytes. It is 0 for the kinds that pgwire itself keeps short.
fn length_if_unbounded(message: &PgWireFrontendMessage) -> usize {
    match message {
        PgWireFrontendMessage::Query(query) => query.message_length(),
        PgWireFrontendMessage::Parse(parse) => parse.message_length(),
        PgWireFrontendMessage::Bind(bind) => bind.message_length(),
        PgWireFrontendMessage::CopyData(data) => data.message_length(),
        _ => 0,
    }
}

fn error(severity: &str, Refusal { code, message }: Refusal) -> PgWireBackendMessage {
    // A NUL would end the field early.
    let info = ErrorInfo::new(severity.into(), code.into(), message.replace('\0', "\\0"));
    PgWireBackendMessage::ErrorResponse(info.into())
}
