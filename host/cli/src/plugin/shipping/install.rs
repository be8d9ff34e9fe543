//! `cloudplug plugin install`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use cloudplug_controller::Installation;
use cloudplug_supply::{MAX_SIGNATURE_BYTES, Proof};

use super::wait;

#[derive(clap::Args)]
pub struct Args {
    /// A component, plain or gzipped
    file: PathBuf,
    /// The ConfigMap that Providers name [default: the file's name, or its folder's for plugin.wasm]
    #[arg(long)]
    name: Option<String>,
    /// The host's namespace
    #[arg(long, short, env = "CLOUDPLUG_NAMESPACE", default_value = "cloudplug", value_name = "NS")]
    namespace: String,
    /// What `cosign sign-blob` wrote for the file. May be repeated
    #[arg(long, value_name = "FILE")]
    signature: Vec<PathBuf>,
    /// Print the ConfigMaps instead. It needs no cluster
    #[arg(long, short, value_enum)]
    output: Option<Output>,
    /// Wait until every Provider that names the ConfigMap serves the plugin, and fail if one refuses it
    #[arg(long, conflicts_with = "output")]
    wait: bool,
    #[command(flatten)]
    timeout: wait::Timeout,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Output {
    Yaml,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let (file, wasm) = super::read_plugin(&args.file)?;
    let signatures = args.signature.iter().map(|path| read_signature(path, &[&file, wasm.bytes()]));
    let signatures = signatures.collect::<anyhow::Result<Vec<_>>>()?;
    let (name, namespace) = (args.name.unwrap_or_else(|| default_name(&args.file)), args.namespace);
    let failed = || format!("cannot install {}", args.file.display());
    let installation = Installation::new(&name, &namespace, &file, &signatures).with_context(failed)?;

    if let Some(Output::Yaml) = args.output {
        // The head comes last, so that it is applied last.
        let yaml = serde_saphyr::to_string_multiple(&[installation.parts, vec![installation.head]].concat())?;
        return Ok(io::stdout().write_all(yaml.as_bytes())?);
    }
    let client = crate::connect()?;
    let stamp = installation.install(client.clone()).await.with_context(failed)?;
    let parts = match installation.parts.len() {
        0 => String::new(),
        count => format!(", in {count} parts"),
    };
    let sha256 = wasm.sha256();
    writeln!(
        io::stdout(),
        "Installed sha256 {sha256} in namespace {namespace}{parts}. In a Provider:\n  plugin: {{configMap: {name}}}"
    )?;
    if args.wait
        && let Some(refusal) = wait::for_providers(&client, &name, &stamp, args.timeout).await?
    {
        let provider = &refusal.provider;
        bail!(
            "{refusal}. To put the serving plugin back: cloudplug plugin rollback {provider} --namespace {namespace}"
        );
    }
    Ok(())
}

/// `forms` are the plugin as it was given and unpacked. Either may have been signed.
fn read_signature(path: &Path, forms: &[&[u8]]) -> anyhow::Result<String> {
    let (name, signature) = (path.display().to_string(), super::read(path, MAX_SIGNATURE_BYTES)?);
    Proof::default().add(&name, &signature)?;
    ensure!(!Proof::is_for_another_file(&signature, forms), "{name} is for another file; sign this one");
    Ok(String::from_utf8(signature)?.trim_start_matches('\u{feff}').trim().replace("\r\n", "\n"))
}

pub fn default_name(file: &Path) -> String {
    let file = std::path::absolute(file).unwrap_or_else(|_| file.into());
    let word = |path: &Path| Some(path.file_prefix()?.to_string_lossy().to_lowercase().replace('_', "-"));
    word(&file).filter(|stem| stem != "plugin").or_else(|| word(file.parent()?)).unwrap_or("plugin".into())
}
