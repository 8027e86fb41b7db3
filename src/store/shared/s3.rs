//! An S3-compatible bucket. `object_store` finds the credentials and signs the requests.

use std::sync::OnceLock;

use anyhow::{Result, anyhow};
use http_body_util::BodyExt;
use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
};
use object_store::path::Path;
use object_store::{ClientOptions, Error, ObjectStore, ObjectStoreExt, PutMode, RetryConfig};
use tokio::runtime::Runtime;

use super::http;

const RETRIES: usize = 2;

pub struct Bucket {
    name: String,
    folder: String,
    transport: Transport,
    client: OnceLock<Result<(AmazonS3, Runtime), String>>,
}

impl Bucket {
    /// `address` is the bucket's name, and perhaps a folder in it.
    pub fn at(address: &str, agent: ureq::Agent) -> Self {
        let (name, folder) = address.split_once('/').unwrap_or((address, ""));
        Self { name: name.into(), folder: folder.into(), transport: Transport(agent), client: OnceLock::new() }
    }

    fn client(&self) -> Result<&(AmazonS3, Runtime)> {
        let build = || {
            let store = AmazonS3Builder::from_env()
                .with_bucket_name(&self.name)
                .with_http_connector(self.transport.clone())
                .with_retry(RetryConfig { max_retries: RETRIES, ..RetryConfig::default() })
                .build()?;
            anyhow::Ok((store, tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_time().build()?))
        };
        self.client
            .get_or_init(|| build().map_err(|error| error.to_string()))
            .as_ref()
            .map_err(|cause| anyhow!("{cause}"))
    }

    fn path(&self, key: &str) -> Path {
        Path::from(format!("{}/{key}", self.folder))
    }

    pub fn read(&self, key: &str) -> Result<Option<Vec<u8>>> {
        let (store, runtime) = self.client()?;
        match runtime.block_on(async { store.get(&self.path(key)).await?.bytes().await }) {
            Ok(bytes) => Ok(Some(bytes.into())),
            Err(error @ Error::NotFound { .. }) if !error.to_string().contains("NoSuchBucket") => Ok(None),
            Err(error) => Err(anyhow!("{error}")),
        }
    }

    pub fn create(&self, key: &str, content: &[u8]) -> Result<bool> {
        let (store, runtime) = self.client()?;
        match runtime.block_on(store.put_opts(&self.path(key), content.to_vec().into(), PutMode::Create.into())) {
            Ok(_) => Ok(true),
            Err(Error::AlreadyExists { .. }) => Ok(false),
            Err(error) => Err(anyhow!("{error}")),
        }
    }
}

/// Lends `object_store` the client that tamiz has already. It blocks, and each request has a thread of its own.
#[derive(Debug, Clone)]
struct Transport(ureq::Agent);

impl HttpConnector for Transport {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.clone()))
    }
}

#[async_trait::async_trait]
impl HttpService for Transport {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let (head, body) = request.into_parts();
        let request = ureq::http::Request::from_parts(head, body.collect().await?.to_bytes().into());
        let response = http::send(&self.0, request).map_err(|error| HttpError::new(HttpErrorKind::Request, error))?;
        Ok(response.map(Into::into))
    }
}
