//! Reads a plugin back out of a cluster, to install it again.

use cloudplug_api::KeptPlugin;
use cloudplug_supply::{Proof, sha256, unpacked};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;

use super::install::InstallError;
use super::layout::{self, Contents};
use super::parts;

/// A plugin as it was supplied, with the signatures of that file.
pub struct StoredPlugin {
    pub file: Vec<u8>,
    pub signatures: Vec<String>,
}

impl StoredPlugin {
    /// The host's own copy.
    pub async fn kept(api: &Api<ConfigMap>, kept: &KeptPlugin) -> Result<Self, InstallError> {
        let join = async |names: &[String]| parts::join(api, names.to_vec()).await.map_err(unreadable);
        let file = unpacked(&join(&kept.config_maps).await?)?.into_owned();
        if sha256(&file) != kept.source_sha256 {
            return Err(unreadable("its ConfigMaps have been altered"));
        }
        let proof: Proof = serde_json::from_slice(&join(&kept.signatures).await?).unwrap_or_default();
        Ok(Self { file, signatures: proof.file_signatures() })
    }

    /// What the ConfigMap that Providers name holds now. None if that is no whole plugin.
    pub async fn installed(api: &Api<ConfigMap>, name: &str) -> Result<Option<Self>, InstallError> {
        let Some(head) = api.get_opt(name).await? else { return Ok(None) };
        let file = match layout::contents(&head) {
            Ok(Contents::Whole(bytes)) => Some(bytes.to_vec()),
            Ok(Contents::Parts(names)) => parts::join(api, names).await.ok(),
            Err(_) => None,
        };
        let signatures =
            layout::signatures(&head).map(|(_, text)| String::from_utf8_lossy(text).into_owned());
        Ok(file.map(|file| Self { file, signatures: signatures.collect() }))
    }
}

fn unreadable(cause: impl ToString) -> InstallError {
    InstallError::CopyLost(cause.to_string())
}
