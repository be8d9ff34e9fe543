//! The parts of a project that every language has.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use cloudplug_model::text::printable;
use serde::Deserialize;
use tempfile::TempDir;
use wit_bindgen_core::wit_parser::{Resolve, WorldId};
use wit_component::WitPrinter;

use crate::ProjectError;

const WIT: &str = "wit";
pub(super) const BINDINGS: &str = "bindings";
const SETTINGS: &str = "cloudplug.yaml";
const DEFAULT_WORLD: &str = "machine-provider";
const EXTENDED_WORLD: &str = "extended-provider";
/// The `.gitignore` of `BINDINGS`, by which it is known to be safe to empty.
const MARK: &str = "# cloudplug plugin build empties this folder.\n*\n";

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    world: Option<String>,
    /// Interfaces to export besides the world's.
    #[serde(default)]
    exports: Vec<String>,
}

pub(super) struct Project {
    /// Absolute.
    pub(super) dir: PathBuf,
    scratch: TempDir,
}

/// What the plugin imports and exports.
pub(super) struct WitWorld {
    /// The WIT that has it, for a tool to read.
    pub(super) path: PathBuf,
    pub(super) name: String,
    pub(super) resolve: Resolve,
    pub(super) id: WorldId,
}

impl Project {
    pub(super) fn open(dir: &Path) -> Result<Self, ProjectError> {
        Ok(Self {
            dir: dir.canonicalize().map_err(ProjectError::io("open", dir))?,
            scratch: TempDir::new().map_err(ProjectError::io("write to", &env::temp_dir()))?,
        })
    }

    /// Where a tool is to leave its Wasm.
    pub(super) fn output(&self) -> PathBuf {
        self.scratch.path().join("output.wasm")
    }

    pub(super) fn world(&self) -> Result<WitWorld, ProjectError> {
        let Settings { world, exports } = self.settings()?;
        let world = self.read_world(self.dir.join(WIT), world.unwrap_or_else(|| DEFAULT_WORLD.into()))?;
        if exports.is_empty() { Ok(world) } else { self.extend(&world, &exports) }
    }

    fn read_world(&self, path: PathBuf, name: String) -> Result<WitWorld, ProjectError> {
        let mut resolve = Resolve::default();
        let (package, _) =
            resolve.push_dir(&path).map_err(|error| invalid(&path, &resolve.render_error(&error)))?;
        let id = *self.find("world", &name, &resolve.packages[package].worlds)?;
        Ok(WitWorld { path, name, resolve, id })
    }

    /// WIT has no optional exports, so this writes a copy of it with one more world.
    fn extend(&self, world: &WitWorld, exports: &[String]) -> Result<WitWorld, ProjectError> {
        let WitWorld { resolve, name, id, .. } = world;
        let (own, others): (Vec<_>, Vec<_>) = resolve
            .packages
            .iter()
            .map(|(package, _)| package)
            .partition(|package| resolve.worlds[*id].package == Some(*package));
        let (mut printer, mut items) = (WitPrinter::default(), format!("include %{name};"));
        for package in own {
            printer.print(resolve, package, &others).map_err(ProjectError::Component)?;
            for export in exports {
                self.find("interface", export, &resolve.packages[package].interfaces)?;
                items += &format!(" export %{export};");
            }
        }
        let (path, text) = (self.scratch.path().join(WIT), printer.output.to_string());
        let text = format!("{text}\nworld {EXTENDED_WORLD} {{ {items} }}\n");
        let written = fs::create_dir_all(&path).and_then(|()| fs::write(path.join("provider.wit"), text));
        written.map_err(ProjectError::io("write", &path))?;
        self.read_world(path, EXTENDED_WORLD.into())
    }

    /// The item of the WIT that the settings name.
    fn find<'a, T>(
        &self,
        kind: &str,
        name: &str,
        among: impl IntoIterator<Item = (&'a String, &'a T)> + Copy,
    ) -> Result<&'a T, ProjectError> {
        among.into_iter().find_map(|(known, item)| (known == name).then_some(item)).ok_or_else(|| {
            let known = Vec::from_iter(among.into_iter().map(|(known, _)| known.as_str())).join(", ");
            invalid(&self.dir.join(SETTINGS), &format!("{WIT}/ has no {kind} {name:?}, only {known}"))
        })
    }

    fn settings(&self) -> Result<Settings, ProjectError> {
        let path = self.dir.join(SETTINGS);
        match fs::read_to_string(&path) {
            Ok(text) => serde_saphyr::from_str::<Option<_>>(text.trim_start_matches('\u{feff}'))
                .map(Option::unwrap_or_default)
                .map_err(|error| invalid(&path, &error.to_string())),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Settings::default()),
            Err(error) => Err(ProjectError::io("read", &path)(error)),
        }
    }

    /// Leaves the folder for generated code there, and empty but for its mark.
    pub(super) fn clear_bindings(&self) -> Result<(), ProjectError> {
        let dir = self.dir.join(BINDINGS);
        if fs::read(dir.join(".gitignore")).is_ok_and(|mark| mark == MARK.as_bytes()) {
            fs::remove_dir_all(&dir).map_err(ProjectError::io("remove", &dir))?;
        } else if dir.exists() && fs::remove_dir(&dir).is_err() {
            return Err(ProjectError::ForeignBindings(dir));
        }
        self.write_binding(".gitignore", MARK)
    }

    pub(super) fn write_binding(&self, path: &str, text: &str) -> Result<(), ProjectError> {
        let path = self.dir.join(BINDINGS).join(path);
        let written = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&path, text));
        written.map_err(ProjectError::io("write", &path))
    }
}

pub(super) fn read(path: &Path) -> Result<Vec<u8>, ProjectError> {
    fs::read(path).map_err(ProjectError::io("read", path))
}

/// A parser's message may quote the file over several lines.
pub(super) fn invalid(path: &Path, problem: &str) -> ProjectError {
    let lines: Vec<_> = problem.lines().map(|line| printable(line, 500)).collect();
    ProjectError::Invalid { path: path.into(), problem: lines.join("\n") }
}
