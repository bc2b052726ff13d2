//! The words and the sign for each action.

use crate::plan::Action;
use crate::report::style::Tone;

pub struct Verb {
    pub sign: char,
    pub tone: Tone,
    /// Follows a number in a plan's summary.
    pub planned: &'static str,
    pub doing: &'static str,
    pub done: &'static str,
}

impl Verb {
    pub fn of(action: Action) -> Self {
        let (sign, tone, [planned, doing, done]) = match action {
            Action::Install => ('+', Tone::Good, ["to install", "installing", "installed"]),
            Action::Upgrade => ('~', Tone::Changed, ["to upgrade", "upgrading", "upgraded"]),
            Action::Move => ('>', Tone::Warning, ["to move", "moving", "moved"]),
            Action::Adopt => ('+', Tone::Guide, ["to adopt", "adopting", "adopted"]),
            Action::Repair => ('!', Tone::Warning, ["to repair", "repairing", "repaired"]),
            Action::Relabel => (
                '~',
                Tone::Guide,
                ["to relabel", "relabelling", "relabelled"],
            ),
            Action::Remove => ('-', Tone::Bad, ["to remove", "removing", "removed"]),
            Action::Purge => ('-', Tone::Alarm, ["to purge", "purging", "purged"]),
            // With --no-wait it is not even seen ready, so no more is claimed.
            Action::Wait => ('·', Tone::Guide, ["to wait for", "waiting", "unchanged"]),
            Action::Suspended => ('·', Tone::Warning, ["suspended"; 3]),
            Action::Keep => ('·', Tone::Guide, ["to keep", "keeping", "kept"]),
            Action::Unchanged => ('=', Tone::Faint, ["unchanged"; 3]),
        };
        Self {
            sign,
            tone,
            planned,
            doing,
            done,
        }
    }
}
