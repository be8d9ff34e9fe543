//! The languages, and how to tell a project's.

use std::path::Path;
use std::str::FromStr;

use crate::ProjectError;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Rust,
    Go,
    Python,
    Js,
}

impl Language {
    pub const ALL: [Self; 4] = [Self::Rust, Self::Go, Self::Python, Self::Js];

    pub fn name(self) -> &'static str {
        match self {
            Self::Rust => "rust",
            Self::Go => "go",
            Self::Python => "python",
            Self::Js => "js",
        }
    }

    /// Other names that it may be given by.
    pub fn aliases(self) -> &'static [&'static str] {
        match self {
            Self::Js => &["ts", "typescript", "javascript"],
            Self::Rust | Self::Go | Self::Python => &[],
        }
    }

    fn manifest(self) -> &'static str {
        match self {
            Self::Rust => "Cargo.toml",
            Self::Go => "go.mod",
            Self::Python => "pyproject.toml",
            Self::Js => "package.json",
        }
    }

    pub(crate) fn of_project(dir: &Path) -> Result<Self, ProjectError> {
        let found: Vec<_> = Self::ALL.into_iter().filter(|it| dir.join(it.manifest()).is_file()).collect();
        match found[..] {
            [language] => Ok(language),
            [] => Err(ProjectError::NoProject(dir.into())),
            _ => {
                let manifests: Vec<_> = found.into_iter().map(Self::manifest).collect();
                Err(ProjectError::SeveralLanguages { dir: dir.into(), manifests: manifests.join(" and ") })
            }
        }
    }
}

impl FromStr for Language {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let is_named = |it: &Self| it.name() == name || it.aliases().contains(&name);
        Self::ALL.into_iter().find(is_named).ok_or("it must be rust, go, python, js or ts")
    }
}
