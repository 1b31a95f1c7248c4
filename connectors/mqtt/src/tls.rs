//! Whom a connection trusts, and the certificate that it shows.

use std::path::Path;
use std::sync::Arc;

use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore};
use soilflow_settings::Mqtt;

/// Reads the files anew, so that a renewed certificate needs no restart.
pub(crate) fn config(settings: &Mqtt, folder: &Path) -> Result<ClientConfig, String> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(match &settings.ca_cert {
        Some(file) => read("ca_cert", file, folder, certificates)?,
        None => rustls_native_certs::load_native_certs().certs,
    });
    // The program has two providers, so rustls picks none.
    let builder = ClientConfig::builder_with_provider(Arc::new(
        rustls::crypto::aws_lc_rs::default_provider(),
    ));
    let builder =
        builder.with_safe_default_protocol_versions().map_err(|error| error.to_string())?;
    let builder = builder.with_root_certificates(roots);
    let (Some(chain), Some(key)) = (&settings.tls_cert, &settings.tls_key) else {
        return Ok(builder.with_no_client_auth());
    };
    let chain = read("tls_cert", chain, folder, certificates)?;
    let key = read("tls_key", key, folder, PrivateKeyDer::from_pem_slice)?;
    builder
        .with_client_auth_cert(chain, key)
        .map_err(|error| format!("tls_cert and tls_key under [mqtt] cannot be used ({error})"))
}

fn certificates(text: &[u8]) -> Result<Vec<CertificateDer<'static>>, pem::Error> {
    let all: Vec<_> = CertificateDer::pem_slice_iter(text).collect::<Result<_, _>>()?;
    if all.is_empty() { Err(pem::Error::NoItemsFound) } else { Ok(all) }
}

/// A parser's error may quote a line of a key, so it is left out.
fn read<T>(
    setting: &str,
    file: &Path,
    folder: &Path,
    parse: fn(&[u8]) -> Result<T, pem::Error>,
) -> Result<T, String> {
    let text = std::fs::read(folder.join(file))
        .map_err(|error| format!("the file of {setting} under [mqtt] cannot be read: {error}"))?;
    parse(&text).map_err(|_| {
        format!("the file of {setting} under [mqtt] holds none in PEM format, with no passphrase")
    })
}
