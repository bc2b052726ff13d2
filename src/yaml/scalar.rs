//! What a scalar means to Helm: the rules of Go's YAML 1.1 reader, followed by JSON.

use std::borrow::Cow;
use std::sync::Arc;

use serde_json::{Number, Value};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Style {
    /// Bare, so its text decides its type.
    Plain,
    /// In single or double quotes.
    Quoted,
    /// After `|` or `>`.
    Block,
}

/// The type and value that Helm gives a scalar. A string's value is its text.
#[derive(Debug, Clone, PartialEq)]
pub(super) enum Reading {
    Null,
    Bool(bool),
    Number(Number),
    String,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Scalar {
    text: Arc<str>,
    style: Style,
    reading: Reading,
}

impl Scalar {
    pub(super) fn new(text: &str, style: Style, reading: Reading) -> Self {
        Self {
            text: text.into(),
            style,
            reading,
        }
    }

    /// A string, whatever it looks like.
    pub fn string(text: &str) -> Self {
        Self::new(text, Style::Quoted, Reading::String)
    }

    /// Text read as if it stood bare in a file: `3` is a number and `yes` is true.
    pub fn plain(text: &str) -> Self {
        let reading = Reading::of(text).unwrap_or(Reading::String);
        Self::new(text, Style::Plain, reading)
    }

    /// The text as written, without quotes or escapes: `1.10` stays `1.10`.
    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn style(&self) -> Style {
        self.style
    }

    /// Helm's reading.
    pub fn value(&self) -> Value {
        self.reading.to_value(Cow::Borrowed(&self.text))
    }

    /// The text, if Helm reads it as a string.
    pub fn as_str(&self) -> Option<&str> {
        (self.reading == Reading::String).then_some(&self.text)
    }

    /// Helm's reading of it as a map key: `on` is `true`, and `0644` is `420`.
    pub fn key(&self) -> Cow<'_, str> {
        self.reading.to_key(Cow::Borrowed(&self.text))
    }

    pub(super) fn reading(&self) -> &Reading {
        &self.reading
    }
}

impl Reading {
    /// Reads a plain scalar. `None` is infinity or NaN, which JSON cannot hold.
    pub(super) fn of(text: &str) -> Option<Self> {
        Some(match text {
            "" | "~" | "null" | "Null" | "NULL" => Self::Null,
            "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => {
                Self::Bool(true)
            }
            "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off"
            | "OFF" => Self::Bool(false),
            ".nan" | ".NaN" | ".NAN" | ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF"
            | "-.inf" | "-.Inf" | "-.INF" => return None,
            _ => number(text).map_or(Self::String, Self::Number),
        })
    }

    pub(super) fn to_value(&self, text: Cow<'_, str>) -> Value {
        match self {
            Self::Null => Value::Null,
            Self::Bool(flag) => Value::Bool(*flag),
            Self::Number(number) => Value::Number(number.clone()),
            Self::String => Value::String(text.into_owned()),
        }
    }

    pub(super) fn to_key<'a>(&self, text: Cow<'a, str>) -> Cow<'a, str> {
        match self {
            Self::Null | Self::String => text,
            Self::Bool(flag) => Cow::Borrowed(if *flag { "true" } else { "false" }),
            Self::Number(number) => Cow::Owned(number.to_string()),
        }
    }
}

fn number(text: &str) -> Option<Number> {
    match text.as_bytes().first()? {
        b'.' if text.split('_').skip(1).all(starts_with_digit) && !text.starts_with("._") => {}
        b'0'..=b'9' | b'+' | b'-' => {}
        _ => return None,
    }
    let digits = text.replace('_', "");
    integer(&digits).or_else(|| float(&digits))
}

/// Helm prints a key that is a float with 32 bits, and with an exponent unless it is of middling size.
pub(super) fn is_inexact_key(text: &str) -> bool {
    let float = number(text).filter(|_| integer(&text.replace('_', "")).is_none());
    float.and_then(|it| it.as_f64()).is_some_and(|it| {
        (it as f32).to_string() != it.to_string()
            || !((1e-4..1e6).contains(&it.abs()) || (it == 0.0 && !text.starts_with('-')))
    })
}

fn starts_with_digit(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_digit())
}

fn integer(text: &str) -> Option<Number> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    if digits.starts_with('+') {
        return None;
    }
    let magnitude = u64::from_str_radix(digits, radix).ok()?;
    if text.starts_with('-') {
        0_i64.checked_sub_unsigned(magnitude).map(Number::from)
    } else {
        Some(magnitude.into())
    }
}

fn float(text: &str) -> Option<Number> {
    let value: f64 = text.parse().ok()?;
    // Go writes a whole float as an integer, so `1.0` and `1` are one value.
    if value.fract() == 0.0 && value.abs() < i64::MAX as f64 {
        return Some((value as i64).into());
    }
    Number::from_f64(value)
}
