//! Writes a new project, and overwrites nothing.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use crate::{Language, ProjectError, starter};

/// What the cloud of a new plugin sells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum World {
    Machines,
    Groups,
}

const MAX_NAME_LENGTH: usize = 40;

/// Returns the plugin's name, which comes from the folder's unless one is given.
pub fn create(
    dir: &Path,
    language: Language,
    world: World,
    name: Option<&str>,
) -> Result<String, ProjectError> {
    let name = match name {
        Some(given) => plugin_name(given)?,
        None => plugin_name(&folder_name(dir))?,
    };
    let files = starter::files(language, world, &name);
    let taken: Vec<_> = files.iter().map(|(path, _)| *path).filter(|path| is_taken(dir, path)).collect();
    if !taken.is_empty() {
        let more = if taken.len() > 5 { " and more" } else { "" };
        let files = taken[..taken.len().min(5)].join(", ") + more;
        return Err(ProjectError::WouldOverwrite { dir: dir.into(), files });
    }
    for (path, text) in files {
        let path = dir.join(path);
        write_new(&path, &text).map_err(ProjectError::io("write", &path))?;
    }
    Ok(name)
}

/// A link that leads nowhere takes a name too, and so does a file where a folder must go.
fn is_taken(dir: &Path, path: &str) -> bool {
    let mut folders = Path::new(path).ancestors().skip(1).filter(|it| !it.as_os_str().is_empty());
    let exists = |path: &Path| path.symlink_metadata().is_ok();
    exists(&dir.join(path)) || folders.any(|it| exists(&dir.join(it)) && !dir.join(it).is_dir())
}

fn write_new(path: &Path, text: &str) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    File::create_new(path)?.write_all(text.as_bytes())
}

fn folder_name(dir: &Path) -> String {
    let resolved = dir.canonicalize().unwrap_or_default();
    dir.file_name().or(resolved.file_name()).unwrap_or_default().to_string_lossy().into()
}

/// `My Cloud` becomes `my-cloud`, which Cargo, npm, Python and Kubernetes all take.
fn plugin_name(text: &str) -> Result<String, ProjectError> {
    let words = text.split(|it: char| !it.is_alphanumeric()).filter(|word| !word.is_empty());
    let name = words.collect::<Vec<_>>().join("-").to_ascii_lowercase();
    let fits = name.is_ascii() && name.starts_with(char::is_alphabetic) && name.len() <= MAX_NAME_LENGTH;
    if fits { Ok(name) } else { Err(ProjectError::BadName(text.into())) }
}
