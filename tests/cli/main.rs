//! Behaviour, through the built binary, on real Helm 3 and 4 and a real API server.

mod apply;
mod architecture;
mod blueprint;
mod charts;
mod check;
mod ci;
mod data;
mod docs;
mod fleet;
mod import;
mod live;
mod patches;
mod plan;
mod review;
mod safety;
mod sandbox;
mod stored;
mod support;
mod values;
