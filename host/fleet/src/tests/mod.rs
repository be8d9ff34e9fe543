//! The fleet against a cloud and a journal in memory, on a paused clock.

mod autoscaler;
mod budget;
mod catalog;
mod cloud;
mod constraints;
mod dry_run;
mod known_faults;
mod lifetime;
mod machines;
mod recovery;
mod restores;
mod rig;
mod safety;
mod scale;
mod simulation;
