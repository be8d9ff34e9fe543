//! Finds the action of a request, for APIs where the method does not say what it does.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use cloudplug_model::{ActionIn, Grant, Scheme};
use http::header::CONTENT_TYPE;
use http::{HeaderName, Method};
use serde::de::IgnoredAny;
use url::form_urlencoded;

use super::request::{Request, folded, is_reserved};

const ALIBABA_HEADER: &str = "x-acs-action";
const AWS_HEADER: &str = "x-amz-target";
const TENCENT_HEADER: &str = "x-tc-action";
const KNOWN_HEADERS: [&str; 3] = [ALIBABA_HEADER, AWS_HEADER, TENCENT_HEADER];
const USUAL_PARAMETER: &str = "Action";
/// AWS's query APIs take the second for the first.
const AWS_PARAMETERS: [&str; 2] = [USUAL_PARAMETER, "Operation"];

/// Names of actions. A final `*` matches the rest.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Patterns(Vec<String>);

impl Patterns {
    pub fn new(field: &str, patterns: &[impl AsRef<str>]) -> Result<Self, String> {
        let patterns: Vec<_> = patterns.iter().map(|pattern| pattern.as_ref().to_owned()).collect();
        let is_valid =
            |pattern: &str| pattern == "*" || is_name(pattern.strip_suffix('*').unwrap_or(pattern));
        match patterns.iter().find(|pattern| !is_valid(pattern)) {
            Some(bad) => Err(format!(
                "`{bad}` in {field} is no action; use letters, digits, `.`, `_` and `-`, with `*` only at the end"
            )),
            None => Ok(Self(patterns)),
        }
    }

    pub fn allow(&self, action: &str) -> bool {
        self.0.iter().any(|pattern| match pattern.strip_suffix('*') {
            Some(prefix) => action.starts_with(prefix),
            None => action == pattern,
        })
    }
}

/// Why a request is not allowed.
pub(super) enum Refusal {
    /// A server might find another action in it than the host does. No grant should allow it.
    Ambiguous(String),
    /// Another grant may allow it.
    NotGranted(String),
}

/// Where the requests under a grant name their action.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Place {
    Header(String),
    Parameter(String),
    Path,
    /// `Action` or `X-Amz-Target`. AWS's REST APIs have neither, and there the method decides.
    Aws,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Header(name) => write!(f, "the header `{name}`"),
            Self::Parameter(name) => write!(f, "the parameter `{name}`"),
            Self::Path => f.write_str("the last segment of the path"),
            Self::Aws => write!(f, "the parameter `{USUAL_PARAMETER}` or the header `{AWS_HEADER}`"),
        }
    }
}

impl Place {
    pub fn of(grant: &Grant) -> Result<Option<Self>, String> {
        let Some(ActionIn { header, parameter, path }) = &grant.action_in else {
            return Ok(match grant.credential.as_ref().map(|credential| credential.scheme) {
                Some(Scheme::Alibaba) => Some(Self::Header(ALIBABA_HEADER.into())),
                Some(Scheme::Tencent) => Some(Self::Header(TENCENT_HEADER.into())),
                Some(Scheme::Aws) => Some(Self::Aws),
                _ => None,
            });
        };
        match (header, parameter, path) {
            (Some(name), None, false) => match HeaderName::try_from(name) {
                Ok(name) if !is_reserved(&name) => Ok(Some(Self::Header(name.as_str().into()))),
                _ => Err(format!("the header `{name}` cannot name an action; give a name such as X-Action")),
            },
            (None, Some(name), false) if is_name(name) => Ok(Some(Self::Parameter(name.clone()))),
            (None, Some(name), false) => Err(format!("`{name}` is no parameter; give a name such as Action")),
            (None, None, true) => Ok(Some(Self::Path)),
            _ => Err("actionIn needs exactly one of header, parameter and `path: true`".into()),
        }
    }

    /// The places to suggest in a new grant, likeliest first.
    pub fn usual() -> impl Iterator<Item = ActionIn> {
        let headers = KNOWN_HEADERS.map(|name| ActionIn { header: Some(name.into()), ..ActionIn::default() });
        let parameter = ActionIn { parameter: Some(USUAL_PARAMETER.into()), ..ActionIn::default() };
        headers.into_iter().chain([parameter, ActionIn { path: true, ..ActionIn::default() }])
    }

