//! Fits a comment into the size that GitHub allows, by leaving out what matters least.

use super::escape::fence_for;

/// In bytes, so it holds however characters are counted.
const LIMIT: usize = 65_000;
/// A listing's line is cut off after this many bytes.
const LONG_LINE: usize = 1_000;
/// A listing is shown in at least this many bytes, or not at all.
const LEAST_SHARE: usize = 600;
const SHORTENED: &str = "**Shortened to fit a comment.** `-o text -v` and `-o json` have it all.\n";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    Outline,
    UrgentRows,
    Errors,
    Rows,
    Facts,
    Diffs,
}

pub struct Part {
    rank: Rank,
    whole: String,
    /// A listing can be cut short. Any other part is whole or absent.
    listing: Option<Listing>,
}

/// Lines in a code block that the reader can collapse.
pub struct Listing {
    /// Escaped already.
    pub title: String,
    pub language: &'static str,
    pub is_open: bool,
    pub lines: Vec<String>,
}

impl Part {
    pub fn text(rank: Rank, text: impl Into<String>) -> Self {
        Self {
            rank,
            whole: text.into(),
            listing: None,
        }
    }

    pub fn listing(rank: Rank, listing: Listing) -> Self {
        Self {
            rank,
            whole: listing.first(listing.lines.len()),
            listing: Some(listing),
        }
    }

    fn within(&self, room: usize) -> Option<String> {
        if self.whole.len() <= room {
            return Some(self.whole.clone());
        }
        let listing = self.listing.as_ref()?;
        let counts = Vec::from_iter(1..listing.lines.len().min(room));
        let fitting = counts.partition_point(|count| listing.first(*count).len() <= room);
        (fitting > 0).then(|| listing.first(fitting))
    }
}

impl Listing {
    fn first(&self, count: usize) -> String {
        let mut body = String::new();
        for line in &self.lines[..count] {
            let shown = &line[..line.floor_char_boundary(LONG_LINE)];
            body.extend([shown, if shown == line { "\n" } else { "…\n" }]);
        }
        if count < self.lines.len() {
            body += &format!("… {} more lines\n", self.lines.len() - count);
        }
        let Self {
            title, language, ..
        } = self;
        let (open, fence) = (if self.is_open { " open" } else { "" }, fence_for(&body));
        format!(
            "<details{open}><summary>{title}</summary>\n\n{fence}{language}\n{body}{fence}\n\n</details>\n\n"
        )
    }
}

/// How many bytes these parts leave.
pub fn room_beside(parts: &[Part]) -> usize {
    (LIMIT - LIMIT / 20).saturating_sub(parts.iter().map(|it| it.whole.len()).sum())
}

/// The parts in their own order, as many as fit. `is_whole` says that nothing has been left out already.
pub fn fit(parts: &[Part], is_whole: bool) -> String {
    let mut by_need = Vec::from_iter(parts.iter().enumerate());
    // Short listings go first, so that the long ones share what those leave.
    by_need.sort_by_key(|(_, part)| (part.rank, part.listing.as_ref().map(|_| part.whole.len())));
    let mut shown = vec![String::new(); parts.len()];
    let mut room = LIMIT - SHORTENED.len() - 2;
    'ranks: for peers in by_need.chunk_by(|(_, a), (_, b)| a.rank == b.rank) {
        for (served, (index, part)) in peers.iter().enumerate() {
            let share = match part.listing {
                Some(_) => (room / (peers.len() - served)).max(LEAST_SHARE).min(room),
                None => room,
            };
            match part.within(share) {
                Some(text) => (room, shown[*index]) = (room - text.len(), text),
                // Rows would make no table without their header.
                None if part.rank == Rank::Outline => break 'ranks,
                None => {}
            }
        }
    }
    let comment = shown.concat().trim_end().to_owned();
    let mut pairs = parts.iter().zip(&shown);
    match is_whole && pairs.all(|(part, text)| part.whole == *text) {
        true => comment + "\n",
        false => format!("{comment}\n\n{SHORTENED}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn listing(rank: Rank, title: &str, lines: Vec<String>) -> Part {
        let listing = Listing {
            title: title.into(),
            language: "diff",
            is_open: false,
            lines,
        };
        Part::listing(rank, listing)
    }

    #[test]
    fn a_long_diff_does_not_crowd_out_a_short_one_or_a_row() {
        let long = listing(Rank::Diffs, "long", vec!["+ filler".into(); 50_000]);
        let short = listing(Rank::Diffs, "short", vec!["+ needle".into()]);
        let comment = fit(&[long, short, Part::text(Rank::Rows, "| row |\n")], true);
        assert!((LIMIT - 100..LIMIT).contains(&comment.len()));
        for text in ["+ needle", "| row |", "more lines", SHORTENED] {
            assert!(comment.contains(text), "{text}");
        }
    }

    #[test]
    fn any_comment_fits_and_closes_what_it_opens() {
        let mut rng = fastrand::Rng::with_seed(5);
        for _ in 0..30 {
            let most_lines = rng.usize(1..200);
            let parts = Vec::from_iter((0..rng.usize(1..60)).map(|_| {
                let text = ["é", "`", "x"][rng.usize(..3)].repeat(rng.usize(..1500));
                match rng.u8(..4) {
                    0 => Part::text(Rank::Outline, text.repeat(5)),
                    1 => Part::text(Rank::Rows, text),
                    2 => listing(Rank::Errors, "e", vec![text; rng.usize(..4)]),
                    _ => listing(Rank::Diffs, "d", vec![text; rng.usize(..most_lines)]),
                }
            }));
            let comment = fit(&parts, true);
            assert!(comment.len() < LIMIT);
            let [opened, closed] = ["<details", "</details>"].map(|it| comment.matches(it).count());
            assert_eq!(opened, closed);
        }
    }
}
