//! The HTTP client that reaches a shared store.

use std::sync::Arc;
use std::time::Duration;

use ureq::http::{Request, Response};
use ureq::tls::{RootCerts, TlsConfig};

pub const LARGEST_FILE: u64 = 64 << 20;

#[expect(deprecated, reason = "aws-lc would add a long C build to every install")]
pub fn agent(timeout: Duration) -> ureq::Agent {
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()))
        .root_certs(RootCerts::PlatformVerifier);
    let config = ureq::Agent::config_builder()
        .tls_config(tls.build())
        .timeout_global(Some(timeout))
        .http_status_as_error(false)
        .max_idle_connections(32)
        .max_idle_connections_per_host(32)
        // A redirect would take the credentials somewhere else.
        .max_redirects(0);
    config.build().into()
}

pub fn send(agent: &ureq::Agent, request: Request<Vec<u8>>) -> Result<Response<Vec<u8>>, ureq::Error> {
    let response = if request.method() == "GET" { agent.run(request.map(drop))? } else { agent.run(request)? };
    let (head, body) = response.into_parts();
    Ok(Response::from_parts(head, body.into_with_config().limit(LARGEST_FILE).read_to_vec()?))
}
