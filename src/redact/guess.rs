//! Which values look secret. It is a guess from keys and shapes, and leans towards yes.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value};

/// A key that ends in one of these holds a secret.
const SECRET_ENDINGS: &str = "password|passwords|passwd|passphrase|secret|token|credentials?|dsn|connectionstring\
    |dockerconfigjson|secretkeybase|(?:api|app|access|account|auth|client|encryption|fernet|hmac|integration\
    |licen[cs]e|master|private|routing|secret|service|shared|signing|ssh|tls)keys?";

/// So does a key whose last word is one of these.
const SECRET_WORDS: [&str; 5] = ["pass", "pwd", "pw", "salt", "authorization"];

/// A key that has one of these names a Secret, or a place in one, rather than holding it.
const REFERENCES: &str = "existing|external|pullsecret|tlssecret|certsecret|casecret|configsecret|fromsecret|secretkeys$|ref$";

/// What a Secret holds. `PARTSecret` names the Secret, and `PARTSecretKey` the key in it.
const PARTS: &str = "password|user|username|login|credentials?|certificate|cert|ssl|keystore|truststore|key|keys|keyid|clientid\
    |host|port|database|url|uri|env";

/// Secrets that can stand in any text. The group that matches is the secret part.
const SHAPES: &str = r#"(?x)
      (-----BEGIN[A-Z\x20]*PRIVATE\x20KEY[A-Z\x20]*-----(?s:.*?)(?:-----END[A-Z\x20]*-----|\z))
    | ://[^/\s:@]*:([^/\s]+)@
    | hooks\.slack\.com/services/([\w/]+)
    | discord(?:app)?\.com/api/webhooks/([\w/-]+)
    | \b((?:gh[pousr]_|github_pat_|glpat-|xox[abprs]-|sk_live_|hvs\.|AGE-SECRET-KEY-)[\w-]{12,})
    | \b(AKIA[0-9A-Z]{16})\b
    | \b(eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]+)
    | \bBearer\x20([\w.~+/=-]{8,})
    | (?i-u:password|passwd|passphrase|secret|token|(?:api|access|account|private|secret)[_-]?key)
      ["']?[\x20\t]*[:=][\x20\t]*(?:"([^"\n]+)"|'([^'\n]+)'|([^\s"'|>][^\s"'&;]*))
"#;

/// Text that another tool fills in later, a path, a switch or a duration.
const PLACEHOLDERS: &str = r"^(?:\{\{|\$\{|\$\(|\$__|\$[A-Z_]+$|\$[a-z]+_[a-z_]+$|<[^>]*>$|(?:/[a-z._-]+){2,}$|(?:true|false|null)$|(?:\d{1,5}(?:ms|[smhdwy])){1,3}$)";

fn pattern(source: &str) -> Option<Regex> {
    Regex::new(source).ok()
}

/// The lower-case words of a key, however it joins them.
pub fn words(key: &str) -> Vec<String> {
    let mut spaced = String::new();
    for (before, c) in " ".chars().chain(key.chars()).zip(key.chars()) {
        if c.is_ascii_uppercase() && before.is_ascii_lowercase() {
            spaced.push(' ');
        }
        spaced.push(if c.is_ascii_alphanumeric() {
            c.to_ascii_lowercase()
        } else {
            ' '
        });
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}

pub fn secrets_in(values: &Value) -> Vec<String> {
    below("", values, false)
}

fn below(parent: &str, value: &Value, is_secret: bool) -> Vec<String> {
    match value {
        Value::Object(map) => entries(parent, map, is_secret)
            .flat_map(|entry| below(entry.meaning, entry.value, entry.is_secret))
            .collect(),
        Value::Array(items) => (items.iter())
            .flat_map(|item| below(parent, item, is_secret && !item.is_object()))
            .collect(),
        Value::Number(number) if is_secret => vec![number.to_string()],
        Value::String(text) if is_secret && !is_placeholder(text) => vec![text.clone()],
        Value::String(text) => (secret_parts(text).into_iter())
            .map(|part| text[part].to_owned())
            .collect(),
        _ => Vec::new(),
    }
}

/// One entry of a map in a release's values.
pub struct Entry<'a> {
    pub key: &'a str,
    pub value: &'a Value,
    /// The key, or the sibling that says what `value` is, as in a container's `env` or a JSON patch.
    pub meaning: &'a str,
    pub is_secret: bool,
}

/// The entries of the map under the key `parent`. `is_secret` is what was found for the map itself.
pub fn entries<'a>(
    parent: &'a str,
    map: &'a Map<String, Value>,
    is_secret: bool,
) -> impl Iterator<Item = Entry<'a>> {
    let holds_data = holds_only_secrets(parent) || (is_secret && parent == "data");
    let is_secret_object =
        parent == "secret" || map.get("kind").is_some_and(|kind| kind == "Secret");
    let subject = map.get("name").or(map.get("path")).and_then(Value::as_str);
    let has_reference = map.iter().any(|(key, value)| {
        let key = words(key).concat();
        (key.ends_with("existingsecret") || key.ends_with("secretname"))
            && value.as_str().is_some_and(|it| !it.is_empty())
    });
    map.iter().map(move |(key, value)| {
        let meaning = subject.filter(|_| key == "value").unwrap_or(key);
        Entry {
            key,
            value,
            meaning,
            is_secret: holds_data
                || (key == "data" && is_secret_object)
                || (is_secret_key(parent, meaning)
                    && !only_names_one(parent, meaning, value, has_reference)),
        }
    })
}

