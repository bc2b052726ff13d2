//! Finds the random parts of a text, and what stood in their place before.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use similar::{Algorithm, DiffOp, capture_diff_slices};

/// How a PEM block starts, plain and in base64.
const PEM: [&str; 2] = ["-----BEGIN ", "LS0tLS1CRUdJTi"];
const CERTIFICATE: [&str; 2] = ["-----BEGIN CERT", "LS0tLS1CRUdJTiBDRVJU"];
pub const BCRYPT: &str = r"\$2[aby]\$\d\d\$[./A-Za-z0-9]{53}";

/// What is compared as a whole: a PEM block, a hash, a UUID, a word, or any other character.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let pem = r"-----BEGIN [^-]+-----.*?-----END [^-]+-----|LS0tLS1CRUdJTi[A-Za-z0-9+/=]*";
    let uuid = "[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}";
    Regex::new(&format!("(?s){pem}|{BCRYPT}|{uuid}|[A-Za-z0-9]+|.")).expect("a valid pattern")
});

pub fn has_pem(text: &str) -> bool {
    PEM.iter().any(|start| text.contains(start))
}

pub fn has_certificate(text: &str) -> bool {
    CERTIFICATE.iter().any(|start| text.contains(start))
}

/// The parts in which two renderings of one text differ, in each of them.
///
/// Random texts share a character here and there, so it takes a few letters in a row to count as fixed.
pub fn random_spans(first: &str, second: &str) -> Vec<[Range<usize>; 2]> {
    if first == second {
        return Vec::new();
    }
    let [a, b] =
        [first, second].map(|text| Vec::from_iter(TOKEN.find_iter(text).map(|it| it.as_str())));
    let offset =
        |tokens: &[&str], index: usize| tokens[..index].iter().map(|it| it.len()).sum::<usize>();
    let mut shared = Vec::new();
    for op in capture_diff_slices(Algorithm::Myers, &a, &b) {
        if let DiffOp::Equal {
            old_index,
            new_index,
            len,
        } = op
        {
            let range = |tokens, start| offset(tokens, start)..offset(tokens, start + len);
            shared.push([range(&a, old_index), range(&b, new_index)]);
        }
    }
    let is_edge = |[a, b]: &[Range<usize>; 2]| {
        (a.start, b.start) == (0, 0) || (a.end, b.end) == (first.len(), second.len())
    };
    let is_fixed = |run: &[Range<usize>; 2]| {
        first[run[0].clone()]
            .chars()
            .filter(char::is_ascii_alphanumeric)
            .count()
            >= if is_edge(run) { 2 } else { 3 }
    };
    // In a text that has fixed words, a closing quote is fixed too.
    let has_fixed = shared.iter().any(is_fixed);
    shared.retain(|run| {
        is_fixed(run) || (is_edge(run) && (has_fixed || &first[run[0].clone()] == "\n"))
    });
    shared.push([first.len()..first.len(), second.len()..second.len()]);
    let (mut spans, mut from) = (Vec::new(), (0, 0));
    for [a, b] in shared {
        spans.extend(
            (from.0 < a.start && from.1 < b.start).then_some([from.0..a.start, from.1..b.start]),
        );
        from = (a.end, b.end);
    }
    spans
}

/// For each span of `text`, what stands between the same words in `earlier`. Those words may have changed, so less and
/// less of them has to match.
pub fn counterparts<'e>(
    text: &str,
    spans: &[Range<usize>],
    earlier: &'e str,
) -> Vec<Option<&'e str>> {
    let mut found: Vec<Option<Range<usize>>> = vec![None; spans.len()];
    for precision in 0..4 {
        for (at, span) in spans.iter().enumerate() {
            let fixed = &text[at.checked_sub(1).map_or(0, |it| spans[it].end)..span.start];
            let last_word = fixed
                .trim_end_matches(|c: char| !c.is_alphanumeric())
                .trim_end_matches(char::is_alphanumeric);
            let last_line = &fixed[fixed.trim_end().rfind('\n').unwrap_or(0)..];
            let before = [
                fixed,
                last_line,
                last_line.trim_start(),
                &fixed[last_word.len()..],
            ][precision];
            let rest = &text[span.end..spans.get(at + 1).map_or(text.len(), |it| it.start)];
            let afters = [
                rest.split_inclusive('\n').next().unwrap_or_default(),
                &rest[..rest.ceil_char_boundary(1)],
            ];
            let is_multiline = text[span.clone()].contains('\n');
            let between = |start: usize| {
                let length = |after: &&str| match *after {
                    "" if before.is_empty() || is_multiline => Some(earlier.len() - start),
                    "" => earlier[start..].lines().next().map(str::len),
                    after => earlier[start..]
                        .find(after)
                        .filter(|it| is_multiline || !earlier[start..start + it].contains('\n')),
                };
                Some(start..start + afters.iter().find_map(length).filter(|it| *it > 0)?)
            };
            let starts = earlier
                .match_indices(before)
                .map(|(start, _)| start + before.len());
            let mut candidates = starts
                .take(if before.is_empty() { 1 } else { usize::MAX })
                .filter_map(between);
            if found[at].is_none() {
                found[at] = candidates
                    .find(|it| found.iter().flatten().all(|taken| taken.start != it.start));
            }
        }
    }
    found
        .into_iter()
        .map(|range| range.map(|it| &earlier[it]))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `template` has `%` for each random part.
    fn found<'e>(
        template: &str,
        earlier: &'e str,
        mut random: impl FnMut() -> String,
    ) -> Vec<Option<&'e str>> {
        let mut render = || {
            template
                .split('%')
                .map(String::from)
                .reduce(|all, next| all + &random() + &next)
                .unwrap()
        };
        let (first, second) = (render(), render());
        let spans = Vec::from_iter(random_spans(&first, &second).into_iter().map(|[it, _]| it));
        counterparts(&first, &spans, earlier)
    }

    #[test]
    fn a_password_is_found_although_the_text_around_it_changed() {
        let mut rng = fastrand::Rng::with_seed(1);
        for (template, earlier, expected) in [
            ("%", "any thing\nat all", &[Some("any thing\nat all")][..]),
            (
                "pg://app:%@new/db",
                "pg://app:old-1@old/db",
                &[Some("old-1")],
            ),
            (
                "level: debug\nkey: \"%\"\n",
                "level: info\nkey: \"k\"\nend: 1\n",
                &[Some("k")],
            ),
            ("b.key=%\na.key=%\n", "a.key=A\n", &[None, Some("A")]),
            (
                "one:\n  key: %\ntwo:\n  key: %",
                "one:\n  key: A\ntwo:\n  key: B\n",
                &[Some("A"), Some("B")],
            ),
            ("key=%", "other text", &[None]),
        ] {
            let random = || String::from_iter((0..16).map(|_| rng.alphanumeric()));
            assert_eq!(found(template, earlier, random), expected, "{template}");
        }
    }

    #[test]
    fn a_short_text_that_stays_the_same_is_not_random() {
        assert!(random_spans("a", "a").is_empty());
    }

    #[test]
    fn what_random_symbols_share_by_chance_is_not_fixed() {
        let mut rng = fastrand::Rng::with_seed(2);
        for round in 0..2000 {
            let random = || match round % 2 {
                0 => String::from_iter((0..32).map(|_| rng.char(' '..='~'))),
                _ => base64::Engine::encode(
                    &base64::prelude::BASE64_STANDARD,
                    rng.u128(..).to_be_bytes(),
                ),
            };
            assert_eq!(found("%", "old", random), [Some("old")], "{round}");
        }
    }
}
