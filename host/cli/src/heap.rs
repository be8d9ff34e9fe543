//! Keeps glibc from holding on to the large buffers of a swap or a listing.

use std::env;
use std::os::unix::process::CommandExt;
use std::process::Command;

/// From this size up, a block goes back to the system when it is freed. It is also glibc's first value, which
/// glibc raises to the largest block yet freed unless it is set.
const THRESHOLD: (&str, &str) = ("MALLOC_MMAP_THRESHOLD_", "131072");

/// Starts this program again, as the same process, since glibc reads the setting only then. Returns if
/// that has been done or cannot be, which costs only memory.
pub fn return_large_blocks() {
    let (name, bytes) = THRESHOLD;
    if cfg!(target_env = "gnu")
        && env::var_os(name).is_none()
        && let Ok(program) = env::current_exe()
    {
        let _ = Command::new(program).args(env::args_os().skip(1)).env(name, bytes).exec();
    }
}
