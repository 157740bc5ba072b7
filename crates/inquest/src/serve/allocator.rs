//! Has glibc's allocator give memory back, where the store's cap leaves little to spare.
//!
//! By default each thread's heap stays as large as it has ever been, which comes to about 100 MB after many sweeps.
//! Only unsafe code could change that in a running process, so the server starts again with these variables.

use std::{env, os::unix::process::CommandExt, process::Command};

/// See `mallopt(3)`.
const SETTINGS: [(&str, &str); 3] =
    [("MALLOC_ARENA_MAX", "1"), ("MALLOC_MMAP_THRESHOLD_", "1048576"), ("MALLOC_TRIM_THRESHOLD_", "4194304")];

/// Replaces the process, unless the cap is at least the default or the settings have all been made.
pub fn restart_for(store: inquest_store::Config) {
    let is_small = store.max_memory_mb < inquest_store::Config::default().max_memory_mb;
    let missing: Vec<_> = SETTINGS.into_iter().filter(|(name, _)| env::var_os(name).is_none()).collect();
    if !cfg!(target_env = "gnu") || !is_small || missing.is_empty() {
        return;
    }
    let error = match env::current_exe() {
        Ok(program) => Command::new(program).args(env::args_os().skip(1)).envs(missing).exec(),
        Err(error) => error,
    };
    tracing::warn!("cannot tune the allocator, so the server may take more memory: {error}");
}
