//! An OTLP receiver on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use opentelemetry_proto::tonic::collector::metrics::v1::ExportMetricsServiceRequest;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::any_value::Value;
use opentelemetry_proto::tonic::metrics::v1::{metric, number_data_point};
use opentelemetry_proto::tonic::trace::v1::Span;
use prost::Message;

/// The head and the body of each request.
type Requests = Arc<Mutex<Vec<(String, Vec<u8>)>>>;

pub struct Receiver {
    pub endpoint: String,
    requests: Requests,
}

impl Receiver {
    /// Answers every request with this status; with none, never answers.
    pub fn answering(status: Option<u16>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let receiver =
            Self { endpoint: format!("http://{}", listener.local_addr().unwrap()), requests: Requests::default() };
        let requests = Arc::clone(&receiver.requests);
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let requests = Arc::clone(&requests);
                std::thread::spawn(move || serve(&stream, status, &requests));
            }
        });
        receiver
    }

    fn bodies(&self, path: &str) -> Vec<Vec<u8>> {
        let requests = self.requests.lock().unwrap();
        requests
            .iter()
            .filter(|(head, _)| head.starts_with(&format!("POST {path} ")))
            .map(|(_, body)| body.clone())
            .collect()
    }

    pub fn spans(&self) -> Vec<Span> {
        let requests =
            self.bodies("/v1/traces").into_iter().map(|body| ExportTraceServiceRequest::decode(&body[..]).unwrap());
        requests
            .flat_map(|request| request.resource_spans)
            .flat_map(|resource| resource.scope_spans)
            .flat_map(|scope| scope.spans)
            .collect()
    }

    /// The sum of a counter's points.
    pub fn metric(&self, name: &str) -> Option<f64> {
        let request = ExportMetricsServiceRequest::decode(&self.bodies("/v1/metrics").pop()?[..]).unwrap();
        let mut metrics = request
            .resource_metrics
            .into_iter()
            .flat_map(|resource| resource.scope_metrics)
            .flat_map(|scope| scope.metrics);
        let Some(metric::Data::Sum(sum)) = metrics.find(|metric| metric.name == name)?.data else { return None };
        let number = |value| match value {
            number_data_point::Value::AsDouble(number) => number,
            number_data_point::Value::AsInt(number) => number as f64,
        };
        Some(sum.data_points.into_iter().filter_map(|point| point.value).map(number).sum())
    }

    pub fn heads(&self) -> String {
        self.requests.lock().unwrap().iter().map(|(head, _)| head.as_str()).collect()
    }

    pub fn was_sent(&self, text: &str) -> bool {
        self.requests.lock().unwrap().iter().any(|(_, body)| String::from_utf8_lossy(body).contains(text))
    }
}

fn serve(mut stream: &TcpStream, status: Option<u16>, requests: &Requests) -> Option<()> {
    let mut reader = BufReader::new(stream);
    loop {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            reader.read_line(&mut head).ok().filter(|length| *length > 0)?;
        }
        let length =
            head.to_lowercase().lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok())?;
        let mut body = vec![0; length];
        reader.read_exact(&mut body).ok()?;
        requests.lock().unwrap().push((head, body));
        if let Some(status) = status {
            write!(stream, "HTTP/1.1 {status} Status\r\nContent-Length: 0\r\n\r\n").ok()?;
        }
    }
}

pub fn attribute(span: &Span, key: &str) -> Option<String> {
    match span.attributes.iter().find(|attribute| attribute.key == key)?.value.clone()?.value? {
        Value::StringValue(text) => Some(text),
        Value::IntValue(number) => Some(number.to_string()),
        other => Some(format!("{other:?}")),
    }
}

pub fn hex(id: &[u8]) -> String {
    id.iter().map(|byte| format!("{byte:02x}")).collect()
}
