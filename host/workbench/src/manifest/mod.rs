//! The objects that a user would give to `kubectl apply`, as far as one plugin needs them.

mod documents;
mod schema;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::PathBuf;

use cloudplug_api::{NodeClassSpec, RevisionSpec};
use cloudplug_model::{Limits, Pairs, Secrets};
use serde::Deserialize;
use serde_json::Value;

use self::documents::Document;
use crate::{Error, suggest};

pub struct Manifest {
    /// Of the file that holds the Provider.
    path: PathBuf,
    pub(crate) name: String,
    pub(crate) spec: Spec,
    pub(crate) limits: Limits,
    pub(crate) class: NodeClassSpec,
    pub(crate) secrets: BTreeMap<String, BTreeMap<String, Vec<u8>>>,
    pub(crate) config_maps: BTreeMap<String, Pairs>,
    pub(crate) nodes: BTreeMap<String, Value>,
}

/// Of a Provider. Its `plugin` does not count, since the plugin is given as a file.
#[derive(Deserialize)]
pub(crate) struct Spec {
    #[serde(flatten)]
    pub revision: RevisionSpec,
    #[serde(default)]
    pub paused: bool,
    #[serde(default, rename = "dryRun")]
    pub dry_run: bool,
    pub owner: Option<String>,
}

impl Manifest {
    /// The files hold one Provider between them. `class` chooses among its NodeClasses.
    pub fn read(paths: &[PathBuf], class: Option<&str>) -> Result<Self, Error> {
        let documents = documents::read(paths)?;
        let of_kind = |kind: &'static str| documents.iter().filter(move |document| document.kind == kind);
        let provider = match of_kind("Provider").collect::<Vec<_>>()[..] {
            [provider] => provider,
            [first, second, ..] => {
                return Err(second.error(format!(
                    "{} has Provider {}; keep one",
                    first.path.display(),
                    first.name
                )));
            }
            [] => {
                let files = Vec::from_iter(paths.iter().map(|path| path.display().to_string())).join(" or ");
                return Err(Error::usage(format!(
                    "no object in {files} has `kind: Provider`; plugin inspect shows a spec for one"
                )));
            }
        };
        let spec: Spec = provider.spec()?;
        Ok(Self {
            path: provider.path.clone(),
            name: provider.name.clone(),
            limits: spec.revision.limits.parse().map_err(|error| provider.error(error))?,
            spec,
            class: choose_class(of_kind("NodeClass"), &provider.name, class)?,
            secrets: by_name(of_kind("Secret"), Document::secret_data)?,
            config_maps: by_name(of_kind("ConfigMap"), |document| document.texts("data"))?,
            nodes: by_name(of_kind("Node"), |document| Ok(document.object.clone()))?,
        })
    }

    /// For a mistake in the Provider that only the plugin or egress can find.
    pub(crate) fn error(&self, problem: impl Display) -> Error {
        Error::file(&self.path, format!("Provider {}: {problem}", self.name))
    }

    /// As it is in its Secret, with nothing filled in.
    pub(crate) fn user_data(&self) -> Option<&[u8]> {
        let source = self.class.user_data.as_ref()?;
        Some(self.secrets.get(&source.secret)?.get(&source.key)?)
    }
}

impl Secrets for Manifest {
    fn get(&self, name: &str) -> Option<BTreeMap<String, Vec<u8>>> {
        self.secrets.get(name).cloned()
    }
}

/// The grants that a plugin asks for in its `example`, or why that is no Provider's spec.
pub fn requested(example: &str) -> Result<RevisionSpec, String> {
    let mut spec = documents::parse(example)?.into_iter().next().unwrap_or_default();
    // It may be a placeholder, which the CRD refuses until the operator has chosen one.
    spec.as_object_mut().and_then(|spec| spec.remove("owner"));
    schema::read("Provider", spec).map(|spec: Spec| spec.revision)
}

fn by_name<'a, T>(
    documents: impl Iterator<Item = &'a Document>,
    read: impl Fn(&Document) -> Result<T, Error>,
) -> Result<BTreeMap<String, T>, Error> {
    let mut found = BTreeMap::new();
    for document in documents {
        if let Some((first, _)) = found.insert(document.name.clone(), (&document.path, read(document)?)) {
            return Err(document.error(format!("it is given twice, first in {}; keep one", first.display())));
        }
    }
    Ok(found.into_iter().map(|(name, (_, it))| (name, it)).collect())
}

fn choose_class<'a>(
    documents: impl Iterator<Item = &'a Document> + Clone,
    provider: &str,
    wanted: Option<&str>,
) -> Result<NodeClassSpec, Error> {
    let mut classes: BTreeMap<_, NodeClassSpec> = by_name(documents.clone(), Document::spec)?;
    classes.retain(|_, class| class.provider == provider);
    let names = Vec::from_iter(classes.keys().map(String::as_str));
    let chosen = match (wanted, &names[..], documents.last()) {
        (_, [], Some(other)) => {
            return Err(
                other.error(format!("no NodeClass has `provider: {provider}`; correct its spec.provider"))
            );
        }
        (None, [], None) => return Ok(NodeClassSpec::default()),
        (Some(_), [], None) => {
            return Err(Error::usage("the files hold no NodeClass; add one, or leave --class out"));
        }
        (Some(name), ..) | (None, &[name], _) => classes.get(name),
        (None, ..) => None,
    };
    chosen.cloned().ok_or_else(|| {
        let choices = suggest::choices(wanted.unwrap_or_default(), &names);
        Error::usage(format!("--class must name one of the Provider's NodeClasses; {choices}"))
    })
}
