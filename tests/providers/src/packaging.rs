//! The compiled plugins, as files.

use std::fs;
use std::path::Path;

const PLUGINS: [&str; 5] = ["aks", "ecs", "kwok", "ovh", "tencent"];

fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap()
}

/// A panic's location is a path, and one of the builder's would make the file differ between machines.
#[test]
fn no_plugin_holds_a_path_of_its_builder() {
    let sources = format!("{}/plugins/", checkout().display());
    let generated = format!("{}/target/", checkout().display());
    for name in PLUGINS {
        let file = fs::read(checkout().join(format!("target/plugins/{name}.wasm"))).unwrap();
        let text = String::from_utf8_lossy(&file);
        assert!(text.contains("/cargo/serde_json-"), "{name} should name its dependencies by remapped paths");
        for path in [&sources, &generated, "/registry/src/", "/lib/rustlib/"] {
            assert!(!text.contains(path), "{name} holds {path}");
        }
    }
}

#[test]
fn each_plugin_is_under_800_kib_and_so_fits_a_config_map_uncompressed() {
    for name in PLUGINS {
        let size = fs::metadata(checkout().join(format!("target/plugins/{name}.wasm"))).unwrap().len();
        assert!(size < 800 << 10, "{name} has {size} bytes");
    }
}
