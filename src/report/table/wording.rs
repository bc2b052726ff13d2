//! The words and the sign for each action.

use crate::plan::ActionKind;
use crate::report::style::Tone;

pub struct Wording {
    pub sign: char,
    pub tone: Tone,
    /// Follows a number in a plan's summary.
    pub planned: &'static str,
    pub doing: &'static str,
    pub done: &'static str,
}

impl Wording {
    pub fn of(action: ActionKind) -> Self {
        let (sign, tone, [planned, doing, done]) = match action {
            ActionKind::Install => ('+', Tone::Good, ["to install", "installing", "installed"]),
            ActionKind::Upgrade => ('~', Tone::Changed, ["to upgrade", "upgrading", "upgraded"]),
            ActionKind::Move => ('>', Tone::Warning, ["to move", "moving", "moved"]),
            ActionKind::Adopt => ('+', Tone::Guide, ["to adopt", "adopting", "adopted"]),
            ActionKind::Repair => ('!', Tone::Warning, ["to repair", "repairing", "repaired"]),
            ActionKind::Relabel => (
                '~',
                Tone::Guide,
                ["to relabel", "relabelling", "relabelled"],
            ),
            ActionKind::Rollback => (
                '<',
                Tone::Warning,
                ["to roll back", "rolling back", "rolled back"],
            ),
            ActionKind::Disown => ('-', Tone::Guide, ["to disown", "disowning", "disowned"]),
            ActionKind::Remove => ('-', Tone::Bad, ["to remove", "removing", "removed"]),
            ActionKind::Purge => ('-', Tone::Alarm, ["to purge", "purging", "purged"]),
            // With --no-wait it is not even seen ready, so no more is claimed.
            ActionKind::Wait => ('·', Tone::Guide, ["to wait for", "waiting", "unchanged"]),
            ActionKind::Suspended => ('·', Tone::Warning, ["suspended"; 3]),
            ActionKind::Keep => ('·', Tone::Guide, ["to keep", "keeping", "kept"]),
            ActionKind::Unchanged => ('=', Tone::Faint, ["unchanged"; 3]),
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
