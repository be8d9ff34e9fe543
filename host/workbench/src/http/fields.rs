//! A request taken apart, so that two can be compared whatever their order of keys.

use std::collections::{BTreeMap, BTreeSet};

use cloudplug_model::HttpRequest;
use serde_json::Value;
use url::form_urlencoded;

use super::redact::MARK;
use super::{Exchange, fold, is_form};

const PATH: &str = "part";
/// Nonces and signatures have a run of letters and digits this long, and names seldom do.
const RANDOM_RUN: usize = 16;
/// An SDK's signature and bookkeeping. They differ from one attempt or version to the next, and ask for nothing.
const IGNORED_HEADERS: [&str; 12] = [
    "amz-sdk-invocation-id",
    "amz-sdk-request",
    "authorization",
    "content-length",
    "traceparent",
    "tracestate",
    "user-agent",
    "x-amz-content-sha256",
    "x-amz-date",
    "x-amz-security-token",
    "x-amz-user-agent",
    "x-goog-api-client",
];
/// How the names of the parameters end that an SDK may make anew for each attempt.
const PER_ATTEMPT: [&str; 7] =
    ["clienttoken", "date", "nonce", "requestid", "signature", "time", "timestamp"];

/// Values by where they stand, such as `query limit` or `body /tags/team`.
#[derive(PartialEq, Eq)]
pub(crate) struct Fields(BTreeMap<String, String>);

pub(crate) struct Difference<'a> {
    pub place: &'a str,
    pub before: Option<&'a str>,
    pub now: Option<&'a str>,
}

impl Fields {
    pub fn of(request: &HttpRequest) -> Self {
        let mut fields = Self(BTreeMap::new());
        let (path, query) = request.url.split_once('?').unwrap_or((&request.url, ""));
        fields.add("method".into(), &request.method.to_uppercase());
        for (index, part) in path.split('/').skip(2).enumerate() {
            fields.add(format!("{PATH} {} of the URL", index + 1), part);
        }
        fields.add_form("query", query.as_bytes());
        for (name, value) in &request.headers {
            let name = name.to_lowercase();
            if !IGNORED_HEADERS.contains(&&*name) && !name.contains("retry") && !name.contains("attempt") {
                fields.add(format!("header {name}"), value);
            }
        }
        match serde_json::from_slice(&request.body) {
            Ok(json) => fields.add_json("body ".into(), &json),
            Err(_) if request.body.is_empty() => {}
            Err(_) if is_form(&request.headers) => fields.add_form("body", &request.body),
            Err(_) => fields.add("body".into(), &String::from_utf8_lossy(&request.body)),
        }
        fields
    }

    fn add(&mut self, place: String, value: &str) {
        self.0.entry(place).and_modify(|all| *all += &format!(",{value}")).or_insert_with(|| value.into());
    }

    fn add_form(&mut self, place: &str, form: &[u8]) {
        form_urlencoded::parse(form).for_each(|(name, value)| self.add(format!("{place} {name}"), &value));
    }

    fn add_json(&mut self, place: String, json: &Value) {
        match json {
            Value::Object(fields) => {
                fields.iter().for_each(|(name, it)| self.add_json(format!("{place}/{name}"), it))
            }
            Value::Array(items) => {
                items.iter().enumerate().for_each(|(at, it)| self.add_json(format!("{place}/{at}"), it))
            }
            Value::String(text) => self.add(place, text),
            other => self.add(place, &other.to_string()),
        }
    }

    pub fn has_value(&self, value: &str) -> bool {
        self.0.iter().any(|(place, found)| found == value && !place.starts_with(PATH))
    }

    /// A value that was redacted matches any.
    pub fn differences<'a>(&'a self, now: &'a Self) -> impl Iterator<Item = Difference<'a>> {
        let places: BTreeSet<_> = self.0.keys().chain(now.0.keys()).collect();
        let value = |fields: &'a Self, place: &str| fields.0.get(place).map(String::as_str);
        let all = places.into_iter().map(move |place| Difference {
            place,
            before: value(self, place),
            now: value(now, place),
        });
        all.filter(|it| {
            it.before != it.now && !(it.now.is_some() && it.before.is_some_and(|it| it.contains(MARK)))
        })
    }

    /// What a header or a parameter says is to be done.
    pub fn action(&self) -> Option<&str> {
        self.0.iter().find(|(place, _)| names_action(place)).map(|(_, action)| action.as_str())
    }

    /// Whether it is another attempt at the same request.
    pub fn repeats(&self, earlier: &Self) -> bool {
        earlier.differences(self).all(|difference| {
            let name = fold(difference.place);
            let is_per_attempt =
                name.starts_with("header") || PER_ATTEMPT.iter().any(|it| name.ends_with(it));
            is_per_attempt && difference.is_incidental(&[])
        })
    }

    /// The same method, path and action, whatever the arguments.
    pub fn is_same_operation(&self, other: &Self) -> bool {
        !self
            .differences(other)
            .any(|difference| difference.changes_operation() && !difference.is_only_case())
    }
}

impl Difference<'_> {
    /// As in a link to the next page, which a cloud may spell in its own way.
    pub fn is_only_case(&self) -> bool {
        self.before.zip(self.now).is_some_and(|(before, now)| before.eq_ignore_ascii_case(now))
    }

    pub fn changes_operation(&self) -> bool {
        self.place == "method" || self.place.starts_with(PATH) || names_action(self.place)
    }

    /// Both values look as if they came from a clock or from chance. What an `earlier` answer gave is an id.
    pub fn is_incidental(&self, earlier: &[Exchange]) -> bool {
        let (Some(before), Some(now)) = (self.before, self.now) else { return false };
        let is_nonce =
            || is_random(before) && is_random(now) && !earlier.iter().any(|it| it.mentions(before));
        !self.changes_operation() && ((is_time(before) && is_time(now)) || is_nonce())
    }
}

/// Not a field that only ends so, such as `InstanceMarketOptions.SpotOptions.InterruptionAction`.
fn names_action(place: &str) -> bool {
    let place = place.to_lowercase();
    let name = place.rsplit([' ', '-', '/']).next().unwrap_or_default();
    ["action", "command", "soapaction"].contains(&name) || place.ends_with("amz-target")
}

fn is_time(text: &str) -> bool {
    let digits = text.bytes().filter(u8::is_ascii_digit).count();
    (digits >= 10 && text.chars().all(|c| c.is_ascii_digit() || "-:.+ TZ".contains(c)))
        || httpdate::parse_http_date(text).is_ok()
}

fn is_random(text: &str) -> bool {
    let is_uuid = text.len() == 36 && text.chars().all(|c| c.is_ascii_hexdigit() || c == '-');
    let mut runs = text.split(|c: char| !c.is_ascii_alphanumeric() && !"+/".contains(c));
    is_uuid || runs.any(|run| run.len() >= RANDOM_RUN && run.contains(|c: char| c.is_ascii_digit()))
}
