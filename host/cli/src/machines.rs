//! `cloudplug machines`: the machines that need a person's decision.

use std::io::{self, Write};

use anyhow::{Context, bail};
use cloudplug_api::{
    CONFIRM_DELETIONS_ANNOTATION, DELETE_MACHINES_ANNOTATION, MachinesStatus, NodeClaim, NodeClass, Provider,
    UnclaimedMachine,
};
use cloudplug_controller::{Query, adopting_claim};
use cloudplug_model::text::{MESSAGE_BYTES, printable};
use kube::api::{Patch, PatchParams, PostParams};
use kube::{Api, Client, ResourceExt};
use serde_json::json;
use tabwriter::TabWriter;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print a Provider's unclaimed machines, and the deletions that wait for confirmation
    List {
        /// The Provider's name
        provider: String,
    },
    /// Make a NodeClaim for each of these unclaimed machines
    Adopt {
        #[command(flatten)]
        selection: Selection,
        /// The claims' NodeClass. By default, the Provider's only one
        #[arg(long)]
        class: Option<String>,
    },
    /// Delete these unclaimed machines. Make sure that no other cluster uses them
    Delete(Selection),
    /// Allow the deletions that are held because too many are due at once
    Confirm {
        /// The Provider's name
        provider: String,
    },
}

#[derive(clap::Args)]
pub struct Selection {
    /// The Provider's name
    provider: String,
    /// As `cloudplug machines list` prints them
    #[arg(required_unless_present = "all", conflicts_with = "all")]
    ids: Vec<String>,
    /// All that `cloudplug machines list` prints
    #[arg(long)]
    all: bool,
}

pub async fn run(command: Command) -> anyhow::Result<()> {
    let client = &crate::connect()?;
    match command {
        Command::List { provider } => list(&provider, &read(client, &provider).await?.1),
        Command::Adopt { selection, class } => adopt(client, &selection, class).await,
        Command::Delete(selection) => delete(client, &selection).await,
        Command::Confirm { provider: name } => {
            let (provider, status) = read(client, &name).await?;
            if status.held_deletion_count == 0 {
                bail!("Provider {name} holds no deletion");
            }
            annotate(client, &provider, CONFIRM_DELETIONS_ANNOTATION, "true").await?;
            Ok(writeln!(io::stdout(), "Confirmed {} deletions.", status.held_deletion_count)?)
        }
    }
}

async fn read(client: &Client, name: &str) -> anyhow::Result<(Provider, MachinesStatus)> {
    let provider = Query::<Provider>::all(client).get(name).await.context("cannot read the Provider")?;
    let provider = provider
        .with_context(|| format!("there is no Provider {}; see kubectl get providers", clean(name)))?;
    let status = provider.status.as_ref().and_then(|status| status.machines.clone()).with_context(|| {
        format!("no host has listed the machines of Provider {name}; that begins once it has a NodeClass and is Ready")
    })?;
    Ok((provider, status))
}

fn list(provider: &str, status: &MachinesStatus) -> anyhow::Result<()> {
    let mut out = TabWriter::new(io::stdout());
    if status.unclaimed.is_empty() {
        writeln!(out, "Provider {provider} has no unclaimed machine.")?;
    } else {
        writeln!(out, "ID\tPLACEMENT\tNODE\tAWAITED BY")?;
        for UnclaimedMachine { id, placement, node, awaited_by, .. } in &status.unclaimed {
            let [node, awaited_by] = [node, awaited_by].map(|text| clean(text.as_deref().unwrap_or("-")));
            writeln!(out, "{}\t{}\t{node}\t{awaited_by}", clean(id), clean(&placement.to_string()))?;
        }
        writeln!(
            out,
            "\nThese are {} of {} unclaimed machines. Another cluster may be using them.",
            status.unclaimed.len(),
            status.unclaimed_count
        )?;
        writeln!(out, "To keep one:    cloudplug machines adopt {provider} ID")?;
        writeln!(out, "To delete one:  cloudplug machines delete {provider} ID")?;
    }
    if !status.held_deletions.is_empty() {
        writeln!(out, "\nDUE FOR DELETION\tREASON")?;
        for held in &status.held_deletions {
            writeln!(out, "{}\t{}", clean(&held.object), clean(&held.reason))?;
        }
        writeln!(
            out,
            "\nTo allow all {}: cloudplug machines confirm {provider}",
            status.held_deletion_count
        )?;
    }
    Ok(out.flush()?)
}

