//! Encodes one small world for each exported interface.
//!
//! wit-bindgen describes a world as a whole, but a plugin exports only what its cloud allows.
//! `export!` embeds the worlds that it is asked for, and the component is their union.

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

use wit_component::{StringEncoding, metadata};
use wit_parser::Resolve;

const WIT: &str = "../../wit";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={WIT}");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    for (name, interfaces) in [
        ("plugin", &["plugin"][..]),
        ("groups", &["groups"]),
        ("catalog", &["catalog"]),
        ("group-admin", &["groups", "group-admin"]),
        ("machines", &["catalog", "machines"]),
        ("notices", &["notices"]),
        ("grants", &["grants"]),
    ] {
        let mut resolve = Resolve::default();
        let (provider, _) = resolve.push_dir(WIT)?;
        let provider = &resolve.packages[provider].name;
        let exports: String = interfaces
            .iter()
            .map(|interface| format!("export {};", provider.interface_id(interface)))
            .collect();
        let source = format!("package cloudplug:sdk-{name}; world part {{ {exports} }}");
        let package = resolve.push_str("part.wit", &source)?;
        let world = resolve.select_world(&[package], None)?;
        fs::write(out.join(name), metadata::encode(&resolve, world, StringEncoding::UTF8, None)?)?;
    }
    Ok(())
}
