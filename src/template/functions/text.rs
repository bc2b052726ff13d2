//! Sprig's functions on strings.

use std::collections::HashSet;

use minijinja::{Error, Value};
use regex::{Regex, RegexBuilder};

use super::builtins;
use super::call::{Call, CallResult, Function};

pub(super) const FUNCTIONS: &[Function] = &[
    ("toString(_)", |call| Ok(call.text(0)?.into())),
    ("quote(_)", |call| {
        Ok(serde_json::Value::from(call.text(0)?).to_string().into())
    }),
    (
        "squote(_)",
        |call| Ok(format!("'{}'", call.text(0)?).into()),
    ),
    ("cat(_, ...)", |call| {
        let words = (0..call.values.len()).map(|index| call.text(index));
        Ok(words.collect::<Result<Vec<_>, _>>()?.join(" ").into())
    }),
    ("printf(_, ...)", |call| {
        let format = Value::from(call.text(0)?.replace("%v", "%s"));
        let values = [&[format], &call.values[1..]].concat();
        builtins::apply_filter("format", call.state, values)
    }),
    ("trimAll(characters, _)", |call| {
        let (cut, text) = (call.text(0)?, call.text(1)?);
        let cut: HashSet<char> = cut.chars().collect();
        Ok(text.trim_matches(|c| cut.contains(&c)).into())
    }),
    ("trimPrefix(prefix, _)", |call| {
        let text = call.text(1)?;
        Ok(text.strip_prefix(&call.text(0)?).unwrap_or(&text).into())
    }),
    ("trimSuffix(suffix, _)", |call| {
        let text = call.text(1)?;
        Ok(text.strip_suffix(&call.text(0)?).unwrap_or(&text).into())
    }),
    ("hasPrefix(prefix, _)", |call| {
        Ok(call.text(1)?.starts_with(&call.text(0)?).into())
    }),
    ("hasSuffix(suffix, _)", |call| {
        Ok(call.text(1)?.ends_with(&call.text(0)?).into())
    }),
    ("contains(part, _)", |call| {
        Ok(call.text(1)?.contains(&call.text(0)?).into())
    }),
    ("trunc(length, _)", |call| {
        let (length, text) = (call.integer(0)?, call.text(1)?);
        let kept = length.unsigned_abs() as usize;
        let skipped = if length < 0 {
            text.chars().count().saturating_sub(kept)
        } else {
            0
        };
        Ok(String::from_iter(text.chars().skip(skipped).take(kept)).into())
    }),
    ("substr(start, end, _)", |call| {
        let start = usize::try_from(call.integer(0)?).unwrap_or(0);
        let (end, text) = (limit(call, 1)?, call.text(2)?);
        Ok(String::from_iter(text.chars().take(end).skip(start)).into())
    }),
    ("repeat(count, _)", |call| {
        let (count, text) = (call.count(0)?, call.text(1)?);
        call.charge(count.saturating_mul(text.len()))?;
        Ok(text.repeat(count).into())
    }),
    ("nindent(width, _)", |call| {
        let (width, text) = (call.count(0)?, format!("\n{}", call.text(1)?));
        call.charge(width.saturating_mul(text.matches('\n').count()))?;
        Ok(text
            .replace('\n', &format!("\n{}", " ".repeat(width)))
            .into())
    }),
    ("nospace(_)", |call| {
        Ok(call.text(0)?.replace(char::is_whitespace, "").into())
    }),
    ("kebabcase(_)", |call| {
        Ok(words(&call.text(0)?).join("-").into())
    }),
    ("snakecase(_)", |call| {
        Ok(words(&call.text(0)?).join("_").into())
    }),
    ("camelcase(_)", |call| {
        let capital = |word: &String| {
            let (first, rest) = word.split_at(word.ceil_char_boundary(1));
            first.to_uppercase() + rest
        };
        Ok(String::from_iter(words(&call.text(0)?).iter().map(capital)).into())
    }),
    ("splitList(separator, _)", |call| {
        let (separator, text) = (call.text(0)?, call.text(1)?);
        let parts = text
            .split(&separator)
            .filter(|part| !(separator.is_empty() && part.is_empty()));
        list_of(call, parts)
    }),
    ("regexMatch(pattern, _)", |call| {
        Ok(regex(call)?.is_match(&call.text(1)?).into())
    }),
    ("regexFind(pattern, _)", |call| {
        let (regex, text) = (regex(call)?, call.text(1)?);
        Ok(regex.find(&text).map_or("", |it| it.as_str()).into())
    }),
    ("regexFindAll(pattern, _, limit)", |call| {
        let (most, regex, text) = (limit(call, 2)?, regex(call)?, call.text(1)?);
        list_of(call, regex.find_iter(&text).take(most).map(|m| m.as_str()))
    }),
    ("regexSplit(pattern, _, limit)", |call| {
        let most = limit(call, 2)?;
        list_of(call, regex(call)?.splitn(&call.text(1)?, most))
    }),
    ("regexReplaceAll(pattern, _, replacement)", |call| {
        replace(call, &call.text(2)?)
    }),
    ("regexReplaceAllLiteral(pattern, _, replacement)", |call| {
        replace(call, &call.text(2)?.replace('$', "$$"))
    }),
    ("regexQuoteMeta(_)", |call| {
        Ok(regex::escape(&call.text(0)?).into())
    }),
];

/// To Sprig, a negative limit is no limit.
fn limit(call: &Call<'_>, index: usize) -> Result<usize, Error> {
    Ok(usize::try_from(call.integer(index)?).unwrap_or(usize::MAX))
}

fn list_of<'a>(call: &Call<'_>, parts: impl Iterator<Item = &'a str>) -> CallResult {
    parts
        .map(|part| call.state.consume_fuel(1).map(|()| Value::from(part)))
        .collect()
}

fn regex(call: &Call<'_>) -> Result<Regex, Error> {
    const STEPS_TO_COMPILE: u64 = 500;
    let pattern = call.text(0)?;
    call.state.consume_fuel(STEPS_TO_COMPILE)?;
    call.charge(pattern.len().saturating_mul(call.text(1)?.len()))?;
    RegexBuilder::new(&pattern)
        .size_limit(4 << 20)
        .build()
        .map_err(|error| call.fault(error))
}

fn replace(call: &Call<'_>, replacement: &str) -> CallResult {
    let text = call.text(1)?;
    let groups = replacement.matches('$').count();
    let (mut replaced, mut kept_from) = (String::new(), 0);
    for captures in regex(call)?.captures_iter(&text) {
        let found = captures.get_match();
        call.charge(64 + replacement.len() + groups * found.len())?;
        replaced.push_str(&text[kept_from..found.start()]);
        captures.expand(replacement, &mut replaced);
        kept_from = found.end();
    }
    Ok((replaced + &text[kept_from..]).into())
}

/// The words of `myHTTPServer`, `my-http-server` or `my http_server`, in lower case.
fn words(text: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut previous = ' ';
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        let ends_acronym = chars.peek().is_some_and(|next| next.is_lowercase());
        if c.is_uppercase() && (!previous.is_uppercase() || ends_acronym) {
            spaced.push(' ');
        }
        spaced.extend(c.to_lowercase());
        previous = c;
    }
    let words = spaced.split([' ', '-', '_']).filter(|it| !it.is_empty());
    words.map(str::to_owned).collect()
}
