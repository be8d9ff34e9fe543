//! The build script of test crates. It sets `cfg(has = "NAME")` for each thing that is here, so that a test
//! which needs one can be reported as ignored: `#[cfg_attr(not(has = "promtool"), ignore = "...")]`.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

const PROGRAMS: [&str; 3] = ["cluster-autoscaler", "docker-registry", "promtool"];
/// Other people's files, in the folder `shared` beside the repository.
const FILES: [(&str, &str); 2] =
    [("recordings", "clouds/recorded"), ("karpenter-crd", "contracts/karpenter.sh_nodeclaims.yaml")];

fn main() {
    println!("cargo::rerun-if-env-changed=PATH");
    println!("cargo::rerun-if-env-changed=CLOUDPLUG_SHARED");
    let beside = || Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared");
    let shared = env::var_os("CLOUDPLUG_SHARED").map_or_else(beside, PathBuf::from);
    println!("cargo::rustc-env=CLOUDPLUG_SHARED={}", shared.display());

    let path = env::var_os("PATH").unwrap_or_default();
    for program in PROGRAMS {
        declare(program, env::split_paths(&path).map(|folder| folder.join(program)).find(|it| it.is_file()));
    }
    for (name, file) in FILES {
        declare(name, Some(shared.join(file)).filter(|it| it.exists()));
    }
    // A folder with the servers of the oldest Kubernetes that the chart allows.
    println!("cargo::rerun-if-env-changed=CLOUDPLUG_OLDEST_KUBERNETES");
    declare("oldest-kubernetes", env::var_os("CLOUDPLUG_OLDEST_KUBERNETES").map(PathBuf::from));
    // Some machines forbid the user namespace in which the image is run.
    let tried = Command::new("bwrap").args(["--unshare-user", "--ro-bind", "/", "/", "true"]).output();
    declare("user-namespaces", tried.is_ok_and(|it| it.status.success()).then(PathBuf::new));
    // `./dev` sets this to what it finds, which reruns this script when something has been installed since.
    println!("cargo::rerun-if-env-changed=CLOUDPLUG_FOUND");
}

fn declare(name: &str, found: Option<PathBuf>) {
    println!("cargo::rustc-check-cfg=cfg(has, values({name:?}))");
    if found.is_some() {
        println!("cargo::rustc-cfg=has={name:?}");
    }
}
