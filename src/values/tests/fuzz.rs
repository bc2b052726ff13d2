use fastrand::Rng;
use serde_json::json;

use super::*;
use crate::error::{Diagnostic, Source};
use crate::fuzz::{self, mutate, refused};
use crate::template::tests::{cases, function_names};

const VARS: &str = "\
list: [1, 2]
map:
  a: 1
  b: {c: '${{ vars.list[1] }}'}
pin: ${{ 'é' | secret }}
${{ cluster.name }}: ${{ vars.map }}
";

const CHART: &str = "\
values:
  name: ${{ addon.name }}-${{ vars.pin | public }}
  ${{ vars.pin }}: ${{ vars.prod }}
templatedValues: |
  ${% macro pair(a) %}${{ a }}=${{ vars.pin }}${% endmacro %}
  env:
  ${% for key, value in vars.map | items if key != 'z' %}
    - {name: ${{ key }}, value: '${{ pair(value) }}'}
  ${% endfor %}
  raw: ${% raw %}${{ x }}${% endraw %}
valuesPatch:
- {op: move, from: '/env/[name=a]', path: /args/-}
- {op: remove, path: /probe/port}
set: args[2].x=1
";

/// Separated by `¦`.
const TOKENS: &str = "${{¦}}¦${%¦%}¦{{ vars.¦-¦ | ¦ ~ ¦ * ¦ ** ¦(¦)¦[¦]¦[::-1]¦'¦,¦.¦\n¦ ¦vars¦vars.map¦none¦true¦é¦\
    \u{fdd0}¦0¦-1¦1e308¦99999¦9223372036854775807¦range(9999)¦ if ¦ | secret¦ | public¦&a ¦*a¦/";

const OPERANDS: &str = "vars¦vars.list¦vars.map¦vars.pin¦vars.nope¦cluster¦none¦true¦''¦'é%s'¦'(a*)*'¦0¦-1¦2¦0.5¦\
    9223372036854775807¦-9223372036854775808¦[]¦[[1], 'a']¦range(999)¦range";

const BUILTINS: &str = "batch slice round indent split replace format join sort unique sum min zip chain groupby \
    map select dictsort reverse int float abs title tojson pprint trim lines attr";

/// A chain of filters with arguments of any kind.
fn any_expression(rng: &mut Rng) -> String {
    let operands: Vec<_> = OPERANDS.split('¦').collect();
    let filters: Vec<_> = function_names()
        .chain(BUILTINS.split_whitespace())
        .collect();
    let mut text = operands[rng.usize(..operands.len())].to_owned();
    for _ in 0..rng.usize(1..3) {
        let arguments: Vec<_> = (0..rng.usize(..3))
            .map(|_| operands[rng.usize(..operands.len())])
            .collect();
        text += &format!(
            " | {}({})",
            filters[rng.usize(..filters.len())],
            arguments.join(", ")
        );
    }
    text
}

fn try_case(rng: &mut Rng) -> Result<(), Diagnostic> {
    let tokens: Vec<_> = TOKENS.split('¦').collect();
    let (mut vars_text, mut chart) = (VARS.to_owned(), CHART.to_owned());
    let mut text = "1".to_owned();
    match rng.u8(..4) {
        0 => vars_text = mutate(VARS, &tokens, rng),
        1 => chart = mutate(CHART, &tokens, rng),
        2 => text = mutate(rng.choice(cases()).unwrap().0, &tokens, rng),
        _ => text = any_expression(rng),
    }
    let mut vars = Vars::default();
    for document in yaml::load(&Source::new("vars", vars_text), Duplicates::Error)? {
        vars.add(&document)?;
    }
    let scope = scope_of(vars);
    assert!(!scope.check_vars().into_iter().any(refused));
    expression(&scope, &text)?;
    let defaults = json!({"args": [], "probe": {"port": 1}});
    for document in yaml::load(&Source::new("chart", chart), Duplicates::Error)? {
        let layers = layers_of(&scope, &document)?;
        assert!(layers.fingerprint().is_array());
        let merged = layers.finish(Some(&defaults))?;
        for path in &merged.secret_paths {
            assert!(merged.value.pointer(path).is_some(), "{path}");
        }
        for setting in merged.settings(Some(&defaults)) {
            let found = merged.value.pointer(setting.path.pointer().as_str());
            assert_eq!(found, Some(&setting.origin.value));
        }
    }
    Ok(())
}

#[test]
fn mutated_templates_give_an_error_or_values() {
    fuzz::run(2000, |seed| {
        try_case(&mut Rng::with_seed(seed)).map_or_else(refused, |()| true)
    });
}
