//! Manifests as JSON values.

use serde_json::Value;
use yaml_rust2::{Yaml, YamlLoader};

use crate::repo::paths;

/// Manifests of every syntax become JSON values, which can be indexed without checks.
pub fn parse_toml(text: &str) -> Option<Value> {
    toml::from_str(text).ok()
}

/// Also accepts comments and trailing commas.
pub fn parse_json(text: &str) -> Option<Value> {
    serde_json::from_str(text).ok().or_else(|| jsonc_parser::parse_to_serde_value(text, &Default::default()).ok())
}

pub fn parse_yaml(text: &str) -> Option<Value> {
    fn convert(yaml: &Yaml) -> Value {
        match yaml {
            Yaml::String(text) | Yaml::Real(text) => text.as_str().into(),
            Yaml::Integer(number) => number.to_string().into(),
            Yaml::Boolean(flag) => (*flag).into(),
            Yaml::Array(items) => items.iter().map(convert).collect(),
            Yaml::Hash(fields) => Value::Object(
                fields
                    .iter()
                    .map(|(key, value)| (convert(key).as_str().unwrap_or_default().into(), convert(value)))
                    .collect(),
            ),
            _ => Value::Null,
        }
    }
    YamlLoader::load_from_str(text).ok()?.last().map(convert)
}

/// A string, or the strings of an array.
pub fn strings(value: &Value) -> impl Iterator<Item = &str> {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter().filter_map(Value::as_str)
}

pub fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

pub fn entries(value: &Value) -> impl Iterator<Item = (&str, &Value)> {
    value.as_object().into_iter().flatten().map(|(key, value)| (key.as_str(), value))
}

/// Removes and returns what a path such as `tool/black` names.
pub fn take(value: &mut Value, path: &str) -> Value {
    let parent = paths::parent(path);
    let table = if parent.is_empty() { Some(&mut *value) } else { value.pointer_mut(&format!("/{parent}")) };
    let Some(table) = table.and_then(Value::as_object_mut) else { return Value::Null };
    let taken = table.remove(paths::name(path)).unwrap_or_default();
    // An emptied table must compare equal to one that was never there.
    if table.is_empty() && !parent.is_empty() {
        take(value, parent);
    }
    taken
}
