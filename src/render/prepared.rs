//! A chart that is fetched, with its values merged: enough to render an addon.

use std::sync::Arc;

use anyhow::{Error, Result, bail};
use serde_json::Value;

use super::{RenderInputs, Unnamed};
use crate::chart::Chart;
use crate::error::Diagnostic;
use crate::helm::{HelmVersion, Package};
use crate::object::{Apis, Object, text_of};
use crate::redact::{is_short, without_words};
use crate::resolve::Addon;
use crate::values::Merged;
use crate::yaml;

/// How the template functions begin that give another result on every call.
const RANDOM: &str = "randAlpha randAscii randBytes randInt randNumeric uuidv4 shuffle \
    genCA genPrivateKey genSelfSigned genSigned htpasswd bcrypt encryptAES";

#[derive(Debug)]
pub struct PreparedChart {
    pub chart: Arc<Chart>,
    pub values: Merged,
    pub traits: ChartTraits,
    pub helm: HelmVersion,
    pub(super) values_json: String,
    whole_numbers: Vec<String>,
    skips_schema: bool,
    unnamed: std::sync::OnceLock<Vec<Unnamed>>,
    /// The keys in its values, patches and inline objects that are secret.
    pub(super) secret_keys: Vec<String>,
    secret_texts: Vec<String>,
}

/// What a rendering may depend on besides the values, to judge by the words in the chart.
#[derive(Debug, Clone, Copy, Default)]
pub struct ChartTraits {
    pub looks_up: bool,
    /// The cluster's version or API list.
    pub reads_capabilities: bool,
    pub reads_api_list: bool,
    /// Offline, Helm adds its own APIs to the list, and may cut a suffix such as `-gke.1` off the version.
    pub needs_exact_capabilities: bool,
    pub reads_revision: bool,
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
            unnamed: Default::default(),
            skips_schema,
            chart,
            values,
            helm,
        };
        let mentions = |text: &str| prepared.mentions(text);
        let (reads_capabilities, reads_api_list) =
            (mentions("Capabilities"), mentions("APIVersions"));
        let reads_clock = ["now |", "(now", "{{ now"].into_iter().any(mentions);
        prepared.traits = ChartTraits {
            looks_up: mentions("lookup "),
            reads_capabilities,
            reads_api_list,
            needs_exact_capabilities: reads_api_list
                || (reads_capabilities && apis.version.contains(['-', '+'])),
            reads_revision: mentions(".Revision"),
            reads_clock,
            is_random: RANDOM.split(' ').any(mentions),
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
        let asks_indirectly = || {
            ["Has .", "Has $", "Has ("]
                .iter()
                .any(|call| self.mentions(call))
        };
        self.traits.reads_api_list
            && (self.mentions(&format!("\"{group}/"))
                || (asks_indirectly() && self.mentions(group)))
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
