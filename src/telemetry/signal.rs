//! What the OpenTelemetry variables ask of traces and of metrics.

use std::collections::BTreeSet;

use crate::repo::env;

type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

/// `TRACES` or `METRICS`, as the variables spell it.
#[derive(Clone, Copy)]
pub struct Signal(pub &'static str);

impl Signal {
    pub fn setting(self, name: &str) -> Option<String> {
        self.setting_in(&env::variable, name).map(|(_, value)| value)
    }

    /// The variable that decides, and its value.
    fn setting_in(self, variables: Variables, name: &str) -> Option<(String, String)> {
        let names = [format!("OTEL_EXPORTER_OTLP_{}_{name}", self.0), format!("OTEL_EXPORTER_OTLP_{name}")];
        names.into_iter().find_map(|name| variables(&name).map(|value| (name, value)))
    }

    /// The specification would send to localhost unasked. tamiz does so only if the exporter is named.
    pub fn is_sent(self, variables: Variables, warnings: &mut BTreeSet<String>) -> bool {
        let word = |text: &str| text.trim().to_lowercase();
        if variables("OTEL_SDK_DISABLED").is_some_and(|value| word(&value) == "true") {
            return false;
        }
        let (name, endpoint) = (format!("OTEL_{}_EXPORTER", self.0), self.setting_in(variables, "ENDPOINT"));
        let exporters = variables(&name).map(|list| Vec::from_iter(list.split(',').map(word)));
        for other in exporters.iter().flatten().filter(|it| !["otlp", "none", ""].contains(&it.as_str())) {
            warnings.insert(format!("telemetry cannot go to `{other}`; set {name} to otlp or none"));
        }
        if !exporters.map_or(endpoint.is_some(), |all| all.contains(&"otlp".into()) && !all.contains(&"none".into())) {
            return false;
        }
        // The exporter would fall back to localhost.
        let is_http = |uri: ureq::http::Uri| matches!(uri.scheme_str(), Some("http" | "https"));
        if let Some((name, _)) = endpoint.filter(|(_, url)| !url.parse().is_ok_and(is_http)) {
            warnings.insert(format!("telemetry is off: {name} is not a URL; write it like http://localhost:4318"));
            return false;
        }
        let Some((name, protocol)) = self.setting_in(variables, "PROTOCOL") else { return true };
        match word(&protocol).as_str() {
            "http/protobuf" => true,
            known @ ("grpc" | "http/json") => {
                warnings.insert(format!("telemetry is off: tamiz cannot send {known}; set {name}=http/protobuf"));
                false
            }
            other => {
                warnings.insert(format!("telemetry goes by http/protobuf, since `{other}` in {name} is no protocol"));
                true
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_variable_is_honoured_or_named_in_a_warning() {
        let cases = [
            ("", false, ""),
            ("ENDPOINT=http://a", true, ""),
            ("OTEL_TRACES_EXPORTER=OTLP", true, ""),
            ("ENDPOINT=http://a OTEL_TRACES_EXPORTER=none", false, ""),
            ("ENDPOINT=http://a OTEL_TRACES_EXPORTER=console", false, "cannot go to `console`"),
            ("OTEL_TRACES_EXPORTER=zipkin,otlp", true, "cannot go to `zipkin`"),
            ("ENDPOINT=http://a PROTOCOL=gRPC", false, "cannot send grpc"),
            ("ENDPOINT=http://a PROTOCOL=http/json", false, "cannot send http/json"),
            ("ENDPOINT=http://a PROTOCOL=grpc TRACES_PROTOCOL=http/protobuf", true, ""),
            ("ENDPOINT=http://a PROTOCOL=smoke", true, "is no protocol"),
            ("PROTOCOL=grpc", false, ""),
        ];
        for (settings, is_sent, words) in cases {
            let variables = |name: &str| {
                let mut pairs = settings.split(' ').filter_map(|pair| pair.split_once('='));
                pairs.find(|(key, _)| *key == name.trim_start_matches("OTEL_EXPORTER_OTLP_")).map(|it| it.1.into())
            };
            let mut warnings = BTreeSet::new();
            assert_eq!(Signal("TRACES").is_sent(&variables, &mut warnings), is_sent, "{settings}");
            let said = String::from_iter(warnings);
            assert!(said.contains(words) && said.is_empty() == words.is_empty(), "{settings}: {said}");
        }
    }
}
