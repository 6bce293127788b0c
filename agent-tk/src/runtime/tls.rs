//! TLS for `mqtts://`, on rustls with the `ring` provider, which needs only a C compiler.

use super::Broker;
use crate::Error;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use rustls::{ClientConfig, RootCertStore};
use std::{fmt::Display, path::Path, sync::Arc};

pub(super) fn transport(broker: &Broker) -> Result<rumqttc::Transport, Error> {
    let trusted = match &broker.ca_file {
        Some(path) => certificates(path)?,
        None => rustls_native_certs::load_native_certs().certs,
    };
    let mut roots = RootCertStore::empty();
    if roots.add_parsable_certificates(trusted).0 == 0 {
        return Err(Error::Setup("there is no certificate to trust; name a CA file that holds one".into()));
    }
    #[allow(deprecated, reason = "the other provider can need cmake; this one lacks only post-quantum key exchange")]
    let builder = ClientConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()));
    let builder = builder.with_safe_default_protocol_versions().map_err(|cause| Error::Setup(cause.to_string()))?;
    let builder = builder.with_root_certificates(roots);
    let config = match &broker.identity {
        Some((chain, key)) => {
            // The parser's own error can quote the file, which is a secret.
            let secret = PrivateKeyDer::from_pem_file(key)
                .map_err(|_| unusable(key, "it cannot be read as a PEM private key"))?;
            builder.with_client_auth_cert(certificates(chain)?, secret).map_err(|cause| unusable(key, cause))?
        }
        None => builder.with_no_client_auth(),
    };
    Ok(rumqttc::Transport::tls_with_config(config.into()))
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, Error> {
    let read: Result<Vec<_>, _> = CertificateDer::pem_file_iter(path).and_then(Iterator::collect);
    Some(read.map_err(|cause| unusable(path, cause))?)
        .filter(|all| !all.is_empty())
        .ok_or_else(|| unusable(path, "it holds no PEM certificate"))
}

fn unusable(path: &Path, cause: impl Display) -> Error {
    Error::Setup(format!("cannot use {}: {cause}", path.display()))
}
