//! The modules of `fleet` and `controller` import only those that are listed before them here.

use std::path::{Path, PathBuf};

const FLEET: &[&str] = &[
    // Cluster state
    "backoff task term environment nodes ownership registry",
    // Cloud calls, pausing, auditing and budgets
    "client catalog spending",
    // Launching machines, and creating and resizing groups
    "machines built orders group",
    // Whole Providers, and the autoscaler's view
    "notices provider fleet trial drain autoscaler",
];

const CONTROLLER: &[&str] = &[
    // API server access
    "error apply client watch metadata queue crd election certificates runtime journal nodes",
    // Shared reconciler code
    "context references cluster conditions undecodable activity meter catalog user_data drain",
    // Reconcilers and cleanup
    "node_claim node_class node_group provider inventory stray_marks stray_nodes release",
    // Routing changes to reconcilers
    "router start",
];

fn sources(path: &Path) -> Vec<PathBuf> {
    match path.read_dir() {
        Ok(entries) => entries.flat_map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.to_owned()],
    }
}

/// The first name of each path that begins with `crate::`, also inside braces.
fn imports(source: &str) -> Vec<&str> {
    let paths = source.split("crate::").skip(1).flat_map(|rest| match rest.strip_prefix('{') {
        Some(list) => list.split(';').next().unwrap().split(',').collect(),
        None => vec![rest],
    });
    paths.filter_map(|path| path.trim().split(|c: char| !c.is_alphanumeric() && c != '_').next()).collect()
}

#[test]
fn no_module_imports_a_higher_one() {
    for (name, layers) in [("fleet", FLEET), ("controller", CONTROLLER)] {
        let order: Vec<_> = layers.iter().flat_map(|layer| layer.split(' ')).collect();
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../host").join(name).join("src");
        for file in sources(&root) {
            let top = file.strip_prefix(&root).unwrap().iter().next().unwrap().to_str().unwrap();
            let module = top.trim_end_matches(".rs");
            if ["lib", "tests"].contains(&module) {
                continue;
            }
            let rank =
                order.iter().position(|it| *it == module).unwrap_or_else(|| panic!("{module} is not listed"));
            for import in imports(&std::fs::read_to_string(&file).unwrap()) {
                // A type that comes through the crate's root would hide its module.
                let is_upward = import.starts_with(char::is_uppercase) || order[rank + 1..].contains(&import);
                assert!(!is_upward, "{} imports {import}", file.display());
            }
        }
    }
}