    /// The request's action, provided that the server can find no other in it.
    pub fn action(&self, request: &Request) -> Result<Option<String>, Refusal> {
        let mut seen = BTreeSet::new();
        if let Some((name, _)) = request.headers.iter().find(|(name, _)| !seen.insert(folded(name))) {
            return Err(Refusal::Ambiguous(format!("it has the header `{name}` twice")));
        }
        let (own_header, parameters) = match self {
            Self::Header(name) => (Some(name.replace('_', "-")), vec![USUAL_PARAMETER, name]),
            Self::Parameter(name) if name != USUAL_PARAMETER => (None, vec![name.as_str()]),
            Self::Parameter(_) | Self::Aws => (None, AWS_PARAMETERS.into()),
            Self::Path => (None, vec![USUAL_PARAMETER]),
        };
        let is_action_header =
            |name: &&String| KNOWN_HEADERS.contains(&&***name) || own_header.as_ref() == Some(name);
        let mentions = seen.iter().filter(is_action_header).count()
            + count_parameters(request.target.url.query().unwrap_or_default().as_bytes(), &parameters)
            + count_in_body(request, &parameters)?
            + usize::from(*self == Self::Path);

        let stated = match self {
            Self::Header(name) => header(request, name),
            Self::Parameter(name) => parameter(request, name),
            Self::Path => last_segment(request),
            Self::Aws => (header(request, AWS_HEADER)
                .and_then(|target| Some(target.rsplit('.').next()?.into())))
            .or_else(|| parameter(request, USUAL_PARAMETER)),
        };
        match (mentions, stated.filter(|action| is_name(action))) {
            (1, Some(action)) => Ok(Some(action)),
            (0, _) if *self == Self::Aws => Ok(None),
            (0, _) => Err(Refusal::NotGranted(format!("it names no action in {self}"))),
            (1, None) => Err(Refusal::Ambiguous(format!("it needs the plain name of one action in {self}"))),
            _ => Err(Refusal::Ambiguous(format!("it names an action more than once; only {self} may"))),
        }
    }
}

fn header(request: &Request, name: &str) -> Option<String> {
    Some(request.headers.get(name)?.to_str().ok()?.into())
}

/// Only in the spelling that every server reads, and from a body only if every server would look there.
fn parameter(request: &Request, name: &str) -> Option<String> {
    let is_form =
        request.method == Method::POST && media_type(request) == "application/x-www-form-urlencoded";
    let query = request.target.url.query().unwrap_or_default().as_bytes();
    let mut pairs =
        [query, if is_form { &request.body } else { &[] }].into_iter().flat_map(form_urlencoded::parse);
    pairs.find_map(|(found, value)| (found == name).then(|| value.into_owned()))
}

fn last_segment(request: &Request) -> Option<String> {
    let segment = request.target.url.path().rsplit('/').find(|segment| !segment.is_empty())?;
    Some(segment.split_once(':').map_or(segment, |(_, verb)| verb).into())
}

/// How often a query or form has one of these names, in any spelling that a server might accept.
pub(super) fn count_parameters(encoded: &[u8], names: &[&str]) -> usize {
    let pairs = encoded.split(|byte| *byte == b';').flat_map(form_urlencoded::parse);
    pairs.filter(|(name, _)| is_among(name, names)).count()
}

fn count_in_body(request: &Request, names: &[&str]) -> Result<usize, Refusal> {
    let media_type = media_type(request);
    let is_utf8 = |option: &str| {
        option.split_once('=').is_none_or(|(name, value)| {
            !name.contains("charset")
                || ["utf-8", "utf8", "us-ascii"].contains(&value.trim_matches([' ', '"']))
        })
    };
    if media_type.starts_with("multipart/") || !content_type(request).split(';').all(is_utf8) {
        return Err(Refusal::Ambiguous(
            "its body could hide another action; send JSON or a form, in UTF-8".into(),
        ));
    }
    let fields = serde_json::from_slice::<BTreeMap<String, IgnoredAny>>(&request.body);
    let is_json = fields.is_ok() && media_type.contains("json");
    let in_json = fields.iter().flat_map(BTreeMap::keys).filter(|name| is_among(name, names)).count();
    Ok(in_json + if is_json { 0 } else { count_parameters(&request.body, names) })
}

fn content_type(request: &Request) -> String {
    let value = request.headers.get(CONTENT_TYPE).map(|value| value.as_bytes()).unwrap_or_default();
    String::from_utf8_lossy(value).to_ascii_lowercase()
}

fn media_type(request: &Request) -> String {
    content_type(request).split([';', ',']).next().unwrap_or_default().trim().into()
}

/// Servers ignore case and outer spaces, read `Action[0]` as `Action`, and take `.`, `-` and `_` for one another.
fn is_among(name: &str, names: &[&str]) -> bool {
    let is_space = |c: char| c <= ' ' || c == '\u{feff}';
    let bare = name.trim_start_matches(|c| is_space(c) || c == '[').split(['[', ']', '\0']).next();
    let fold = |c: char| if ".- ".contains(c) { '_' } else { c }.to_uppercase();
    let bare = bare.unwrap_or_default().trim_end_matches(is_space);
    names.iter().any(|known| bare.chars().flat_map(fold).eq(known.chars().flat_map(fold)))
}

fn is_name(action: &str) -> bool {
    (1..=128).contains(&action.len())
        && action.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
}
