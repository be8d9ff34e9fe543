//! Writes a new Provider from a few settings, with the grants that its plugin asks for.

mod print;
mod settings;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::SystemTime;

use cloudplug_api::PluginSource;
use cloudplug_egress::{Grants, secret_keys};
use cloudplug_model::names::is_subdomain;
use cloudplug_model::{Credential, Limits, RequiredGrants};
use cloudplug_sandbox::{Plugin, Setup, Ungranted};

use crate::Error;
use crate::workbench::require_key;

pub struct NewProvider {
    pub name: String,
    /// The host's, where the Secret goes.
    pub namespace: String,
    pub owner: String,
    pub source: PluginSource,
    /// Each is `KEY=VALUE`.
    pub settings: Vec<String>,
    pub credential: CredentialSource,
    pub token_url: Option<String>,
    pub scopes: Vec<String>,
    pub dry_run: bool,
}

pub enum CredentialSource {
    Secret(String),
    WorkloadIdentity,
    MachineRole,
}

pub struct ProviderFile {
    pub yaml: String,
    /// The command that makes its Secret, if it needs one.
    pub secret_command: Option<String>,
}

impl NewProvider {
    /// Runs the plugin with no way to reach anything.
    pub async fn write(&self, plugin: &Plugin) -> Result<ProviderFile, Error> {
        self.check_names()?;
        if !plugin.capabilities().grants {
            return Err(Error::usage(format!(
                "the plugin {} does not say which grants it needs; start from the example that plugin inspect prints",
                plugin.info().name
            )));
        }
        let config = settings::config(&plugin.info().config_schema, &self.settings)?;
        let setup = Setup {
            provider: self.name.clone(),
            owner: self.owner.clone(),
            config: config.clone(),
            limits: Limits::default(),
            http: Arc::new(Ungranted),
            cluster: Arc::new(Ungranted),
            now: SystemTime::now,
        };
        let cloud =
            plugin.configure(setup).map_err(|error| Error::usage(format!("{error}; correct --set")))?;
        let asked = cloud.required_grants().await;
        let mut grants = asked.map_err(|failure| Error::Lookup { function: "required-grants", failure })?;
        let keys = self.set_credentials(&mut grants)?;

        let secret_command = match &self.credential {
            CredentialSource::Secret(name) if !keys.is_empty() => Some(self.secret_command(name, keys)),
            _ => None,
        };
        let yaml =
            print::provider(self, &config, &grants, secret_command.as_deref()).map_err(Error::usage)?;
        Ok(ProviderFile { yaml, secret_command })
    }

    /// These also end up in a command that will be pasted into a shell.
    fn check_names(&self) -> Result<(), Error> {
        let secret = if let CredentialSource::Secret(name) = &self.credential { Some(name) } else { None };
        let names = [
            ("--name", Some(&self.name)),
            ("--namespace", Some(&self.namespace)),
            ("--secret", secret),
            ("--config-map", self.source.config_map.as_ref()),
        ];
        match names.into_iter().find(|(_, name)| name.is_some_and(|name| !is_subdomain(name))) {
            Some((flag, _)) => {
                Err(Error::usage(format!("give {flag} a name of lower-case letters, digits and dashes")))
            }
            None => require_key("--owner", &self.owner),
        }
    }

    /// The operator chooses where credentials come from, whatever the plugin has named. Returns the Secret's keys.
    fn set_credentials(&self, grants: &mut RequiredGrants) -> Result<BTreeSet<&'static str>, Error> {
        let optional = grants.optional.iter_mut().flat_map(|it| &mut it.egress);
        let (mut all, mut keys) = (Vec::new(), BTreeSet::new());
        for grant in grants.egress.iter_mut().chain(optional) {
            if let Some(Credential {
                scheme,
                secret,
                workload_identity,
                machine_role,
                token_url,
                scopes,
                ..
            }) = &mut grant.credential
            {
                (*secret, *workload_identity, *machine_role) = match &self.credential {
                    CredentialSource::Secret(name) => (Some(name.clone()), false, false),
                    CredentialSource::WorkloadIdentity => (None, true, false),
                    CredentialSource::MachineRole => (None, false, true),
                };
                *token_url = self.token_url.clone().or(token_url.take());
                if !self.scopes.is_empty() {
                    scopes.clone_from(&self.scopes);
                }
                keys.extend(secret_keys(*scheme));
            }
            all.push(grant.clone());
        }
        Grants::new(&all).map_err(|error| {
            Error::usage(format!("these settings give a grant that cannot be used: {error}"))
        })?;
        Ok(keys)
    }

    fn secret_command(&self, name: &str, keys: BTreeSet<&str>) -> String {
        let source = |key: &str| match key.ends_with(".json") {
            true => format!(" --from-file={key}=FILE"),
            false => format!(" --from-literal={key}=VALUE"),
        };
        format!(
            "kubectl -n {} create secret generic {name}{}",
            self.namespace,
            String::from_iter(keys.into_iter().map(source))
        )
    }
}
