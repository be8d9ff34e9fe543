//! Writes an [`Installation`] to a cluster, so that its head names a whole plugin at every moment.
//!
//! There is no lock for a crash to leave behind. An install reads the head, writes its parts, lists the old
//! ones, and replaces the head if that has not changed meanwhile; otherwise it starts again. It then deletes
//! what it listed, but for any part that a later install has written since.

use cloudplug_api::{INSTALLED_ANNOTATION, KEPT_LABEL, PART_LABEL};
use cloudplug_model::text::{CODE_BYTES, printable};
use cloudplug_supply::SupplyError;
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{DeleteParams, ListParams, ObjectMeta, PostParams, Preconditions};
use kube::{Api, Client, ResourceExt};

use super::layout::{Installation, is_unrelated};
use super::parts::AT_ONCE;
use crate::error::{explain, status_code, unless_outdated};

const TRIES: usize = 8;

#[derive(Debug, thiserror::Error)]
pub enum InstallError {
    #[error("\"{}\" cannot be a name; use up to 63 lower-case letters, digits and dashes", printable(.0, CODE_BYTES))]
    InvalidName(String),
    #[error("ConfigMap {0} belongs to something else; choose another name")]
    Taken(String),
    #[error("other installs keep changing ConfigMap {0}; try again when they have finished")]
    Contended(String),
    #[error("{0}; nothing is half switched, so mend that and run this again")]
    Kubernetes(String),
    #[error("the plugin is installed, but old parts remain ({0}); the next install removes them")]
    Untidy(String),
    #[error("the host's copy of that plugin is lost, as {0}; install its file instead")]
    CopyLost(String),
    #[error(transparent)]
    Unpack(#[from] SupplyError),
    #[error("cannot compress: {0}")]
    Compress(#[from] std::io::Error),
}

impl From<kube::Error> for InstallError {
    fn from(error: kube::Error) -> Self {
        Self::Kubernetes(explain(&error))
    }
}

impl Installation {
    /// Returns the stamp that a Provider's `status.observedInstall` has once the host has seen this install.
    pub async fn install(&self, client: Client) -> Result<String, InstallError> {
        let api = Api::namespaced(client, &self.head.namespace().unwrap_or_default());
        for _ in 0..TRIES {
            // Every write has to change its object's version, which is how other installs learn of it.
            let stamp = jiff::Timestamp::now().to_string();
            if let Some(old_parts) = self.switch(&api, &stamp).await? {
                let deletions = stream::iter(old_parts).map(|part| delete_unchanged(&api, part));
                let deleted = deletions.buffer_unordered(AT_ONCE).try_collect().await;
                return deleted.map(|()| stamp).map_err(|error| InstallError::Untidy(explain(&error)));
            }
        }
        Err(InstallError::Contended(self.head.name_any()))
    }

    /// Returns the parts that are no longer needed, or None if another install got there first.
    async fn switch(
        &self,
        api: &Api<ConfigMap>,
        stamp: &str,
    ) -> Result<Option<Vec<ObjectMeta>>, InstallError> {
        let name = self.head.name_any();
        let old_head = api.get_opt(&name).await?;
        let is_a_part =
            |old: &ConfigMap| [PART_LABEL, KEPT_LABEL].iter().any(|it| old.labels().contains_key(*it));
        if old_head.as_ref().is_some_and(|old| is_a_part(old) || is_unrelated(old)) {
            return Err(InstallError::Taken(name));
        }
        let stamped = |mut object: ConfigMap| {
            object.annotations_mut().insert(INSTALLED_ANNOTATION.into(), stamp.to_owned());
            object
        };
        let writes = stream::iter(&self.parts).map(|part| write_part(api, stamped(part.clone())));
        writes.buffer_unordered(AT_ONCE).try_collect::<()>().await?;

        let all_parts =
            api.list_metadata(&ListParams::default().labels(&format!("{PART_LABEL}={name}"))).await?;
        let params = PostParams::default();
        let switched = match old_head {
            Some(old) => unless_outdated(api.replace(&name, &params, &stamped(self.head_over(old))).await)?,
            None => unless_it_exists(api.create(&params, &stamped(self.head.clone())).await)?,
        };
        let is_old = |part: &ObjectMeta| self.parts.iter().all(|new| new.metadata.name != part.name);
        Ok(switched.map(|_| all_parts.into_iter().map(|part| part.metadata).filter(is_old).collect()))
    }
}

async fn write_part(api: &Api<ConfigMap>, mut part: ConfigMap) -> Result<(), InstallError> {
    let (name, params) = (part.name_any(), PostParams::default());
    for _ in 0..TRIES {
        let old = api.get_metadata_opt(&name).await?;
        part.metadata.resource_version = old.as_ref().and_then(ResourceExt::resource_version);
        let written = match old {
            None => unless_it_exists(api.create(&params, &part).await)?,
            Some(old) if old.labels().get(PART_LABEL) == part.labels().get(PART_LABEL) => {
                unless_outdated(api.replace(&name, &params, &part).await)?
            }
            Some(_) => return Err(InstallError::Taken(name)),
        };
        if written.is_some() {
            return Ok(());
        }
    }
    Err(InstallError::Contended(name))
}

async fn delete_unchanged(api: &Api<ConfigMap>, part: ObjectMeta) -> Result<(), kube::Error> {
    let unchanged = Preconditions { uid: part.uid, resource_version: part.resource_version };
    let params = DeleteParams::default().preconditions(unchanged);
    unless_outdated(api.delete(&part.name.unwrap_or_default(), &params).await).map(drop)
}

fn unless_it_exists<T>(created: Result<T, kube::Error>) -> Result<Option<T>, kube::Error> {
    match created {
        Err(error) if status_code(&error) == Some(409) => Ok(None),
        created => created.map(Some),
    }
}
