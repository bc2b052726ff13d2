//! `bctl images`

use crate::support::*;

on_both_helms!(offline: lists_each_image_once_as_patched);
fn lists_each_image_once_as_patched(w: &World) {
    w.app_chart("app").hook("pre-install");
    w.addons(
        "
        - {name: one, chart: {path: charts/app}}
        - {name: two, chartHooks: false, chart: {path: charts/app}}
        - name: patched
          chartHooks: false
          chart: {path: charts/app}
          postRenderers: [{kustomize: {images: [{name: example.test/app, newTag: '2.0'}]}}]
        - {name: absent, enabled: false, chart: {path: charts/app, values: {image: unused}}}
        ",
    );
    assert_eq!(
        w.bctl("images").ok().stdout,
        "example.test/app:1.0\nexample.test/app:2.0\nexample.test/hook:1.0\n"
    );
    assert_eq!(
        w.bctl("images -v").ok().stdout,
        "example.test/app:1.0\tone,two\nexample.test/app:2.0\tpatched\nexample.test/hook:1.0\tone\n"
    );
}
