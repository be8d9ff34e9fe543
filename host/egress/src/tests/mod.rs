//! Outside addresses appear only in calls to the policy, which does no I/O. All requests go to loopback.

mod actions;
mod credentials;
mod fencing;
mod policy;
mod rig;
mod scrubbing;
mod sending;
mod timing;
mod vendors;
mod writes;