impl Selection {
    fn of<'a>(&self, status: &'a MachinesStatus) -> anyhow::Result<Vec<&'a UnclaimedMachine>> {
        let find = |id: &String| {
            status.unclaimed.iter().find(|machine| machine.id == *id).with_context(|| {
                format!(
                    "{} is not an unclaimed machine; see cloudplug machines list {}",
                    clean(id),
                    self.provider
                )
            })
        };
        if self.all { Ok(status.unclaimed.iter().collect()) } else { self.ids.iter().map(find).collect() }
    }
}

async fn adopt(client: &Client, selection: &Selection, class: Option<String>) -> anyhow::Result<()> {
    let (name, (_, status)) = (&selection.provider, read(client, &selection.provider).await?);
    let machines = selection.of(&status)?;
    if let Some((id, owner)) = machines.iter().find_map(|it| Some((&it.id, it.awaited_by.as_ref()?))) {
        bail!(
            "{} has {} already, and takes it as soon as its Node joins this cluster",
            clean(owner),
            clean(id)
        );
    }
    let mut classes = Query::<NodeClass>::all(client).list().await.context("cannot list the NodeClasses")?;
    classes
        .retain(|it| it.spec.provider == *name && class.as_ref().is_none_or(|class| it.name_any() == *class));
    let [class] = &classes[..] else {
        bail!("give --class, with the name of one NodeClass of Provider {name}")
    };
    for machine in machines {
        let claim = adopting_claim(name, &class.name_any(), machine);
        let created = Api::<NodeClaim>::all(client.clone()).create(&PostParams::default(), &claim).await;
        created.with_context(|| {
            format!("cannot make NodeClaim {} for {}", claim.name_any(), clean(&machine.id))
        })?;
        writeln!(io::stdout(), "NodeClaim {} adopts {}.", claim.name_any(), clean(&machine.id))?;
    }
    Ok(())
}

async fn delete(client: &Client, selection: &Selection) -> anyhow::Result<()> {
    let (provider, status) = read(client, &selection.provider).await?;
    let machines = selection.of(&status)?;
    if let Some((id, node)) = machines.iter().find_map(|it| Some((&it.id, it.node.as_ref()?))) {
        bail!(
            "{} has the Node {}; adopt it, and delete its NodeClaim, so that it is drained",
            clean(id),
            clean(node)
        );
    }
    let earlier = provider.annotations().get(DELETE_MACHINES_ANNOTATION);
    let mut ids: std::collections::BTreeSet<String> =
        earlier.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
    ids.extend(machines.iter().map(|machine| machine.id.clone()));
    annotate(client, &provider, DELETE_MACHINES_ANNOTATION, &json!(ids).to_string()).await?;
    let when = match (provider.spec.paused, provider.spec.dry_run) {
        (true, _) => "once the Provider is no longer paused",
        (_, true) => "once the Provider's dry run has ended",
        _ => "now",
    };
    Ok(writeln!(io::stdout(), "The host deletes {} machine(s) {when}.", machines.len())?)
}

async fn annotate(client: &Client, provider: &Provider, key: &str, value: &str) -> anyhow::Result<()> {
    let patch = Patch::Merge(json!({"metadata": {"uid": provider.uid(), "annotations": {key: value}}}));
    let api = Api::<Provider>::all(client.clone());
    let patched = api.patch_metadata(&provider.name_any(), &PatchParams::default(), &patch).await;
    patched.map(drop).with_context(|| format!("cannot annotate Provider {}", provider.name_any()))
}

fn clean(text: &str) -> String {
    printable(text, MESSAGE_BYTES)
}
