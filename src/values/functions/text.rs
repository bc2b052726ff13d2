//! Sprig's functions on strings.

use std::collections::HashSet;

use minijinja::{Error, Value};
use regex::{Regex, RegexBuilder};

use super::{Args, Function, Outcome, builtins};

pub(super) const FUNCTIONS: &[Function] = &[
    ("toString(_)", |args| Ok(args.text(0)?.into())),
    ("quote(_)", |args| {
        Ok(serde_json::Value::from(args.text(0)?).to_string().into())
    }),
    (
        "squote(_)",
        |args| Ok(format!("'{}'", args.text(0)?).into()),
    ),
    ("cat(_, ...)", |args| {
        let words = (0..args.values.len()).map(|index| args.text(index));
        Ok(words.collect::<Result<Vec<_>, _>>()?.join(" ").into())
    }),
    ("printf(_, ...)", |args| {
        let format = Value::from(args.text(0)?.replace("%v", "%s"));
        builtins::call(
            "format",
            args.state,
            [&[format], &args.values[1..]].concat(),
        )
    }),
    ("trimAll(characters, _)", |args| {
        let characters: HashSet<char> = args.text(0)?.chars().collect();
        Ok(args
            .text(1)?
            .trim_matches(|c| characters.contains(&c))
            .into())
    }),
    ("trimPrefix(prefix, _)", |args| {
        let text = args.text(1)?;
        Ok(text.strip_prefix(&args.text(0)?).unwrap_or(&text).into())
    }),
    ("trimSuffix(suffix, _)", |args| {
        let text = args.text(1)?;
        Ok(text.strip_suffix(&args.text(0)?).unwrap_or(&text).into())
    }),
    ("hasPrefix(prefix, _)", |args| {
        Ok(args.text(1)?.starts_with(&args.text(0)?).into())
    }),
    ("hasSuffix(suffix, _)", |args| {
        Ok(args.text(1)?.ends_with(&args.text(0)?).into())
    }),
    ("contains(part, _)", |args| {
        Ok(args.text(1)?.contains(&args.text(0)?).into())
    }),
    ("trunc(length, _)", |args| {
        let (length, text) = (args.integer(0)?, args.text(1)?);
        let kept = length.unsigned_abs() as usize;
        let skipped = if length < 0 {
            text.chars().count().saturating_sub(kept)
        } else {
            0
        };
        Ok(text
            .chars()
            .skip(skipped)
            .take(kept)
            .collect::<String>()
            .into())
    }),
    ("substr(start, end, _)", |args| {
        let start = usize::try_from(args.integer(0)?).unwrap_or(0);
        let end = usize::try_from(args.integer(1)?).unwrap_or(usize::MAX);
        Ok(args
            .text(2)?
            .chars()
            .take(end)
            .skip(start)
            .collect::<String>()
            .into())
    }),
    ("repeat(count, _)", |args| {
        let (count, text) = (args.count(0)?, args.text(1)?);
        args.afford(count.saturating_mul(text.len()))?;
        Ok(text.repeat(count).into())
    }),
    ("nindent(width, _)", |args| {
        let (width, text) = (args.count(0)?, format!("\n{}", args.text(1)?));
        args.afford(width.saturating_mul(text.matches('\n').count()))?;
        Ok(text
            .replace('\n', &format!("\n{}", " ".repeat(width)))
            .into())
    }),
    ("nospace(_)", |args| {
        Ok(args.text(0)?.replace(char::is_whitespace, "").into())
    }),
    ("kebabcase(_)", |args| {
        Ok(words(&args.text(0)?).join("-").into())
    }),
    ("snakecase(_)", |args| {
        Ok(words(&args.text(0)?).join("_").into())
    }),
    ("camelcase(_)", |args| {
        let capital = |word: &String| {
            let (first, rest) = word.split_at(word.ceil_char_boundary(1));
            first.to_uppercase() + rest
        };
        Ok(words(&args.text(0)?)
            .iter()
            .map(capital)
            .collect::<String>()
            .into())
    }),
    ("splitList(separator, _)", |args| {
        let (separator, text) = (args.text(0)?, args.text(1)?);
        let parts = text
            .split(&separator)
            .filter(|part| !(separator.is_empty() && part.is_empty()));
        list_of(args, parts)
    }),
    ("regexMatch(pattern, _)", |args| {
        Ok(regex(args)?.is_match(&args.text(1)?).into())
    }),
    ("regexFind(pattern, _)", |args| {
        Ok(regex(args)?
            .find(&args.text(1)?)
            .map_or("", |found| found.as_str())
            .into())
    }),
    ("regexFindAll(pattern, _, limit)", |args| {
        let limit = usize::try_from(args.integer(2)?).unwrap_or(usize::MAX);
        list_of(
            args,
            regex(args)?
                .find_iter(&args.text(1)?)
                .take(limit)
                .map(|found| found.as_str()),
        )
    }),
    ("regexSplit(pattern, _, limit)", |args| {
        let limit = usize::try_from(args.integer(2)?).unwrap_or(usize::MAX);
        list_of(args, regex(args)?.splitn(&args.text(1)?, limit))
    }),
    ("regexReplaceAll(pattern, _, replacement)", |args| {
        replace(args, &args.text(2)?)
    }),
    ("regexReplaceAllLiteral(pattern, _, replacement)", |args| {
        replace(args, &args.text(2)?.replace('$', "$$"))
    }),
    ("regexQuoteMeta(_)", |args| {
        Ok(regex::escape(&args.text(0)?).into())
    }),
];

fn list_of<'a>(args: &Args<'_>, parts: impl Iterator<Item = &'a str>) -> Outcome {
    parts
        .map(|part| args.state.consume_fuel(1).map(|()| Value::from(part)))
        .collect()
}

fn regex(args: &Args<'_>) -> Result<Regex, Error> {
    const STEPS_TO_COMPILE: u64 = 500;
    let pattern = args.text(0)?;
    args.state.consume_fuel(STEPS_TO_COMPILE)?;
    args.afford(pattern.len().saturating_mul(args.text(1)?.len()))?;
    RegexBuilder::new(&pattern)
        .size_limit(4 << 20)
        .build()
        .map_err(|error| args.fault(error))
}

fn replace(args: &Args<'_>, replacement: &str) -> Outcome {
    let text = args.text(1)?;
    let groups = replacement.matches('$').count();
    let (mut replaced, mut kept_from) = (String::new(), 0);
    for captures in regex(args)?.captures_iter(&text) {
        let found = captures.get_match();
        args.afford(64 + replacement.len() + groups * found.len())?;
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
    spaced
        .split([' ', '-', '_'])
        .filter(|word| !word.is_empty())
        .map(str::to_owned)
        .collect()
}
