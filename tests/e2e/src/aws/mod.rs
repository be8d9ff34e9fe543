//! The AWS example, on the vendor's own SDK, against moto with its signature checks on.

mod cluster;
mod moto;
mod workbench;

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::harness::projects::{plugin, repository, run};
use crate::harness::target_dir;

fn example() -> PathBuf {
    repository().join("examples/plugins/aws")
}

/// The example with `rogue.go`. It is built and compiled once, since that takes most of these tests' time.
fn built() -> &'static Path {
    static BUILT: LazyLock<PathBuf> = LazyLock::new(|| {
        let (copy, file) = (tempfile::tempdir().unwrap(), target_dir().join("tmp/aws.wasm"));
        for entry in fs::read_dir(example()).unwrap().map(Result::unwrap) {
            if !["bindings", "plugin.wasm"].map(Some).contains(&entry.file_name().to_str()) {
                symlink(entry.path(), copy.path().join(entry.file_name())).unwrap();
            }
        }
        fs::write(copy.path().join("rogue.go"), include_str!("rogue.go")).unwrap();
        run(plugin(&["build"]).arg(copy.path())).unwrap();
        fs::create_dir_all(target_dir().join("tmp")).unwrap();
        fs::copy(copy.path().join("plugin.wasm"), &file).unwrap();
        run(plugin(&["inspect", "--cache-dir"]).arg(target_dir().join("tmp/compiled")).arg(&file)).unwrap();
        file
    });
    &BUILT
}

/// They compile the vendor's SDK a second time, natively.
#[test]
fn soak_its_unit_tests_pass() {
    let mut go = Command::new("go");
    let output =
        go.arg("test").current_dir(example()).env("AWS_EC2_METADATA_DISABLED", "true").output().unwrap();
    assert!(output.status.success(), "{output:?}");
}
