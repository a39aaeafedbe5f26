//! The compiled code of compartments and built-in applications, kept from one launch to the next.
//!
//! Deployed applications are secret, so their engine has no cache. Nor has an enclave, whose host
//! could put any code in the folder.

use rustix::process::{Resource, getrlimit};
use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use wasmtime::{Cache, CacheConfig};

const MAX_BYTES: u64 = 256 << 20;

/// Without a usable folder a keep only starts more slowly.
pub(crate) fn open(folder: &Path) -> Option<Cache> {
    // A write past such a limit would end the process.
    if getrlimit(Resource::Fsize).current.is_some() {
        return None;
    }
    DirBuilder::new().recursive(true).mode(0o700).create(folder).ok()?;
    let mut config = CacheConfig::new();
    config
        .with_directory(folder)
        .with_files_total_size_soft_limit(MAX_BYTES)
        // Its thread would be confined in the middle of compressing a file again.
        .with_optimized_compression_usage_counter_threshold(u64::MAX);
    Cache::new(config).ok()
}
