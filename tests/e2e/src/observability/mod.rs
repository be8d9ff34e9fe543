//! What an operator sees of a running host.

mod audit;
mod metrics;
mod prometheus;
mod reasons;
mod status;
mod traces;
