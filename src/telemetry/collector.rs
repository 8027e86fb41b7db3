//! The HTTP client that reaches a collector, and what it learns of the collector's health.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use opentelemetry_http::{Bytes, HttpClient, HttpError, Request, Response};
use ureq::tls::{Certificate, ClientCert, PemItem, PrivateKey, RootCerts, TlsConfig, parse_pem};

use super::root::public_url;
use super::signal::Signal;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug, Default)]
pub struct Health {
    /// Requests that await an answer.
    pub in_flight: AtomicUsize,
    /// The first request that failed, even if a retry then succeeded.
    pub first_failure: OnceLock<String>,
}

#[derive(Debug)]
pub struct Collector {
    agent: ureq::Agent,
    health: Arc<Health>,
}

impl Collector {
    pub fn new(signal: Signal, health: &Arc<Health>) -> Result<Self> {
        let timeout = signal.setting("TIMEOUT").and_then(|ms| ms.parse::<u32>().ok()).filter(|ms| *ms > 0);
        let config = ureq::Agent::config_builder()
            .tls_config(tls(signal)?)
            .timeout_global(Some(timeout.map_or(DEFAULT_TIMEOUT, |ms| Duration::from_millis(ms.into()))))
            .http_status_as_error(false)
            // A redirect would take the headers, and the key in them, somewhere else.
            .max_redirects(0);
        Ok(Self { agent: config.build().into(), health: Arc::clone(health) })
    }

    fn send(&self, request: Request<Bytes>) -> Result<Response<Bytes>, ureq::Error> {
        let (head, mut body) = self.agent.run(request.map(Vec::from))?.into_parts();
        Ok(Response::from_parts(head, body.read_to_vec().unwrap_or_default().into()))
    }
}

#[async_trait::async_trait]
impl HttpClient for Collector {
    async fn send_bytes(&self, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        let url = public_url(&request.uri().to_string()).unwrap_or_default();
        self.health.in_flight.fetch_add(1, Ordering::SeqCst);
        let response = self.send(request);
        self.health.in_flight.fetch_sub(1, Ordering::SeqCst);
        let failure = match &response {
            Ok(response) if response.status().is_success() => None,
            Ok(response) => Some(format!("{url} answered {}", response.status())),
            Err(error) => Some(format!("cannot reach {url} ({error})")),
        };
        if let Some(failure) = failure {
            let _ = self.health.first_failure.set(failure);
        }
        Ok(response?)
    }
}

#[expect(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but aws-lc would add a long C build to every install"
)]
fn tls(signal: Signal) -> Result<TlsConfig> {
    let roots = signal.setting("CERTIFICATE").map(|path| certificates(&path)).transpose()?;
    let client = match (signal.setting("CLIENT_CERTIFICATE"), signal.setting("CLIENT_KEY")) {
        (Some(chain), Some(key)) => {
            let key = PrivateKey::from_pem(&read(&key)?).with_context(|| format!("{key} holds no PEM key"))?;
            Some(ClientCert::new_with_certs(&certificates(&chain)?, key))
        }
        _ => None,
    };
    Ok(TlsConfig::builder()
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()))
        .root_certs(roots.map_or(RootCerts::PlatformVerifier, |roots| RootCerts::new_with_certs(&roots)))
        .client_cert(client)
        .build())
}

fn certificates(path: &str) -> Result<Vec<Certificate<'static>>> {
    let certificate = |item| if let Ok(PemItem::Certificate(certificate)) = item { Some(certificate) } else { None };
    let found: Vec<_> = parse_pem(&read(path)?).filter_map(certificate).collect();
    if found.is_empty() {
        bail!("{path} holds no PEM certificate");
    }
    Ok(found)
}

fn read(path: &str) -> Result<Vec<u8>> {
    std::fs::read(path).with_context(|| format!("cannot read {path}"))
}
