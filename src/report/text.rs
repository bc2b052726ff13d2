//! Lays a table out for a terminal or a log.

use console::measure_text_width as width_of;

use super::style::{Medium, Phrase, Tone};
use super::table::{Row, Table, keep_within};

const GAP: &str = "  ";
/// Where the lines under a row start.
const FACT_MARGIN: usize = 6;
/// On a terminal, the table is shown again after diffs that have pushed it out of sight.
const SCREENFUL: usize = 50;

/// Unless all is asked for, the less important diffs beyond this many lines are left out.
const DIFF_LINES: usize = 1000;

/// Even off a terminal, a longer line is broken between words.
const LONG_LINE: usize = 500;

pub fn lay_out(table: &Table, medium: Medium) -> String {
    let mut page = Page {
        medium,
        text: medium.paint(Tone::Strong, &table.title),
    };
    let context = table.context.as_ref().map(|it| format!(" (context {it})"));
    page.line(Tone::Faint, &context.unwrap_or_default());
    table
        .legend
        .iter()
        .for_each(|it| page.paragraph(GAP.len(), Tone::Faint, it));
    if !table.rows.is_empty() {
        page.blank();
        page.table(table);
        page.blank();
    }
    let mut diffs = Vec::from_iter(&table.diffs);
    let left_out = diffs
        .split_off(keep_within(
            &diffs,
            if table.is_whole {
                usize::MAX
            } else {
                DIFF_LINES
            },
            |_| 1,
        ))
        .len();
    for (at, diff) in diffs.iter().enumerate() {
        for line in &diff.lines {
            page.line(line.tone, &line.text);
        }
        if diff.lines.len() > 1 || diffs.get(at + 1).is_none_or(|next| next.lines.len() > 1) {
            page.blank();
        }
    }
    if left_out > 0 {
        page.line(
            Tone::Faint,
            &format!(
                "… {} left out (-v shows them)\n",
                super::count(left_out, "less important diff")
            ),
        );
    }
    let diff_lines: usize = diffs.iter().map(|diff| diff.lines.len()).sum();
    if medium.width.is_some() && diff_lines > SCREENFUL {
        page.table(table);
        page.blank();
    }
    for warning in &table.warnings {
        page.paragraph(0, Tone::Alarm, &format!("warning: {warning}"));
    }
    if !table.summary.text.is_empty() {
        page.paragraph(0, table.summary.tone, &table.summary.text);
    }
    for (id, _) in &table.plan_ids {
        page.line(Tone::Faint, &format!("PLAN_ID: {id}"));
    }
    if let Some(id) = &table.run_id {
        page.line(Tone::Faint, &format!("RUN_ID: {id}"));
    }
    for hint in &table.hints {
        page.paragraph(0, Tone::Guide, &format!("hint: {hint}"));
    }
    page.text
}

struct Page {
    medium: Medium,
    text: String,
}

impl Page {
    fn line(&mut self, tone: Tone, text: &str) {
        self.text += &self.medium.paint(tone, text);
        self.blank();
    }

    fn blank(&mut self) {
        self.text.push('\n');
    }

    fn paragraph(&mut self, margin: usize, tone: Tone, text: &str) {
        let indent = " ".repeat(margin);
        let medium = Medium {
            width: self
                .medium
                .width
                .or((text.len() > LONG_LINE).then_some(LONG_LINE / 2)),
            ..self.medium
        };
        for line in medium.wrap(&indent, margin + GAP.len(), text) {
            self.line(tone, &line);
        }
    }

    fn table(&mut self, table: &Table) {
        let names = table
            .columns
            .iter()
            .map(|it| it.to_uppercase())
            .chain(table.cluster_columns.iter().cloned());
        let header = table.needs_header.then(|| Row {
            cells: names.map(|it| Tone::Faint.of(it)).collect(),
            ..Row::default()
        });
        let rows = || header.iter().chain(&table.rows);
        let mut widths = Vec::from_iter(
            (0..table.columns.len() + table.cluster_columns.len()).map(|column| {
                let widths = rows().map(|row| width_of(&row.cells[column].text));
                widths.max().unwrap_or_default()
            }),
        );
        let whole = widths.iter().map(|width| GAP.len() + width).sum();
        if let Some(spare) = table.spare_column.filter(|_| !self.medium.fits(whole)) {
            widths[spare] = 0;
        }
        rows().for_each(|row| self.row(row, &widths, header.is_none()));
    }

    /// With no header to line up with, the first detail may end the line.
    fn row(&mut self, row: &Row, widths: &[usize], is_open_ended: bool) {
        let (mut line, mut used) = (String::new(), 0);
        let columns = row.cells.iter().zip(widths);
        let filled = columns.filter(|(_, width)| **width > 0);
        for (Phrase { tone, text }, width) in filled {
            let padding = " ".repeat(width - width_of(text));
            line.extend([GAP, &self.medium.paint(*tone, text), &padding]);
            used += GAP.len() + width;
        }
        let remark = Tone::Plain.of(&row.remark);
        let details = [&remark].into_iter().chain(&row.facts);
        let mut details = details.filter(|it| !it.text.is_empty()).peekable();
        let has_room = |first: &&Phrase| {
            first.text.len() <= LONG_LINE
                && self.medium.fits(used + GAP.len() + width_of(&first.text))
        };
        if let Some(first) = details.next_if(|it| is_open_ended && has_room(it)) {
            line.extend([GAP, &self.medium.paint(first.tone, &first.text)]);
        }
        self.line(Tone::Plain, line.trim_end());
        for detail in details {
            self.paragraph(FACT_MARGIN, detail.tone, &detail.text);
        }
        for line in &row.error {
            self.paragraph(FACT_MARGIN, line.tone, &line.text);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn table() -> Table {
        let row = |name: &str, remark: &str| Row {
            cells: vec![Tone::Good.of("+ install"), Tone::Strong.of(name)],
            remark: remark.into(),
            ..Row::default()
        };
        let mut long = row("日本語", "chart changed, values changed");
        long.facts
            .push(Tone::Guide.of("keeps Secret/first, Secret/second"));
        Table {
            title: "platform".into(),
            columns: &["Action", "Addon"],
            rows: vec![row("dns", "drift"), long],
            summary: Tone::Strong.of("2 to install"),
            ..Table::default()
        }
    }

    #[test]
    fn a_narrow_terminal_gets_remarks_under_their_rows() {
        let narrow = Medium {
            has_colour: true,
            width: Some(30),
        };
        let text = lay_out(&table(), narrow);
        let text = console::strip_ansi_codes(&text);
        let expected = [
            "  + install  dns     drift",
            "  + install  日本語",
            "      chart changed, values",
            "        changed",
            "      keeps Secret/first,",
            "        Secret/second",
        ];
        assert_eq!(Vec::from_iter(text.lines())[2..8], expected);
    }

    #[test]
    fn a_table_that_is_too_wide_loses_its_spare_column() {
        let table = Table {
            spare_column: Some(0),
            ..table()
        };
        let terminal = |width| Medium {
            has_colour: false,
            width: Some(width),
        };
        let at = |width| lay_out(&table, terminal(width));
        assert!(at(19).contains("\n  + install  dns\n"));
        assert!(at(18).contains("\n  dns     drift\n"));
    }

    #[test]
    fn off_a_terminal_no_line_is_broken() {
        let text = lay_out(&table(), Medium::default());
        assert!(text.contains("日本語  chart changed, values changed\n"));
        assert!(text.contains(" keeps Secret/first, Secret/second\n"));
    }
}
