//! Swaps one password for another, in each way that charts spell one.

use std::sync::LazyLock;

use base64::prelude::*;
use bcrypt::{HashParts, Version};
use regex::{Captures, Regex};
use sha2::{Digest, Sha256};

use super::spans::BCRYPT;

/// A shorter one could stand in a certificate by chance, so it is swapped only where it is a whole span.
const SHORTEST: usize = 8;

static BASE64: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("[A-Za-z0-9+/]{11,}={0,2}").expect("a valid pattern"));
static HASH: LazyLock<Regex> = LazyLock::new(|| Regex::new(BCRYPT).expect("a valid pattern"));

/// Swaps the first of each pair for the second.
pub fn swap(text: &str, pairs: &[(&str, &str)]) -> String {
    let mut text = text.to_owned();
    for (from, to) in pairs.iter().filter(|(from, _)| from.len() >= SHORTEST) {
        for (from, to) in spellings(from).into_iter().zip(spellings(to)) {
            text = text.replace(&from, &to);
        }
    }
    // Such as the `user:password` in a Docker login.
    let within = |word: &Captures| match decode(&word[0]) {
        Some(plain) => BASE64_STANDARD.encode(swap(&plain, pairs)),
        None => word[0].to_owned(),
    };
    BASE64.replace_all(&text, within).into_owned()
}

/// Gives each bcrypt hash of a swapped password that of its successor: the one in `earlier`, if that fits.
pub fn swap_hashes(text: &str, pairs: &[(&str, &str)], earlier: &str) -> String {
    let fits = |password: &str, hash: &str| bcrypt::verify(password, hash).is_ok_and(|it| it);
    let successor = |hash: &str| {
        let (_, to) = pairs.iter().find(|(from, _)| fits(from, hash))?;
        let rehash = || {
            let parts: HashParts = hash.parse().ok()?;
            let parts = bcrypt::hash_with_salt(to, parts.get_cost(), parts.get_salt_raw()).ok()?;
            Some(parts.format_for_version(Version::TwoA))
        };
        HASH.find_iter(earlier)
            .map(|it| it.as_str().to_owned())
            .find(|it| fits(to, it))
            .or_else(rehash)
    };
    HASH.replace_all(text, |hash: &Captures| {
        successor(&hash[0]).unwrap_or_else(|| hash[0].to_owned())
    })
    .into_owned()
}

pub fn has_hash(text: &str) -> bool {
    HASH.is_match(text)
}

pub fn decode(text: &str) -> Option<String> {
    String::from_utf8(BASE64_STANDARD.decode(text).ok()?).ok()
}

pub fn spellings(password: &str) -> [String; 6] {
    let (encoded, quoted) = (
        BASE64_STANDARD.encode(password),
        serde_json::Value::from(password).to_string(),
    );
    let checksum = |text: &str| hex::encode(Sha256::digest(text));
    let in_query = url::form_urlencoded::byte_serialize(password.as_bytes()).collect();
    [
        quoted,
        password.to_owned(),
        in_query,
        checksum(password),
        checksum(&encoded),
        encoded,
    ]
}
