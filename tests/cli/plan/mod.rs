//! Tests of plan.

mod output;
