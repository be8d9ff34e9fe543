//! Makes whole arguments out of names, by asking the plugin as the host would have.

use cloudplug_model::{Group, MAX_GROUP_SIZE, Machine};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::{Invocation, PluginCall, specs};
use crate::client::PluginClient;
use crate::{Error, Workbench, suggest};

const MAX_SUGGESTED: usize = 20;

/// A group by its name or id. Other fields are read afresh, so the output of `get-group` will do.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct GroupRef {
    name: Option<String>,
    id: Option<String>,
    /// To see what the plugin does with a stale record.
    target_size: Option<u32>,
}

/// None for `describe`, which has run already.
pub(super) async fn complete(
    workbench: &Workbench,
    client: &PluginClient,
    invocation: &Invocation,
) -> Result<Option<PluginCall>, Error> {
    let (first, rest) =
        invocation.arguments.split_first().map_or(("", &[][..]), |(first, rest)| (first, rest));
    let parameters = || match first {
        "" => Ok(workbench.parameters()),
        given => object::<Map<String, Value>>("the parameters", given).map(|it| Value::from(it).to_string()),
    };
    Ok(Some(match invocation.function {
        "probe" => PluginCall::Probe,
        "poll" => PluginCall::Poll(word(first)),
        "list-instance-types" => PluginCall::ListInstanceTypes(parameters()?),
        "list-offerings" => PluginCall::ListOfferings(parameters()?),
        "list-groups" => PluginCall::ListGroups,
        // What is not listed may be gone, which is worth asking about.
        "get-group" => {
            PluginCall::GetGroup(listed(client, first).await.map_or_else(|_| word(first), |group| group.id))
        }
        "list-members" => PluginCall::ListMembers(group(client, first).await?),
        "template" => PluginCall::Template(group(client, first).await?),
        "resize" => {
            let size = rest.concat().parse().ok().filter(|size| *size <= MAX_GROUP_SIZE);
            let size = size
                .ok_or_else(|| Error::usage(format!("SIZE is a whole number from 0 to {MAX_GROUP_SIZE}")))?;
            PluginCall::Resize(group(client, first).await?, size)
        }
        "remove-members" => {
            let group = group(client, first).await?;
            let members = members(client, &group, rest).await?;
            PluginCall::RemoveMembers(group, members)
        }
        "create-group" => PluginCall::CreateGroup(specs::group_spec(workbench, client, first).await?),
        "delete-group" => PluginCall::DeleteGroup(group(client, first).await?),
        "create-machine" => PluginCall::CreateMachine(specs::launch(workbench, client, first).await?),
        "get-machine" => PluginCall::GetMachine(word(first)),
        "list-machines" => PluginCall::ListMachines,
        "delete-machine" => PluginCall::DeleteMachine(word(first)),
        "list-notices" => PluginCall::ListNotices,
        _ => return Ok(None),
    }))
}

/// Bare, or as a JSON string.
pub(super) fn word(text: &str) -> String {
    serde_json::from_str(text).unwrap_or_else(|_| text.to_owned())
}

pub(super) fn is_object(text: &str) -> bool {
    text.trim_start().starts_with('{')
}

/// JSON, or YAML, which needs fewer quotes.
pub(super) fn object<T: DeserializeOwned>(what: &str, text: &str) -> Result<T, Error> {
    serde_saphyr::from_str_with_options(text, serde_saphyr::options! { with_snippet: false })
        .map_err(|error| Error::usage(format!("cannot read {what}: {error}")))
}

/// The host passes no unreadable group back to the plugin: its size means nothing.
pub(crate) async fn group(client: &PluginClient, text: &str) -> Result<Group, Error> {
    let group = listed(client, text).await?;
    group.unreadable().map_or(Ok(group), |failure| Err(Error::Lookup { function: "list-groups", failure }))
}

async fn listed(client: &PluginClient, text: &str) -> Result<Group, Error> {
    let args = if is_object(text) {
        object("the group", text)?
    } else {
        GroupRef { name: Some(word(text)), ..GroupRef::default() }
    };
    let wanted = args.name.or(args.id).ok_or_else(|| Error::usage("the group needs a name or an id"))?;
    let groups =
        client.list_groups().await.map_err(|failure| Error::Lookup { function: "list-groups", failure })?;
    let found =
        groups.iter().find(|it| it.name == wanted).or_else(|| groups.iter().find(|it| it.id == wanted));
    let found = found.ok_or_else(|| unknown("group", &wanted, groups.iter().map(|group| &group.name)))?;
    Ok(Group { target_size: args.target_size.unwrap_or(found.target_size), ..found.clone() })
}

async fn members(client: &PluginClient, group: &Group, arguments: &[String]) -> Result<Vec<Machine>, Error> {
    let all = client
        .list_members(group)
        .await
        .map_err(|failure| Error::Lookup { function: "list-members", failure })?;
    let mut named = Vec::new();
    for wanted in arguments.iter().flat_map(|it| serde_json::from_str(it).unwrap_or_else(|_| vec![word(it)]))
    {
        let is_named = |it: &&Machine| it.id == wanted || it.provider_id.as_ref() == Some(&wanted);
        let member = all
            .iter()
            .find(is_named)
            .ok_or_else(|| unknown("member", &wanted, all.iter().map(|it| &it.id)))?;
        if !named.contains(member) {
            named.push(member.clone());
        }
    }
    Ok(named)
}

fn unknown<'a>(what: &str, wanted: &str, known: impl Iterator<Item = &'a String>) -> Error {
    let mut known = Vec::from_iter(known.map(String::as_str));
    let hint =
        suggest::near_miss(wanted, &known).map(|it| format!(". Did you mean {it}?")).unwrap_or_default();
    known.truncate(MAX_SUGGESTED);
    let known = known.join(", ");
    let known = if known.is_empty() { "none" } else { &known };
    Error::usage(format!("there is no {what} {wanted:?}; the plugin lists {known}{hint}"))
}
