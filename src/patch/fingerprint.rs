//! What the label `bctl.io/patches` is a digest of.
//!
//! Releases hold that digest, so the words here stay as they are, whatever the types are called.
//! A new field must be left out while it has its default, or every patched release is upgraded.

use serde_json::{Value, json};

use super::edit::{MergeEdit, MergeFields};
use super::json::{JsonOp, Operation, Pointer};
use super::spec::Image;
use super::step::{Aim, NameMatch, PatchChange, PatchStep};
use super::{Renderer, Target};

impl Renderer {
    /// What its patches mean, however and wherever they are written. It holds secrets.
    pub fn fingerprint(&self) -> Value {
        let Self { steps, secrets: _ } = self;
        json!({"steps": Value::from_iter(steps.iter().map(of_step))})
    }
}

fn of_step(step: &PatchStep) -> Value {
    let PatchStep {
        aim,
        change,
        optional,
        span: _,
    } = step;
    let aim = match aim {
        Aim::Target(target) => json!({"Target": of_target(target)}),
        Aim::Named(name) => json!({"Named": of_name(name)}),
    };
    let change = match change {
        PatchChange::Merge(edit) => json!({"Merge": of_edit(edit)}),
        PatchChange::Json(all) => json!({"Json": Value::from_iter(all.iter().map(of_operation))}),
        PatchChange::Image(image) => json!({"Image": of_image(image)}),
        PatchChange::Mirror(mirrors) => json!({"Mirror": mirrors.0}),
    };
    json!({"aim": aim, "change": change, "optional": optional})
}

fn of_target(target: &Target) -> Value {
    let Target {
        group,
        version,
        kind,
        name,
        namespace,
        label_selector,
        annotation_selector,
    } = target;
    json!({
        "group": group.as_str(),
        "version": version.as_str(),
        "kind": kind.as_str(),
        "name": name.as_str(),
        "namespace": namespace.as_str(),
        "labelSelector": label_selector.as_str(),
        "annotationSelector": annotation_selector.as_str(),
    })
}

fn of_name(name: &NameMatch) -> Value {
    let NameMatch {
        api_version,
        kind,
        namespace,
        name,
    } = name;
    json!({"api_version": api_version, "kind": kind, "namespace": namespace, "name": name})
}

fn of_edit(edit: &MergeEdit) -> Value {
    let of_fields = |fields: &MergeFields| {
        Value::from_iter(fields.iter().map(|(key, edit)| (key, of_edit(edit))))
    };
    match edit {
        MergeEdit::Null => json!("Null"),
        MergeEdit::Text(text) => json!({"Text": text}),
        MergeEdit::Bare(value, spelling) => json!({"Bare": [value, spelling]}),
        MergeEdit::Map(fields) => json!({"Map": of_fields(fields)}),
        MergeEdit::List(items) => json!({"List": Value::from_iter(items.iter().map(of_edit))}),
        MergeEdit::Replace(edit) => json!({"Replace": of_edit(edit)}),
        MergeEdit::Delete(fields) => json!({"Delete": of_fields(fields)}),
    }
}

fn of_operation(operation: &Operation) -> Value {
    let Operation {
        path: Pointer(path),
        action,
    } = operation;
    let action = match action {
        JsonOp::Add(value) => json!({"Add": value}),
        JsonOp::Replace(value) => json!({"Replace": value}),
        JsonOp::Test(value) => json!({"Test": value}),
        JsonOp::Remove => json!("Remove"),
        JsonOp::Move(Pointer(from)) => json!({"Move": from}),
        JsonOp::Copy(Pointer(from)) => json!({"Copy": from}),
    };
    json!({"path": path, "action": action})
}

fn of_image(image: &Image) -> Value {
    let Image {
        name,
        new_name,
        new_tag,
        digest,
    } = image;
    json!({"name": name.as_str(), "newName": new_name, "newTag": new_tag, "digest": digest})
}
