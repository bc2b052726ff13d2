//! A chart that is fetched, with its values merged: enough to render an addon.

use std::sync::Arc;

use anyhow::{Error, Result, bail};
use serde_json::Value;

use super::{RenderInputs, Unnamed};
use crate::chart::{ApiQuestions, Chart, Searched};
use crate::error::Diagnostic;
use crate::helm::{HelmVersion, Package};
use crate::object::{Apis, Object, is_custom_group, text_of};
use crate::redact::{is_short, without_words};
use crate::release::Digest;
use crate::resolve::Addon;
use crate::values::Merged;
use crate::yaml;

/// How the template functions begin that give another result on every call.
const RANDOM: &str = "randAlpha randAscii randBytes randInt randNumeric uuidv4 shuffle \
    genCA genPrivateKey genSelfSigned genSigned htpasswd bcrypt encryptAES";

/// What may follow `lookup` where it is called, and not a word in a description. In values, a backslash comes first.
const AFTER_LOOKUP: [&str; 11] = [
    " \"", " `", " $", " .", " (", " \\", "  ", "\n", "\r", "\t", "\\",
];

#[derive(Debug)]
pub struct PreparedChart {
    pub chart: Arc<Chart>,
    pub values: Merged,
    pub traits: ChartTraits,
    pub helm: HelmVersion,
    pub(super) values_json: String,
    whole_numbers: Vec<String>,
    skips_schema: bool,
    api_questions: ApiQuestions,
    unnamed: std::sync::OnceLock<Vec<Unnamed>>,
    /// The keys in its values, patches and inline objects that are secret.
    pub(super) secret_keys: Vec<String>,
    secret_texts: Vec<String>,
}

/// What a rendering may depend on besides the values, to judge by the words in the chart.
#[derive(Debug, Clone, Copy, Default)]
pub struct ChartTraits {
    pub looks_up: bool,
    pub encrypts: bool,
    /// The cluster's version or API list.
    pub reads_capabilities: bool,
    pub reads_api_list: bool,

    /// Offline, Helm adds its own APIs to the list, and may cut a suffix such as `-gke.1` off the version.
    pub needs_exact_capabilities: bool,
    pub reads_revision: bool,
    pub tells_upgrades: bool,
    pub reads_clock: bool,
    pub is_random: bool,
}

impl ChartTraits {
    /// Whether two renderings of the same inputs may differ.
    pub fn varies(self) -> bool {
        self.is_random || self.reads_clock
    }
    pub fn reads_cluster(self) -> bool {
        self.looks_up || self.needs_exact_capabilities
    }
}

impl PreparedChart {
    pub fn new(
        addon: &Addon,
        inputs: &RenderInputs,
        chart: Arc<Chart>,
        helm: HelmVersion,
        apis: &Apis,
    ) -> Result<Self> {
        let skips_schema = !addon.options.schema_validation;
        if skips_schema && !helm.can_skip_schema() {
            bail!(
                Diagnostic::new("`schemaValidation: false` needs Helm 3.16 or later")
                    .hint("take the option out, or name a newer Helm with --helm")
            );
        }
        let defaults = inputs
            .layers
            .needs_defaults()
            .then(|| chart.defaults())
            .transpose()?;
        let values = inputs.layers.finish(defaults.as_ref())?;
        let in_values = inputs.layers.secrets();
        let keys = in_values
            .iter()
            .chain(&addon.object_secrets)
            .filter(|it| it.is_key);
        let texts = values
            .secret_paths
            .iter()
            .filter_map(|path| text_of(values.value.pointer(path.as_str())?));
        let mut numbers = inputs.layers.whole_numbers();
        numbers.retain(|(path, number)| {
            let place = path.pointer();
            values.value.pointer(place.as_str()) == Some(&(*number).into())
                && values.secret_paths.iter().all(|it| *it != place.as_str())
        });
        let escaped = |path: String| path.replace('=', r"\=").replace(',', r"\,");
        let mut prepared = Self {
            whole_numbers: numbers
                .iter()
                .map(|(path, it)| format!("{}={it}", escaped(path.to_string())))
                .collect(),
            secret_keys: keys.map(|it| it.scalar.text().to_owned()).collect(),
            secret_texts: texts
                .chain(
                    addon
                        .object_secrets
                        .iter()
                        .map(|it| it.scalar.text().to_owned()),
                )
                .collect(),
            values_json: yaml::to_helm_json(&values.value),
            traits: ChartTraits::default(),
            api_questions: chart.api_questions().clone(),
            unnamed: Default::default(),
            skips_schema,
            chart,
            values,
            helm,
        };
        prepared.api_questions.add(prepared.values_json.as_bytes());
        let mentions = |text: &str| prepared.mentions(text);
        let (reads_capabilities, reads_api_list) =
            (mentions("Capabilities"), mentions("APIVersions"));
        let reads_clock = ["now |", "(now", "{{ now"].into_iter().any(mentions);
        // A test's pod often has a random name, which is nothing to an addon that runs no test.
        let searched = if addon.options.test {
            Searched::All
        } else {
            Searched::AllButTests
        };
        prepared.traits = ChartTraits {
            looks_up: mentions("lookup")
                && (AFTER_LOOKUP.iter()).any(|it| mentions(&format!("lookup{it}"))),
            encrypts: mentions("encryptAES"),
            reads_capabilities,
            reads_api_list,

            needs_exact_capabilities: reads_api_list
                || (reads_capabilities && apis.version.contains(['-', '+'])),
            reads_revision: mentions(".Revision"),
            tells_upgrades: mentions("IsUpgrade") || mentions("IsInstall"),
            reads_clock,
            is_random: RANDOM.split(' ').any(|it| {
                prepared.chart.mentions_in(it, searched) || prepared.values_json.contains(it)
            }),
        };
        Ok(prepared)
    }

