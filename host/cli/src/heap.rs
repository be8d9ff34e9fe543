//! Keeps glibc from holding on to the large buffers of a swap or a listing.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::{env, io};

/// From this size up, a block goes back to the system when it is freed. It is also glibc's first value, which
/// glibc raises to the largest block yet freed unless it is set.
const THRESHOLD: (&str, &str) = ("MALLOC_MMAP_THRESHOLD_", "131072");

/// glibc hides the threshold from a program that has file capabilities, which would then restart for ever.
const RESTARTED: &str = "CLOUDPLUG_RESTARTED";

/// Starts this program again, as the same process, since glibc reads the setting only then.
pub fn return_large_blocks() -> io::Result<()> {
    let (name, bytes) = THRESHOLD;
    if !cfg!(target_env = "gnu") || [name, RESTARTED].iter().any(|name| env::var_os(name).is_some()) {
        return Ok(());
    }
    // It has reset signals by the time that it fails, so going on would not be safe.
    Err(Command::new(env::current_exe()?)
        .args(env::args_os().skip(1))
        .env(name, bytes)
        .env(RESTARTED, "1")
        .exec())
}
