//! The files of a new project.

/// Files of this repository below `$from`, each with its path in the project.
macro_rules! embed {
    ($from:literal as $to:literal: $($path:literal),+ $(,)?) => {
        &[$((concat!($to, $path), include_str!(concat!("../../../../", $from, $path)))),+]
    };
}

mod go;
mod js;
mod python;
mod rust;

use crate::{Language, World};

type Embedded = &'static [(&'static str, &'static str)];

/// What one language puts into a project.
struct Starter {
    /// The example for each world. In these, the example's name is replaced by the plugin's.
    machines: Embedded,
    groups: Embedded,
    /// Copied as it is.
    sdk: Embedded,
    /// The end of the README.
    notes: &'static str,
}

const WIT: Embedded = embed!("wit/" as "wit/": "provider.wit");
const COMMON: Embedded = embed!("host/scaffold/templates/" as "": "README.md", "provider.yaml");

pub(crate) fn files(language: Language, world: World, name: &str) -> Vec<(&'static str, String)> {
    let Starter { machines, groups, sdk, notes } = match language {
        Language::Rust => rust::STARTER,
        Language::Go => go::STARTER,
        Language::Python => python::STARTER,
        Language::Js => js::STARTER,
    };
    let (example, example_name) = match world {
        World::Machines => (machines, format!("mini-{}", language.name())),
        World::Groups => (groups, format!("mini-{}-groups", language.name())),
    };
    let example = example.iter().map(|(path, text)| (*path, text.replace(&example_name, name)));
    let fill = |text: &str| text.replace("{{notes}}\n", notes).replace("{{name}}", name);
    let common = COMMON.iter().map(|(path, text)| (*path, fill(text)));
    let unchanged = WIT.iter().chain(sdk).map(|(path, text)| (*path, (*text).to_owned()));
    example.chain(common).chain(unchanged).collect()
}