    pub fn package(&self) -> Package<'_> {
        Package {
            chart: self.chart.path(),
            values: &self.values_json,
            whole_numbers: &self.whole_numbers,
            skips_schema: self.skips_schema,
        }
    }

    /// The values that were set, and that no template names.
    pub fn unnamed_values(&self) -> &[Unnamed] {
        self.unnamed.get_or_init(|| Unnamed::all_in(self))
    }

    /// Whether a rendering may depend on this API group being served.
    pub fn asks_about(&self, group: &str) -> bool {
        let ApiQuestions {
            literal,
            has_computed,
            walks_list,
        } = &self.api_questions;
        *walks_list
            || literal.iter().any(|it| it.split('/').next() == Some(group))
            || (*has_computed && self.mentions(group))
    }

    /// Whether it renders offline as on a cluster with these APIs. There Helm adds every built-in API version that it
    /// has ever known, but no kind.
    pub fn renders_alike_offline(&self, apis: &Apis) -> bool {
        let served = apis.capabilities();
        let may_be_added = |api: &String| match Vec::from_iter(api.split('/'))[..] {
            [group, version] => {
                !is_custom_group(group) || (group.ends_with(".k8s.io") && version.contains("alpha"))
            }
            _ => false,
        };
        !(self.traits.reads_capabilities && apis.version.contains(['-', '+']))
            && self.api_questions.are_all_literal()
            && self
                .api_questions
                .literal
                .iter()
                .all(|it| served.contains(it) || !may_be_added(it))
    }

    /// Of all that it can learn from `.Capabilities`. `None` if it does not look.
    pub fn digest_of_asked(&self, apis: &Apis) -> Option<Digest> {
        self.traits
            .reads_capabilities
            .then(|| Digest::of_some_apis(apis, |group| self.asks_about(group)))
    }

    /// Hides the addon's very short secrets where an error quotes one as a word of its own.
    /// A number in the data of one of the Secrets among `objects` is one too.
    pub fn redact(&self, error: Error, objects: &[Object]) -> Error {
        let secrets = objects.iter().filter(|object| object.is_secret());
        let data = secrets.flat_map(|it| [&it.value["data"], &it.value["stringData"]]);
        let data = data
            .filter_map(Value::as_object)
            .flat_map(|map| map.values());
        let numbers = data.filter(|it| it.is_number()).filter_map(text_of);
        let short = Vec::from_iter(
            self.secret_texts
                .iter()
                .cloned()
                .chain(numbers)
                .filter(|text| is_short(text)),
        );
        let said = format!("{error:#}");
        match without_words(&said, &short) == said {
            true => error,
            false => Diagnostic::from_error(error)
                .map_message(|it| without_words(it, &short))
                .into(),
        }
    }

    /// Values count, since a chart can run them as templates.
    fn mentions(&self, text: &str) -> bool {
        self.chart.mentions(text) || self.values_json.contains(text)
    }
}
