//! Each rule of a plan, with plain values: no cluster and no Helm.

mod actions;
mod crds;
mod guards;
mod live;
mod ordering;
mod rendering;
mod retention;
mod world;