/// Whether the value is the name of a Secret or of one of its keys. With `has_reference`, a sibling names a Secret.
fn only_names_one(parent: &str, key: &str, value: &Value, has_reference: bool) -> bool {
    static NAMING: LazyLock<Option<Regex>> = LazyLock::new(|| {
        pattern(&format!(
            "(?:{PARTS})secret(?:key)?$|(?:token|secret)secretkey$"
        ))
    });
    // Made-up secrets mix digits or capitals into their words.
    static NAME: LazyLock<Option<Regex>> = LazyLock::new(|| {
        pattern(
            r"^(?:[a-z]{1,20}\d?(?:[-_.]+[a-z]{0,20}\d?)*|[A-Z]{1,20}(?:_[A-Z]{1,20})+|[a-z]{2,}(?:[A-Z][a-z]{2,})+)$",
        )
    });
    let key = words(key).concat();
    let is_naming = NAMING.iter().any(|it| it.is_match(&key))
        || (has_reference && key.ends_with("secretkey"))
        || (key == "secret"
            && words(parent)
                .last()
                .is_some_and(|it| matches!(&**it, "tls" | "ssl" | "certificate")));
    is_naming
        && value
            .as_str()
            .is_some_and(|text| NAME.iter().any(|it| it.is_match(text)))
}

/// Whether the value of `key`, in a map that is the value of `parent`, is a secret as a whole.
fn is_secret_key(parent: &str, key: &str) -> bool {
    static SECRET: LazyLock<Option<Regex>> =
        LazyLock::new(|| pattern(&format!("(?:{SECRET_ENDINGS})$")));
    static REFERENCE: LazyLock<Option<Regex>> = LazyLock::new(|| pattern(REFERENCES));
    let (above, own) = (words(parent).concat(), words(key));
    let is_reference = |text: &str| REFERENCE.iter().any(|it| it.is_match(text));
    let names_secret = |text: &str| SECRET.iter().any(|it| it.is_match(text));
    // `externalDatabase.password` is a password; `externalSecret.secretKey` is not.
    let is_in_reference =
        is_reference(&above) && (above.contains("secret") || above.ends_with("ref"));
    let joined = own.concat();
    if is_in_reference || (is_reference(&joined) && !joined.ends_with("password")) {
        return false;
    }
    names_secret(&joined)
        || own
            .last()
            .is_some_and(|last| SECRET_WORDS.contains(&last.as_str()) && joined != "proxypass")
        || (joined == "value" && names_secret(&above))
        || (joined == "key" && !above.ends_with("secret") && names_secret(&format!("{above}key")))
}

/// Whether `key` holds a map that is all secret, as a Secret's `stringData` or a chart's `secretEnv` is.
fn holds_only_secrets(key: &str) -> bool {
    let words = words(key);
    let has = |any: &[&str]| words.iter().any(|word| any.contains(&word.as_str()));
    let is_content = has(&["env", "data", "contents"]) && !has(&["from", "ref", "existing"]);
    key == "stringData" || (has(&["secret", "secrets"]) && is_content)
}

