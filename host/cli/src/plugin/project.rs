//! `plugin new` and `plugin build`.

use std::io::{self, Write};
use std::path::PathBuf;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use cloudplug_model::text::{MESSAGE_BYTES, printable};
use cloudplug_scaffold::{Language, World};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write a small working provider to start from
    New {
        /// It may exist. No file in it is overwritten
        dir: PathBuf,
        #[arg(long, value_parser = language())]
        lang: Language,
        /// Whether the cloud sells single machines, or has scaling groups
        #[arg(long, default_value = "machines", value_parser = world())]
        world: World,
        /// The plugin's name, if not the folder's
        #[arg(long)]
        name: Option<String>,
    },
    /// Build DIR/plugin.wasm with the language's own tools
    Build {
        #[arg(default_value = ".")]
        dir: PathBuf,
        /// For a folder that has the manifests of several languages
        #[arg(long, value_parser = language())]
        lang: Option<Language>,
    },
}

fn language() -> impl TypedValueParser<Value = Language> {
    let values = Language::ALL.map(|it| PossibleValue::new(it.name()).aliases(it.aliases()));
    PossibleValuesParser::new(values).try_map(|name| name.parse())
}

fn world() -> impl TypedValueParser<Value = World> {
    let parser = PossibleValuesParser::new(["machines", "groups"]);
    parser.map(|name| if name == "groups" { World::Groups } else { World::Machines })
}

pub fn run(command: Command) -> anyhow::Result<()> {
    let report = match command {
        Command::New { dir, lang, world, name } => {
            let name = cloudplug_scaffold::create(&dir, lang, world, name.as_deref())?;
            format!("Wrote the plugin {name} to {}. Its README.md says what comes next.", dir.display())
        }
        Command::Build { dir, lang } => {
            let plugin = cloudplug_scaffold::build(&dir, lang)?;
            format!("Built {} ({} KiB)", plugin.display(), plugin.metadata()?.len().div_ceil(1024))
        }
    };
    Ok(writeln!(io::stdout(), "{}", printable(&report, MESSAGE_BYTES))?)
}
