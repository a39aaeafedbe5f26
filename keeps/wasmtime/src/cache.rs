//! The compiled code of compartments and built-in applications, kept from one launch to the next.
//!
//! Deployed applications are secret, so their engine has no cache. Nor has an enclave, whose host
//! could put any code in the folder.

use rustix::process::{Resource, geteuid, getrlimit};
use std::fs::DirBuilder;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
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
    // What is in there runs as native code, beside the keep's keys.
    if !folder.ancestors().take(2).all(is_private) {
        return None;
    }
    let mut config = CacheConfig::new();
    config
        .with_directory(folder)
        .with_files_total_size_soft_limit(MAX_BYTES)
        // Its thread would be confined in the middle of compressing a file again.
        .with_optimized_compression_usage_counter_threshold(u64::MAX);
    Cache::new(config).ok()
}

fn is_private(folder: &Path) -> bool {
    folder.metadata().is_ok_and(|it| it.uid() == geteuid().as_raw() && it.mode() & 0o022 == 0)
}

#[test]
fn a_folder_that_others_can_write_or_swap_is_not_used() {
    use std::os::unix::fs::PermissionsExt;
    let scratch = tempfile::tempdir().unwrap();
    let folder = scratch.path().join("splitbft/compiled");
    for shared in folder.ancestors().take(2) {
        assert!(open(&folder).is_some());
        std::fs::set_permissions(shared, PermissionsExt::from_mode(0o777)).unwrap();
        assert!(open(&folder).is_none());
        std::fs::set_permissions(shared, PermissionsExt::from_mode(0o755)).unwrap();
    }
}
