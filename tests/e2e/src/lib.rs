//! Drives the real binary and real components against a real control plane, as an operator and as
//! Cluster Autoscaler would. Run it through `./dev test`, which builds them first.
//! A test whose name starts with `soak_` is long, and is left to `./dev soak`.
#![cfg(test)]

mod aks;
mod any_cloud;
mod argo_health;
mod autoscaler;
mod availability;
mod aws;
mod bad_input;
mod budget;
mod catalog;
mod chart;
mod claims;
mod cluster;
mod completions;
mod conflicts;
mod creation;
mod credentials;
mod draining;
mod dry_run;
mod guests;
mod guide;
mod harness;
mod image;
mod init;
mod interface;
mod karpenter;
mod languages;
mod layers;
mod observability;
mod other_apis;
mod polyglot_swap;
mod process;
mod reference;
mod release;
mod replacement;
mod restarts;
mod scaling;
mod scenarios;
mod shipping;
mod swaps;
mod upgrade;
mod workbench;
mod writable;
mod writes;
