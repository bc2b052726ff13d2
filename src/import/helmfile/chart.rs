//! Where a release's chart comes from.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::json;

use super::release::HelmfileRelease;
use crate::chart::AddedRepositories;
use crate::import::draft::AddonDraft;
use crate::yaml::Node;

pub(super) fn read(
    release: &HelmfileRelease,
    addon: &mut AddonDraft,
    repositories: &AddedRepositories,
) {
    let (fields, state) = (&release.fields, release.state);
    let written = fields
        .text("chart")
        .or(fields.text("directory"))
        .unwrap_or_default();
    let mut version = fields.string("version");
    verify(release, addon);
    if let Some(address) = written.strip_prefix("git::") {
        return in_git(address, addon);
    }
    let (chart, on_disk) = (&mut addon.chart, state.locate(written));
    let (address, digest) = written
        .split_once("@sha256:")
        .map_or((written, None), |(it, digest)| (it, Some(digest)));
    let (alias, name) = address.split_once('/').unwrap_or(("", address));
    if written.starts_with("oci://") {
        chart.locate_in_registry(address);
    } else if written.starts_with("http") && written.contains("://") && written.contains(".tgz") {
        chart.url = Some(written.to_owned());
        return;
    } else if written.contains("://") || written.contains("::") {
        return addon
            .todo("helmfile fetched this chart with go-getter; save it, and fill in `chart.path`");
    } else if let Some(repo) = state.repository(alias) {
        (chart.repo, chart.name) = (Some(repo), Some(name.to_owned()));
    } else if on_disk.is_dir() && !on_disk.join("Chart.yaml").exists() {
        addon.manifest = Some(json!({"path": state.relocate(written)}));
        return;
    } else if on_disk.exists() || matches!(alias, "" | "." | "..") {
        chart.path = Some(state.relocate(written));
        return;
    } else {
        chart.repo = repositories.url_of(alias).map(str::to_owned);
        chart.name = Some(name.to_owned());
    }
    if let Some((name, tag)) = chart.name.as_ref().and_then(|it| it.split_once(':')) {
        (chart.name, version) = (Some(name.to_owned()), Some(tag.replace('_', "+")));
    }
    match (version, digest) {
        (Some(version), Some(digest)) => chart.version = Some(format!("{version}@sha256:{digest}")),
        (None, Some(digest)) => addon.todo(format!(
            "fill in `chart.version` as `VERSION@sha256:{digest}`"
        )),
        (version, None) => chart.version = version,
    }
    if addon.chart.repo.is_none() {
        addon.todo(format!(
            "fill in `chart.repo`: neither the helmfile nor Helm knows the repository `{alias}`"
        ));
    }
}

/// go-getter's `URL@PATH?ref=REF`, or with `//` before the path.
fn in_git(address: &str, addon: &mut AddonDraft) {
    static PARTS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^((?:\w+://[^/]*/|[^/:]+:)[^?]*?)(?:(?:@|//)([^?]*))?(?:\?(.*))?$")
            .expect("a valid pattern")
    });
    let Some(parts) = PARTS.captures(address) else {
        return addon.todo("fill in `chart.git`, `.ref` and `.path`");
    };
    addon.chart.git = Some(parts[1].to_owned());
    addon.chart.path = parts
        .get(2)
        .map(|it| it.as_str().trim_matches('/').to_owned())
        .filter(|it| !it.is_empty());
    for (key, value) in
        url::form_urlencoded::parse(parts.get(3).map_or("", |it| it.as_str()).as_bytes())
    {
        match &*key {
            "ref" => addon.chart.git_ref = Some(value.into_owned()),
            "depth" => {}
            _ => addon.todo(format!(
                "`{key}` in the chart's address is not carried over; bctl uses Git's own settings"
            )),
        }
    }
}

fn verify(release: &HelmfileRelease, addon: &mut AddonDraft) {
    let keyring = release.setting("keyring").and_then(Node::text);
    match (release.option("verify") == true, keyring) {
        (true, Some(keyring)) => addon.chart.verify = json!({"keyring": release.state.relocate(keyring)}),
        (true, None) => addon.todo("add `chart.verify: {keyring: FILE}`, with the keys that Helm took from your GnuPG folder"),
        (false, _) => {}
    }
}
