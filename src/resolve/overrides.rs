//! `--var` and `--set`.

use crate::blueprint::{Blueprint, unknown};
use crate::error::{Diagnostic, Span, nearest};
use crate::values::Assignment;
use crate::yaml::Node;

#[derive(Debug, Clone, Default)]
pub struct Overrides {
    pub(super) vars: Vec<Assignment>,
    /// `ADDON.PATH` and the value. Only the blueprint can say where the addon's name ends.
    sets: Vec<(String, String)>,
}

impl Overrides {
    pub fn parse(vars: &[String], sets: &[String]) -> Result<Self, Diagnostic> {
        let var = |text: &String| Assignment::parse(&single("--var", text)?, &Span::named("--var"));
        let set = |text: &String| match single("--set", text)?.split_once('=') {
            Some((target, value)) if target.contains('.') => Ok((target.into(), value.into())),
            _ => Err(Diagnostic::new("`--set` takes ADDON.PATH=VALUE")
                .hint("start with the addon's name, as in `--set grafana.ingress.enabled=true`")),
        };
        Ok(Self {
            vars: vars.iter().map(var).collect::<Result<_, _>>()?,
            sets: sets.iter().map(set).collect::<Result<_, _>>()?,
        })
    }

    /// A warning for each `--var` that the blueprint does not have, but nearly has.
    pub fn misspelt_vars(&self, blueprint: &Blueprint) -> impl Iterator<Item = Diagnostic> {
        self.vars.iter().filter_map(|var| {
            let name = var.path.first_key()?;
            let clusters = blueprint.clusters.iter();
            let layers = clusters.flat_map(|cluster| blueprint.vars_for(cluster));
            let entries = layers
                .flat_map(|layer| &layer.inline)
                .flat_map(Node::entries);
            let known: Vec<_> = entries.filter_map(|(key, _)| key.text()).collect();
            let near = nearest(name, known.iter().copied()).filter(|_| !known.contains(&name))?;
            let warning = Diagnostic::new(format!("`--var` sets a new variable `{name}`"));
            Some(warning.hint(format!("did you mean `{near}`?")))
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

/// Helm reads `a=1,b=2` as two values, so it must not pass for one. As there, `\,` is a comma.
fn single(flag: &str, text: &str) -> Result<String, Diagnostic> {
    let value = text.split_once('=').map_or("", |(_, value)| value);
    if value.starts_with('{') && value.find('}') == Some(value.len() - 1) {
        return Ok(text.to_owned());
    }
    let is_path = |key: &str| {
        let fits = |c: char| c.is_alphanumeric() || r"._-/\[]".contains(c);
        !key.is_empty() && key.chars().all(fits)
    };
    let sets_another = |rest: &str| rest.split_once('=').is_some_and(|(key, _)| is_path(key));
    let mut after_commas = value.split(r"\,").flat_map(|run| run.split(',').skip(1));
    if after_commas.any(sets_another) {
        let message = format!("`{flag}` takes one value, not several joined by commas");
        let hint = format!(r"repeat `{flag}` for each, or write `\,` for a comma inside a value");
        return Err(Diagnostic::new(message).hint(hint));
    }
    Ok(text.replace(r"\,", ","))
}

#[cfg(test)]
mod tests {
    use super::single;

    #[test]
    fn several_values_in_one_flag_are_refused() {
        for text in ["a.x=1,a.y=2", "a.x={b,c},a.y={d}", r"a.x=b\,c,a.y[0]=d"] {
            let fault = single("--set", text).unwrap_err();
            assert!(fault.to_string().contains("repeat `--set`"), "{text}");
        }
    }

    #[test]
    fn other_commas_are_part_of_the_value() {
        for text in ["a.x=b,c", "a.x={b=1,c=2}", r#"a.x={"b":{},"c":"d=e"}"#] {
            assert_eq!(single("--set", text).unwrap(), text);
        }
        assert_eq!(single("--set", r"a.x=b=1\,c=2").unwrap(), "a.x=b=1,c=2");
    }
}
