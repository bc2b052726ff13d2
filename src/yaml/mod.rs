//! Text to tree and back, as Helm reads it, with positions.

mod de;
mod dialect;
mod embedded;
mod interned;
mod load;
mod node;
mod parse;
mod scalar;
mod spanned;
mod syntax;
mod write;

pub use de::from_node;
pub use embedded::{Placement, load_embedded};
pub use interned::interned;
pub use load::{load, load_first, load_text, parse_documents, split_documents};
pub use node::{Kind, MAX_DEPTH, MAX_NODES, Node, SecretScalar};
pub use parse::Duplicates;
pub use scalar::{Scalar, Style};
pub use spanned::Spanned;
pub(crate) use spanned::same_schema;
pub use write::{to_helm_json, to_readable, to_string};

#[cfg(test)]
mod tests;
