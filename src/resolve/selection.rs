//! Which addons `--only` and `--selector` choose.

use std::collections::{BTreeMap, BTreeSet};

use super::Desired;
use crate::blueprint::unknown;
use crate::error::Diagnostic;
use crate::object::Selector;

/// The addons that a command acts on. The default is all of them.
#[derive(Debug, Clone, Default)]
pub struct Selection {
    /// Names from `--only`; empty means any name.
    pub only: Vec<String>,
    /// Labels from `--selector`.
    pub selector: Option<Selector>,
    /// Whether [`Self::on`] adds all that the chosen addons depend on.
    pub with_dependencies: bool,
    /// Those that it added.
    pub dependencies: BTreeSet<String>,
}

impl Selection {
    pub fn of(addon: &str) -> Self {
        Self {
            only: vec![addon.to_owned()],
            ..Self::default()
        }
    }

    /// What it means on one cluster, since `dependsOn` may differ by cluster.
    #[must_use]
    pub fn on(&self, desired: &Desired) -> Self {
        let mut widened = self.clone();
        // Each addon comes after its dependencies.
        for addon in desired
            .addons
            .iter()
            .rev()
            .filter(|_| self.with_dependencies)
        {
            if widened.includes(&addon.name, Some(&addon.labels)) {
                widened
                    .dependencies
                    .extend(addon.depends_on.iter().cloned());
            }
        }
        widened
    }
    /// Whether the addon is chosen. One that has left the file has no `labels`, so no selector
    /// can match it: only its name chooses it.
    pub fn includes(&self, name: &str, labels: Option<&BTreeMap<String, String>>) -> bool {
        let named = self.only.iter().any(|only| only == name);
        match (&self.selector, labels) {
            _ if self.dependencies.contains(name) => true,
            (Some(_), None) => named,
            (Some(selector), Some(labels)) if !selector.matches(labels) => false,
            _ => named || self.only.is_empty(),
        }
    }

    /// A warning, if the selector matches no addon. It is no error, as labels may differ by cluster.
    pub fn idle_selector(&self, desired: &Desired) -> Option<Diagnostic> {
        let selector = self.selector.as_ref()?;
        let mut labels = desired.entries().map(|(_, labels, _)| labels);
        (!labels.any(|labels| selector.matches(labels))).then(|| {
            Diagnostic::new("`--selector` matches no addon")
                .hint("it is matched against the `labels` of each addon")
        })
    }

    /// Fails on an `--only` name that is not among `known`, and names the nearest that is.
    /// Where releases can be removed, `known` includes the addons that have left the file.
    pub fn check<'a>(
        &self,
        known: impl Iterator<Item = &'a str> + Clone,
    ) -> Result<(), Diagnostic> {
        let is_known = |name: &&String| known.clone().any(|known| known == *name);
        match self.only.iter().find(|name| !is_known(name)) {
            Some(name) => Err(unknown("addon", name, known)),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn selection(only: &[&str], selector: Option<&str>) -> Selection {
        Selection {
            only: only.iter().map(ToString::to_string).collect(),
            selector: selector.map(|text| text.parse().unwrap()),
            ..Selection::default()
        }
    }

    #[test]
    fn names_and_labels_must_both_match() {
        let web = BTreeMap::from([("tier".to_owned(), "web".to_owned())]);
        assert!(selection(&[], None).includes("a", Some(&web)));
        assert!(selection(&["a"], Some("tier=web")).includes("a", Some(&web)));
        assert!(!selection(&["b"], Some("tier=web")).includes("a", Some(&web)));
        assert!(!selection(&["a"], Some("tier=db")).includes("a", Some(&web)));
    }

    #[test]
    fn no_selector_chooses_an_addon_that_left_the_file() {
        assert!(selection(&[], None).includes("gone", None));
        assert!(selection(&["gone"], None).includes("gone", None));
        assert!(!selection(&["other"], None).includes("gone", None));
        assert!(!selection(&[], Some("tier!=web")).includes("gone", None));
    }

    #[test]
    fn a_typo_names_the_nearest_addon() {
        let known = ["grafana", "ingress"].into_iter();
        assert!(selection(&["ingress"], None).check(known.clone()).is_ok());
        let fault = selection(&["grafna"], None).check(known).unwrap_err();
        assert!(fault.to_string().contains("did you mean `grafana`?"));
    }
}
