//! Runs one function, from arguments that are easy to type.

mod arguments;
mod function;
mod specs;
mod view;

use cloudplug_model::Access;
use serde_json::{Value, json};

pub(crate) use self::arguments::group as group_named;
pub(crate) use self::function::PluginCall;
pub(crate) use self::specs::{PartialPlacement, cheapest};
pub(crate) use self::view::View;
use crate::{Error, Workbench, suggest};

/// Each function's name, its arguments, and whether it may change anything.
const FUNCTIONS: [(&str, &str, Access); 18] = [
    ("describe", "", Access::Read),
    ("probe", "", Access::Read),
    ("poll", "TOKEN", Access::Read),
    ("list-instance-types", "[PARAMETERS]", Access::Read),
    ("list-offerings", "[PARAMETERS]", Access::Read),
    ("list-groups", "", Access::Read),
    ("get-group", "GROUP", Access::Read),
    ("list-members", "GROUP", Access::Read),
    ("template", "GROUP", Access::Read),
    ("resize", "GROUP SIZE", Access::Write),
    ("remove-members", "GROUP MEMBER...", Access::Write),
    ("create-group", "NAME|SPEC", Access::Write),
    ("delete-group", "GROUP", Access::Write),
    ("create-machine", "[TYPE|LAUNCH]", Access::Write),
    ("get-machine", "ID", Access::Read),
    ("list-machines", "", Access::Read),
    ("delete-machine", "ID", Access::Write),
    ("list-notices", "", Access::Read),
];

/// A function that exists, with as many arguments as it takes.
pub struct Invocation {
    function: &'static str,
    access: Access,
    arguments: Vec<String>,
}

pub struct CallOutput {
    pub json: Value,
    /// In one line, if the call or its operation failed.
    pub failure: Option<String>,
}

/// A line for each function.
pub fn usage() -> String {
    FUNCTIONS.map(|(name, arguments, _)| format!("  {name} {arguments}").trim_end().to_owned()).join("\n")
}

impl Invocation {
    /// The name may be spelt as in any language's bindings: `groups.list-groups`, `list_groups`, `ListGroups`.
    pub fn parse(function: &str, arguments: Vec<String>) -> Result<Self, Error> {
        let fold =
            |name: &str| name.rsplit('.').next().unwrap_or(name).replace(['-', '_'], "").to_lowercase();
        let Some((function, wanted, access)) =
            FUNCTIONS.into_iter().find(|(name, ..)| fold(name) == fold(function))
        else {
            let choices = suggest::choices(function, &FUNCTIONS.map(|(name, ..)| name));
            return Err(Error::usage(format!("there is no function {function:?}; {choices}")));
        };
        let least = wanted.split_whitespace().filter(|word| !word.starts_with('[')).count();
        let most = if wanted.ends_with("...") { usize::MAX } else { wanted.split_whitespace().count() };
        if !(least..=most).contains(&arguments.len()) {
            let wanted = if wanted.is_empty() { "no arguments" } else { wanted };
            return Err(Error::usage(format!(
                "{function} takes {wanted}, and was given {}",
                arguments.len()
            )));
        }
        Ok(Self { function, access, arguments })
    }
}

pub async fn call(workbench: &Workbench, invocation: &Invocation) -> Result<CallOutput, Error> {
    if invocation.access == Access::Write {
        workbench.require_unpaused()?;
    }
    let client = workbench.client(&workbench.owner)?;
    let json = match arguments::complete(workbench, &client, invocation).await? {
        Some(call) => call.run(&client).await.unwrap_or_else(|failure| json!({"failure": failure.view()})),
        None => workbench.plugin.info().view(),
    };
    let failure = json.get("failure").map(|failure| {
        let [kind, code, message] =
            ["kind", "code", "message"].map(|it| failure[it].as_str().unwrap_or_default());
        let separator = if code.is_empty() { "" } else { ": " };
        format!("{} failed ({kind}): {code}{separator}{message}", invocation.function)
    });
    Ok(CallOutput { json, failure })
}
