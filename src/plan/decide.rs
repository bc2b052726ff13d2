//! Decides from labels alone what an addon needs. Pure functions.

use super::Reason;
use crate::cluster::Apis;
use crate::patch::Renderer;
use crate::release::{Digest, Inputs, Milestone, Owner, Release, Salt, Status};
use crate::render::Recipe;

/// What the labels say.
#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Helm must make a revision.
    Deploy(Vec<Reason>),
    /// The labels cannot tell: render, and compare with what is stored.
    Verify(Reason),
    Trusted,
}

/// What a release is held against.
pub struct Wanted<'a> {
    pub owner: &'a Owner,
    pub inputs: &'a Inputs,
    pub apis: &'a Digest,
    pub rerender: bool,
    pub is_manifests: bool,
}

pub fn decide(wanted: &Wanted<'_>, release: Option<&Release>) -> Verdict {
    let Some(release) = release.filter(|release| !release.is_uninstalled()) else {
        return Verdict::Deploy(vec![Reason::NotInstalled]);
    };
    let latest = &release.latest;
    let unfinished =
        (latest.status != Status::Deployed).then_some(Reason::Unfinished(latest.status));
    let owner = release.marks().map(|marks| marks.owner);
    if owner.as_ref() != Some(wanted.owner) {
        return match unfinished {
            Some(unfinished) => Verdict::Deploy(vec![Reason::Adopted(owner), unfinished]),
            None => Verdict::Verify(Reason::Adopted(owner)),
        };
    }
    let stamp = latest.stamp();
    let by_hand = Reason::NotOurRevision(latest.number);
    let mut reasons = Vec::from_iter(unfinished);
    if let Some(Inputs {
        chart,
        values,
        patches,
        options,
    }) = stamp.as_ref().map(|stamp| &stamp.inputs)
    {
        let compared = [
            (
                chart,
                &wanted.inputs.chart,
                if wanted.is_manifests {
                    Reason::Manifests
                } else {
                    Reason::Chart
                },
            ),
            (values, &wanted.inputs.values, Reason::Values),
            (patches, &wanted.inputs.patches, Reason::Patches),
            (options, &wanted.inputs.options, Reason::Options),
        ];
        reasons.extend(
            compared
                .into_iter()
                .filter(|(was, is, _)| was != is)
                .map(|(.., reason)| reason),
        );
    }
    let is_ours = latest.has(Milestone::Made);
    if !reasons.is_empty() {
        reasons.extend((!is_ours).then_some(by_hand));
        return Verdict::Deploy(reasons);
    }
    match stamp {
        Some(stamp) if is_ours && stamp.apis.as_ref().is_some_and(|apis| apis != wanted.apis) => {
            Verdict::Verify(Reason::ApisChanged)
        }
        Some(_) if is_ours && wanted.rerender => Verdict::Verify(Reason::Rerender),
        Some(_) if is_ours => Verdict::Trusted,
        _ => Verdict::Verify(by_hand),
    }
}

pub fn inputs(recipe: &Recipe<'_>, salt: &Salt) -> Inputs {
    let renderers = recipe.addon.post_renderers.iter();
    Inputs {
        chart: salt.digest(recipe.pinned.identity.as_str().into()),
        values: salt.digest(recipe.layers.fingerprint()),
        patches: salt.digest(renderers.map(Renderer::fingerprint).collect()),
        options: salt.digest(recipe.addon.options.fingerprint()),
    }
}

pub fn apis_digest(apis: &Apis) -> Digest {
    Digest::of_text(&format!(
        "{} {}",
        apis.version,
        Vec::from_iter(apis.capabilities()).join(" ")
    ))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::helm::ReleaseName;
    use crate::release::{Marks, Revision, Stamp};

    fn owner() -> Owner {
        Owner {
            blueprint: "platform".into(),
            cluster: "prod".into(),
        }
    }

    /// The verdict on revision `number`, which has the labels that bctl gave revision 1.
    fn verdict(stamp: &Stamp, number: u32, status: Status) -> Verdict {
        let marks = Marks {
            owner: owner(),
            addon: "a".into(),
            protect: false,
            suspended: false,
            needs: [].into(),
        };
        let labels = stamp
            .onto(&[].into(), &marks, 1)
            .into_iter()
            .filter_map(|(key, value)| Some((key, value?)))
            .collect();
        let name = ReleaseName {
            namespace: "ns".into(),
            name: "a".into(),
        };
        let release = Release::new(
            name,
            vec![Revision {
                number,
                status,
                labels,
            }],
        );
        let wanted = Wanted {
            owner: &owner(),
            inputs: &Inputs::default(),
            apis: &Digest::default(),
            rerender: false,
            is_manifests: false,
        };
        decide(&wanted, release.as_ref())
    }

    #[test]
    fn labels_are_trusted_only_on_the_deployed_revision_that_bctl_made() {
        let stamp = Stamp::default();
        assert_eq!(verdict(&stamp, 1, Status::Deployed), Verdict::Trusted);
        assert_eq!(
            verdict(&stamp, 2, Status::Deployed),
            Verdict::Verify(Reason::NotOurRevision(2))
        );
        assert_eq!(
            verdict(&stamp, 1, Status::Failed),
            Verdict::Deploy(vec![Reason::Unfinished(Status::Failed)])
        );
        assert_eq!(
            verdict(&stamp, 1, Status::Uninstalled),
            Verdict::Deploy(vec![Reason::NotInstalled])
        );
    }

    #[test]
    fn each_changed_input_is_named() {
        let other = Digest::of_text("other");
        let stamp = Stamp {
            inputs: Inputs {
                patches: other.clone(),
                ..Inputs::default()
            },
            ..Stamp::default()
        };
        assert_eq!(
            verdict(&stamp, 1, Status::Deployed),
            Verdict::Deploy(vec![Reason::Patches])
        );
        let stamp = Stamp {
            apis: Some(other),
            ..Stamp::default()
        };
        assert_eq!(
            verdict(&stamp, 1, Status::Deployed),
            Verdict::Verify(Reason::ApisChanged)
        );
    }

    #[test]
    fn the_format_1_digest_of_an_api_list_does_not_change() {
        let apis = Apis::assumed("v1.34.3".into(), ["v1".into(), "apps/v1".into()]);
        assert_eq!(apis_digest(&apis).to_string(), "113b53eaa18aa59683d41e9c");
    }
}
