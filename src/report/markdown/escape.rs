//! Keeps data from being read as Markdown or HTML.

/// For one line of text, in a paragraph, a table's cell or an HTML element.
pub fn escape(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            // Mentions and references are found after entities are decoded, so they are broken up.
            '@' | '#' => safe.extend([&c.to_string(), "&#8203;"]),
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
        assert_eq!(
            escape("<b>|`@ops` [x](y) #1"),
            "&#60;b&#62;&#124;&#96;@&#8203;ops&#96; &#91;x&#93;(y) #&#8203;1"
        );
    }

    #[test]
    fn a_fence_outlasts_the_backticks_in_it() {
        assert_eq!(fence_for("plain"), "```");
        assert_eq!(fence_for("a ```` b ` c"), "`````");
    }
}