/// Whether text that stands where a secret would is only a pointer to one, or is empty.
pub fn is_placeholder(text: &str) -> bool {
    static PLACEHOLDER: LazyLock<Option<Regex>> = LazyLock::new(|| pattern(PLACEHOLDERS));
    text.trim().is_empty() || PLACEHOLDER.iter().any(|it| it.is_match(text))
}

/// Whether the text is a secret that the other tool would have fetched or decrypted.
pub fn is_sealed(text: &str) -> bool {
    text.starts_with("ENC[AES256_GCM,") || (text.contains("ref+") && text.contains("://"))
}

/// The parts of any text that look secret, in order.
pub fn secret_parts(text: &str) -> Vec<Range<usize>> {
    static SHAPE: LazyLock<Option<Regex>> = LazyLock::new(|| pattern(SHAPES));
    (SHAPE.iter().flat_map(|shape| shape.captures_iter(text)))
        .filter_map(|found| found.iter().skip(1).flatten().next())
        .filter(|part| !is_placeholder(part.as_str()))
        .map(|part| part.range())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_that_hold_secrets_are_told_from_keys_that_name_them() {
        let holding = "x/password auth/rootPassword env/DB_PASS x/admin-password x/apiKey x/AWS_SECRET_ACCESS_KEY \
            x/clientSecret x/bot_token x/tls.key tls/key password/value externalDatabase/password x/secretKey";
        let naming = "x/existingSecret x/secretName x/passwordKey x/imagePullSecret x/tokenFile x/key x/bypass \
            x/topologyKey secretKeyRef/key existingSecret/password secretKeys/password x/value secret/key \
            clientSecret/key x/githubConfigSecret";
        for (keys, is_secret) in [(holding, true), (naming, false)] {
            for (parent, key) in keys.split_whitespace().filter_map(|it| it.split_once('/')) {
                assert_eq!(is_secret_key(parent, key), is_secret, "{parent}.{key}");
            }
        }
    }

    #[test]
    fn names_and_durations_are_not_secrets_and_what_only_has_such_a_key_is() {
        let values = serde_json::json!({
            "auth": {"existingSecret": "db", "passwordSecretKey": "password", "userSecretKey": "username", "secretKey": "DB_KEY"},
            "ldap": {"bindPasswordSecretKey": "bind-password", "credentialsSecret": "ldap-v2", "tokenSecretKey": "apiToken"},
            "server": {"certificateSecret": "web-tls", "tls": {"secret": "web"}, "signingKeys": "6h", "token": "1h30m"},
            "s3": {"secretKey": "letters", "userSecretKey": "Zk3p9Qx1", "clientSecret": "words-too", "password": "123456789s"},
        });
        assert_eq!(
            secrets_in(&values),
            ["letters", "Zk3p9Qx1", "words-too", "123456789s"]
        );
    }

    #[test]
    fn only_the_secret_part_of_a_text_is_found() {
        let pem = "-----BEGIN RSA PRIVATE KEY-----\nabc\n-----END RSA PRIVATE KEY-----";
        for (text, expected) in [
            ("postgres://app:p@ss@db:5432/x", vec!["p@ss"]),
            ("user = a\npassword = \"b c\"\ntoken: d\n", vec!["b c", "d"]),
            ("--api-key=k1&x=1", vec!["k1"]),
            (&format!("{pem}\n"), vec![pem]),
            (
                "https://hooks.slack.com/services/T0/B0/xy",
                vec!["T0/B0/xy"],
            ),
            (
                "password: ${DB_PASSWORD}\ntoken: {{ .Values.t }}\nsecret:\n  name: a",
                vec![],
            ),
            ("https://login.test/?X-Token=$auth_resp_token&a=1", vec![]),
            ("https://example.test:8443/a@b nginx:1@sha256:ab", vec![]),
        ] {
            let found: Vec<_> = secret_parts(text)
                .into_iter()
                .map(|part| &text[part])
                .collect();
            assert_eq!(found, expected, "{text}");
        }
    }
}
