//! Why a connection ended, in words that say what to mend.

use std::io;

use rumqttc::{ConnectReturnCode, ConnectionError, StateError, TlsError, mqttbytes};
use rustls::CertificateError;

/// Each message stays the same for as long as its cause lasts, and holds no secret.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    /// The network or the broker is down.
    #[error("it does not answer ({0})")]
    Unreachable(String),
    /// The other end hung up, or spoke something other than MQTT.
    #[error("it closed the connection. Check the port, and whether that takes mqtts:// or mqtt://")]
    Closed,
    /// The login was refused.
    #[error("it refuses the login. Check username and password under [mqtt] in farm.toml")]
    Login,
    /// The connection was refused for another reason.
    #[error("it refuses {0}")]
    Refused(&'static str),
    /// One side does not trust the other.
    #[error("TLS fails: {0}")]
    Tls(String),
    /// A password or certificate that the settings name cannot be had.
    #[error("{0}")]
    Local(String),
}

impl Error {
    /// Whether it may be over in a moment, as when a broker restarts.
    pub fn may_pass(&self) -> bool {
        matches!(self, Error::Unreachable(_) | Error::Closed)
    }
}

impl From<ConnectionError> for Error {
    fn from(error: ConnectionError) -> Error {
        use ConnectionError::*;
        match error {
            ConnectionRefused(ConnectReturnCode::RefusedProtocolVersion) => {
                Error::Refused("MQTT 3.1.1")
            }
            ConnectionRefused(ConnectReturnCode::BadClientId) => {
                Error::Refused("the client id. Set client_id under [mqtt] in farm.toml")
            }
            ConnectionRefused(ConnectReturnCode::ServiceUnavailable) => {
                Error::Unreachable("it says that it is unavailable".into())
            }
            ConnectionRefused(_) => Error::Login,
            NetworkTimeout | FlushTimeout | MqttState(StateError::AwaitPingResp) => {
                Error::Unreachable("timed out".into())
            }
            Io(error)
            | Tls(TlsError::Io(error))
            | MqttState(
                StateError::Io(error) | StateError::Deserialization(mqttbytes::Error::Io(error)),
            ) => of_socket(&error),
            Tls(error) => Error::Tls(error.to_string()),
            _ => Error::Closed,
        }
    }
}

fn of_socket(error: &io::Error) -> Error {
    use io::ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};
    match (error.get_ref().and_then(|inner| inner.downcast_ref()), error.kind()) {
        (Some(error), _) => Error::Tls(of_tls(error)),
        (None, BrokenPipe | ConnectionAborted | ConnectionReset | UnexpectedEof) => Error::Closed,
        (None, _) => Error::Unreachable(error.to_string()),
    }
}

/// rustls's own words for a certificate's dates hold the time, and so would change at every try.
fn of_tls(error: &rustls::Error) -> String {
    use CertificateError::*;
    let fault = match error {
        rustls::Error::InvalidCertificate(fault) => fault,
        rustls::Error::AlertReceived(alert) => {
            return format!(
                "it broke off with the alert {alert:?}. It may want a client certificate, or \
                 another: set tls_cert and tls_key under [mqtt] in farm.toml"
            );
        }
        other => return other.to_string(),
    };
    let fault = match fault {
        UnknownIssuer | BadSignature => {
            "is from no trusted authority. Name the authority's file in ca_cert under [mqtt] in \
             farm.toml"
        }
        NotValidForName | NotValidForNameContext { .. } => {
            "does not have this host among its subject alternative names"
        }
        Expired | ExpiredContext { .. } => "has expired, or this machine's clock is wrong",
        NotValidYet | NotValidYetContext { .. } => {
            "is not valid yet, or this machine's clock is wrong"
        }
        other => &format!(
            "cannot be used ({other}). It must be an X.509 v3 certificate, and not the authority's own"
        ),
    };
    format!("its certificate {fault}")
}
