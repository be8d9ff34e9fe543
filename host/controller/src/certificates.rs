//! Looks after the certificates between Cluster Autoscaler and the host, so that neither a chart nor a person has to.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::path::PathBuf;
use std::time::Duration;

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::{Pod, Secret};
use kube::api::{DeleteParams, ListParams, ObjectMeta, PatchParams};
use kube::{Api, Client, ResourceExt};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose,
};
use tracing::{info, warn};

use crate::apply;
use crate::error::{explain, unless_outdated};

const INTERVAL: Duration = Duration::from_secs(10);
const AUTHORITY: &str = "ca.crt";
const FILES: [&str; 3] = [AUTHORITY, "tls.crt", "tls.key"];
/// On a Secret that the host has issued: the namespace that its names are for. Nothing renews any other Secret, such
/// as one that cert-manager has left behind, so that is replaced.
const ISSUED_ANNOTATION: &str = "cloudplug.dev/issued-for";
/// The label of the chart's Cluster Autoscaler.
const AUTOSCALER_SELECTOR: &str = "app.kubernetes.io/name=cloudplug-autoscaler";

type SecretData = BTreeMap<String, ByteString>;

#[derive(Debug, thiserror::Error)]
pub enum CertificateError {
    #[error("cannot keep the gRPC certificates: {}; check the host's RBAC", explain(.0))]
    Kubernetes(#[from] kube::Error),
    #[error("cannot make the gRPC certificates: {0}")]
    Generate(#[from] rcgen::Error),
    #[error("cannot write the gRPC certificate: {0}; --grpc-tls-dir must be writable")]
    Write(#[from] std::io::Error),
}

/// Only the leader may run this, or two hosts could each issue half of a pair.
pub struct CertificateKeeper {
    pub client: Client,
    pub namespace: String,
    /// The Secret with Cluster Autoscaler's certificate.
    pub client_secret: String,
    /// Set if the host issues the certificates: the Secret for its own, and the folder that it serves from.
    pub server: Option<(String, PathBuf)>,
}

impl CertificateKeeper {
    pub async fn run(&self) -> Infallible {
        loop {
            tokio::time::sleep(INTERVAL).await;
            if let Err(error) = async { self.issue().await.and(self.restart_autoscaler().await) }.await {
                warn!(%error, "will try again");
            }
        }
    }

    /// Makes both Secrets unless it has issued them and they share an authority, and puts the server's files in place.
    pub async fn issue(&self) -> Result<(), CertificateError> {
        let Some((server_secret, folder)) = &self.server else { return Ok(()) };
        let is_ours = |secret: &Secret| secret.annotations().get(ISSUED_ANNOTATION) == Some(&self.namespace);
        let whole = |secret: Option<Secret>| {
            secret.filter(is_ours)?.data.filter(|data| FILES.iter().all(|it| data.contains_key(*it)))
        };
        let stored =
            whole(self.secret(server_secret).await?).zip(whole(self.secret(&self.client_secret).await?));
        let server = match stored.filter(|(server, client)| server.get(AUTHORITY) == client.get(AUTHORITY)) {
            Some((server, _)) => server,
            None => {
                let [server, client] = generate(&self.namespace)?;
                self.store(server_secret, &server).await?;
                self.store(&self.client_secret, &client).await?;
                info!("issued new gRPC certificates");
                server
            }
        };
        for (path, ByteString(bytes)) in
            FILES.iter().filter_map(|it| Some((folder.join(it), server.get(*it)?)))
        {
            if tokio::fs::read(&path).await.ok().as_ref() != Some(bytes) {
                tokio::fs::write(path, bytes).await?;
            }
        }
        Ok(())
    }

    /// Deletes Cluster Autoscaler's pods that are older than their certificate, since it reads that only once.
    async fn restart_autoscaler(&self) -> Result<(), CertificateError> {
        let Some(secret) = self.secret(&self.client_secret).await? else { return Ok(()) };
        let writes = secret.managed_fields().iter();
        let writes =
            writes.filter(|it| it.fields_v1.as_ref().is_some_and(|fields| fields.0.get("f:data").is_some()));
        let changed_at =
            writes.map(|it| it.time.clone()).chain([secret.creation_timestamp()]).max().flatten();
        let pods = Api::<Pod>::namespaced(self.client.clone(), &self.namespace);
        let running = ListParams::default().labels(AUTOSCALER_SELECTOR).fields("status.phase=Running");
        for pod in pods.list_metadata(&running).await? {
            if pod.creation_timestamp() <= changed_at && pod.metadata.deletion_timestamp.is_none() {
                info!(pod = pod.name_any(), "restarting Cluster Autoscaler, whose certificate has changed");
                unless_outdated(pods.delete(&pod.name_any(), &DeleteParams::default()).await)?;
            }
        }
        Ok(())
    }

    fn secrets(&self) -> Api<Secret> {
        Api::namespaced(self.client.clone(), &self.namespace)
    }

    /// By a list, since the host has no right to get Secrets.
    async fn secret(&self, name: &str) -> Result<Option<Secret>, kube::Error> {
        let named = ListParams::default().fields(&format!("metadata.name={name}"));
        Ok(self.secrets().list(&named).await?.items.pop())
    }

    async fn store(&self, name: &str, data: &SecretData) -> Result<(), kube::Error> {
        let secret = Secret {
            metadata: ObjectMeta {
                name: Some(name.into()),
                annotations: Some([(ISSUED_ANNOTATION.into(), self.namespace.clone())].into()),
                ..Default::default()
            },
            type_: Some("kubernetes.io/tls".into()),
            data: Some(data.clone()),
            ..Default::default()
        };
        self.secrets()
            .patch(name, &PatchParams::apply("cloudplug").force(), &apply::patch(secret))
            .await
            .map(drop)
    }
}

/// A server's and a client's files, which do not expire. The authority's key is thrown away, so nobody can get a third.
fn generate(namespace: &str) -> Result<[SecretData; 2], rcgen::Error> {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, "cloudplug");
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    let authority = CertifiedIssuer::self_signed(params, KeyPair::generate()?)?;

    let issue = |name: &str, hosts: Vec<String>, usage| {
        let (mut params, key) = (CertificateParams::new(hosts)?, KeyPair::generate()?);
        params.distinguished_name.push(DnType::CommonName, name);
        params.extended_key_usages = vec![usage];
        let texts = [authority.pem(), params.signed_by(&key, &authority)?.pem(), key.serialize_pem()];
        Ok::<_, rcgen::Error>(
            FILES.map(String::from).into_iter().zip(texts.map(|it| ByteString(it.into()))).collect(),
        )
    };
    // The last two are for kubectl port-forward.
    let hosts = [
        &format!("cloudplug.{namespace}.svc"),
        &format!("cloudplug.{namespace}"),
        "cloudplug",
        "localhost",
        "127.0.0.1",
    ];
    Ok([
        issue("cloudplug-host", hosts.map(String::from).into(), ExtendedKeyUsagePurpose::ServerAuth)?,
        issue("cluster-autoscaler", Vec::new(), ExtendedKeyUsagePurpose::ClientAuth)?,
    ])
}
