//! `--var` and `--set`.

use crate::blueprint::{Blueprint, unknown};
use crate::values::Assignment;
use crate::yaml::{Diagnostic, Span};

/// What the command line sets over all that the blueprint says.
#[derive(Debug, Clone, Default)]
pub struct Overrides {
    pub(super) vars: Vec<Assignment>,
    /// `ADDON.PATH` and the value. Only the blueprint can say where the addon's name ends.
    sets: Vec<(String, String)>,
}

impl Overrides {
    /// Reads the arguments of each `--var` and `--set`.
    pub fn parse(vars: &[String], sets: &[String]) -> Result<Self, Diagnostic> {
        let var = |text: &String| Assignment::parse(text, &Span::named("--var"));
        let set = |text: &String| match text.split_once('=') {
            Some((target, value)) if target.contains('.') => Ok((target.into(), value.into())),
            _ => Err(Diagnostic::new("`--set` takes ADDON.PATH=VALUE")
                .hint("start with the addon's name, as in `--set grafana.ingress.enabled=true`")),
        };
        Ok(Self {
            vars: vars.iter().map(var).collect::<Result<_, _>>()?,
            sets: sets.iter().map(set).collect::<Result<_, _>>()?,
        })
    }

    /// Each `--set` with the addon that it is for. A name may hold dots, so the longest one wins.
    pub(super) fn sets<'a>(
        &'a self,
        blueprint: &'a Blueprint,
    ) -> impl Iterator<Item = Result<(&'a str, Assignment), Diagnostic>> {
        let names = blueprint.addons.iter().map(|addon| addon.name.as_str());
        let origin = Span::named("--set");
        self.sets.iter().map(move |(target, value)| {
            let split = |name| Some((name, target.strip_prefix(name)?.strip_prefix('.')?));
            let fitting = names.clone().filter_map(split);
            let Some((name, path)) = fitting.max_by_key(|(name, _): &(&str, _)| name.len()) else {
                let name = target.split('.').next().unwrap_or_default();
                return Err(unknown("addon", name, names.clone()).at(&origin));
            };
            Ok((name, Assignment::new(path, value, &origin)?))
        })
    }
}
