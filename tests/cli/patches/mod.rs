//! Post-renderers: through `bctl apply`, under plain Helm, and against kustomize.

mod applied;
mod generate;
mod kustomize;
mod plain_helm;
mod schema;
