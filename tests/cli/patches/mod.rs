//! Post-renderers: through `bctl apply`, under plain Helm, and against kustomize.

mod generate;
mod kustomize;
mod schema;
