//! What any plugin returns: its description, its traits, failures and progress.

use std::time::Duration;

use cloudplug_model::text::{CODE_BYTES, MESSAGE_BYTES, is_invisible, printable};
use cloudplug_model::{
    Cluster, Failure, FailureKind, Http, HttpRequest, Info, Operation, Progress, RequiredGrants, Traits,
};

use super::Checked;
use super::syntax::{NAME_BYTES, at_most, identifier, optional, qualified_name};
use crate::bindings::{self as wit, plugin};
use crate::log::Log;

const DOCUMENT_BYTES: usize = 64 << 10;
const TOKEN_BYTES: usize = 8 << 10;
const MAX_WRITE_CHECKS: usize = 32;
/// The longest that a plugin can ask the host to wait for anything.
const MAX_WAIT: Duration = Duration::from_secs(3600);

pub(crate) fn info(info: plugin::Info) -> Checked<Info> {
    Ok(Info {
        name: identifier("its name", info.name, 63)?,
        version: identifier("its version", info.version, 63)?,
        config_schema: document("its config-schema", &info.config_schema)?,
        class_schema: info.class_schema.map(|schema| document("its class-schema", &schema)).transpose()?,
        example: document("its example", &info.example)?,
    })
}

pub(crate) fn required_grants(text: &str) -> Checked<RequiredGrants> {
    let mut grants: RequiredGrants =
        serde_saphyr::from_str(&document("its list of grants", text)?).map_err(|error| {
            format!("its list of grants cannot be read: {}", printable(&error.to_string(), 400))
        })?;
    for optional in &mut grants.optional {
        optional.purpose = printable(&optional.purpose, CODE_BYTES);
    }
    Ok(grants)
}

/// Lines of text that are printed as they are. They often come from a file, as an editor saved it.
fn document(what: &str, text: &str) -> Checked<String> {
    if text.len() > DOCUMENT_BYTES {
        return Err(format!("{what} is larger than {} KiB", DOCUMENT_BYTES >> 10));
    }
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    if text.chars().any(|character| is_invisible(character) && !matches!(character, '\n' | '\t')) {
        return Err(format!("{what} holds a control character"));
    }
    Ok(text)
}

pub(crate) fn traits(
    traits: plugin::Traits,
    http: &dyn Http,
    cluster: &dyn Cluster,
    log: &Log,
) -> Checked<Traits> {
    if let Some(label) = &traits.gpu_label {
        qualified_name("the GPU label", label)?;
    }
    let gpu_types = at_most("GPU types", traits.gpu_types, 256)?.into_iter();
    Ok(Traits {
        gpu_label: traits.gpu_label,
        gpu_types: gpu_types
            .map(|name| identifier("a GPU type", name, NAME_BYTES))
            .collect::<Checked<_>>()?,
        currency: optional("the currency", traits.currency, 16)?,
        settle: wait(traits.settle_ms),
        write_blockers: write_blockers(&traits.extra, http, cluster, log),
    })
}

/// What the plugin found by reading, and each of its sample writes that the grants would refuse.
fn write_blockers(
    extra: &[(String, String)],
    http: &dyn Http,
    cluster: &dyn Cluster,
    log: &Log,
) -> Vec<Failure> {
    let under = |prefix: &'static str| {
        let entries = extra.iter().filter_map(move |(key, value)| Some((key.strip_prefix(prefix)?, value)));
        entries.take(MAX_WRITE_CHECKS)
    };
    let denied = under("write-request/").filter_map(|(_, text)| http.check_write(&request(text)?).err());
    let found = under("write-blocker/").map(|(code, message)| {
        let found = wit::Failure {
            kind: wit::FailureKind::Invalid,
            code: code.to_owned(),
            message: message.clone(),
            request_id: None,
            retry_after_ms: None,
            account_wide: false,
        };
        failure(found, log)
    });
    let nodes = under("write-nodes").next().and_then(|_| cluster.check_write().err());
    denied.chain(nodes).chain(found).collect()
}

/// `METHOD URL`, then a line `name: value` for each header, and then any body after an empty line.
fn request(text: &str) -> Option<HttpRequest> {
    let (head, body) = text.split_once("\n\n").unwrap_or((text, ""));
    let mut lines = head.lines();
    let (method, url) = lines.next()?.split_once(' ')?;
    let headers = lines.filter_map(|line| line.split_once(": "));
    Some(HttpRequest {
        method: method.into(),
        url: url.into(),
        headers: headers.map(|(name, value)| (name.into(), value.into())).collect(),
        body: body.into(),
    })
}

pub(crate) fn progress(progress: wit::Progress, log: &Log) -> Checked<Progress> {
    Ok(match progress {
        wit::Progress::Done => Progress::Done,
        wit::Progress::Pending(operation) => Progress::Pending(Operation {
            token: identifier("the operation's token", operation.token, TOKEN_BYTES)?,
            poll_after: operation.poll_after_ms.map(wait),
        }),
        wit::Progress::Failed(cause) => Progress::Failed(failure(cause, log)),
    })
}

pub(crate) fn failure(failure: wit::Failure, log: &Log) -> Failure {
    let mut failure = Failure {
        kind: match failure.kind {
            wit::FailureKind::NotFound => FailureKind::NotFound,
            wit::FailureKind::Throttled => FailureKind::Throttled,
            wit::FailureKind::InsufficientCapacity => FailureKind::InsufficientCapacity,
            wit::FailureKind::Quota => FailureKind::Quota,
            wit::FailureKind::Conflict => FailureKind::Conflict,
            wit::FailureKind::Unauthorized => FailureKind::Unauthorized,
            wit::FailureKind::Invalid => FailureKind::Invalid,
            wit::FailureKind::Unsupported => FailureKind::Unsupported,
            wit::FailureKind::Transient => FailureKind::Transient,
        },
        code: log.clean(&failure.code, CODE_BYTES),
        message: log.clean(&failure.message, MESSAGE_BYTES),
        request_id: failure.request_id.map(|id| log.clean(&id, CODE_BYTES)),
        retry_after: failure.retry_after_ms.map(wait),
        account_wide: failure.account_wide,
        after_write: false,
    };
    // A forged denial could talk an operator into adding a grant.
    if failure.is_denial() {
        failure.code.insert_str(0, "PluginSays");
    }
    failure
}

fn wait(milliseconds: u32) -> Duration {
    Duration::from_millis(milliseconds.into()).min(MAX_WAIT)
}
