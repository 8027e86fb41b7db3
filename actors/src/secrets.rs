//! Keeps the values of secret environment variables out of whatever is stored or shown.

const MASK: &str = "[redacted]";
/// Shorter values, such as `true` or `admin`, occur in ordinary text.
const SHORTEST_SECRET: usize = 6;
const SECRET_ENDINGS: [&str; 12] = [
    "TOKEN",
    "SECRET",
    "SECRETS",
    "PASSWORD",
    "PASSWD",
    "PASSPHRASE",
    "CREDENTIAL",
    "CREDENTIALS",
    "APIKEY",
    "AUTHORIZATION",
    "COOKIE",
    "JWT",
];
const SECRET_WORDS: [&str; 5] = ["KEY", "AUTH", "PASS", "PAT", "DSN"];

#[derive(Clone, Default)]
pub struct Secrets(Vec<String>);

impl Secrets {
    pub fn from_variables(variables: impl IntoIterator<Item = (String, String)>) -> Self {
        let mut values = Vec::new();
        for (name, value) in variables {
            values.extend(url_password(&value).map(str::to_owned));
            if name.starts_with("OTEL_") && name.ends_with("HEADERS") {
                let headers = value.split(',').filter_map(|header| Some(header.split_once('=')?.1.replace("%20", " ")));
                values.extend(headers.filter_map(|text| text.split_whitespace().last().map(str::to_owned)));
            }
            if is_secret(&name, &value) {
                values.extend(value.lines().map(|line| line.trim().to_owned()));
            }
        }
        values.retain(|value| value.len() >= SHORTEST_SECRET);
        // Transcripts hold JSON inside JSON, so a secret may be escaped once or twice.
        let once: Vec<_> = values.iter().map(|value| json_escaped(value)).collect();
        values.extend(once.iter().map(|value| json_escaped(value)));
        values.extend(once);
        values.sort_by(|a, b| b.len().cmp(&a.len()).then(a.cmp(b)));
        values.dedup();
        Self(values)
    }

    pub fn redact(&self, text: &str) -> String {
        self.0.iter().fold(
            text.to_owned(),
            |text, secret| {
                if text.contains(secret) { text.replace(secret, MASK) } else { text }
            },
        )
    }
}

fn is_secret(name: &str, value: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let names_secret = name
        .split(['_', '-'])
        .any(|word| SECRET_WORDS.contains(&word) || SECRET_ENDINGS.iter().any(|end| word.ends_with(end)));
    // Variables such as SSH_AUTH_SOCK point at a secret without being one.
    let is_location = value.starts_with('/') && std::path::Path::new(value).exists();
    // Git's numbered variables name a setting; the secret, if any, is in the matching value.
    names_secret && !is_location && !name.starts_with("GIT_CONFIG_KEY")
}

fn url_password(value: &str) -> Option<&str> {
    let (_, rest) = value.split_once("://")?;
    let (user, _) = rest.split('/').next()?.rsplit_once('@')?;
    Some(user.split_once(':')?.1)
}

fn json_escaped(value: &str) -> String {
    let quoted = serde_json::Value::from(value).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn masks_secrets_and_leaves_ordinary_values() {
        let variables = [
            ("NPM_TOKEN", "abc\"12345"),
            ("DATABASE_URL", "postgres://app:hunter22@db/app"),
            ("GIT_AUTHOR_NAME", "release-bot"),
            ("USE_AUTH", "true"),
        ];
        let secrets = Secrets::from_variables(variables.map(|(k, v)| (k.into(), v.into())));
        assert_eq!(
            secrets.redact(r#"abc"12345 abc\"12345 hunter22 release-bot true"#),
            "[redacted] [redacted] [redacted] release-bot true"
        );
    }
}
