//! Keeps data from being read as Markdown or HTML.

/// For one line of text, in a paragraph, a table's cell or an HTML element.
/// What stands between a pair of backticks is set as code, and is escaped all the same.
pub fn escape(text: &str) -> String {
    if !text.matches('`').count().is_multiple_of(2) {
        return entities(text);
    }
    let pieces = text.split('`').map(entities).enumerate();
    String::from_iter(pieces.map(|(index, piece)| match index % 2 {
        0 => piece,
        _ => format!("<code>{piece}</code>"),
    }))
}

fn entities(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for (at, c) in text.char_indices() {
        match c {
            // Mentions and references are found after entities are decoded, so they are broken up.
            '@' | '#' => safe.extend([&c.to_string(), "&#8203;"]),
            // Before a space it starts nothing, and it is the sign of an upgrade.
            '~' if text[at + 1..].starts_with(' ') => safe.push(c),
            '&' | '<' | '>' | '|' | '`' | '*' | '_' | '[' | ']' | '\\' | '~' | '$' => {
                safe += &format!("&#{};", u32::from(c));
            }
            _ => safe.push(c),
        }
    }
    safe
}

/// A fence that nothing in `text` can close.
pub fn fence_for(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max();
    "`".repeat(longest.unwrap_or_default().max(2) + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_and_mentions_stay_text() {
        let expected = "&#60;b&#62;&#124;<code>@&#8203;ops</code> &#91;x&#93;(y) #&#8203;1";
        assert_eq!(escape("<b>|`@ops` [x](y) #1"), expected);
        assert_eq!(escape("~ ~a~ `"), "~ &#126;a~ &#96;");
    }

    #[test]
    fn a_fence_outlasts_the_backticks_in_it() {
        assert_eq!(fence_for("plain"), "```");
        assert_eq!(fence_for("a ```` b ` c"), "`````");
    }
}
