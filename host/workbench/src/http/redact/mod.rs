//! Takes secrets out of what is recorded or traced.
//!
//! Egress has already withheld the credentials that it adds. What is left to find is what the plugin itself
//! handles: exposed Secrets, user data, and tokens that the cloud gives it.

mod signs;
mod summary;

use std::collections::{HashMap, VecDeque};
use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::{GeneralPurpose, NO_PAD};
use cloudplug_egress::scrub;
use cloudplug_model::{Failure, HttpRequest, HttpResponse};
use roxmltree::{Document, Node};
use serde_json::Value;
use url::form_urlencoded;

use self::signs::{
    is_harmless_token, is_label, is_script_or_key, is_secret_name, is_token, looks_random, name_of,
    url_passwords,
};
use self::summary::RedactionSummary;
use super::{Exchange, fold, is_form, xml};

/// How every placeholder for a secret begins.
pub(super) const MARK: &str = "[redacted";

/// A shorter text could be part of any name.
const DISTINCT_BYTES: usize = 12;
const MIN_ENCODED_BYTES: usize = 8;
const MAX_LEARNED: usize = 64;
/// Of JSON, XML or base64 within one another. Deeper ones are searched as plain text.
const MAX_NESTING: usize = 4;
const WORD_ENDS: &str = "\"'`<>=:,;&?\\(){}[]";
const BASE64: GeneralPurpose =
    GeneralPurpose::new(&base64::alphabet::STANDARD, NO_PAD.with_decode_allow_trailing_bits(true));

#[derive(Default)]
pub(super) struct Redactor {
    given: Vec<String>,
    /// The latest that the cloud has handed out, which may come back under any name.
    learned: VecDeque<String>,
    /// Equal values get equal placeholders, so that a plugin can still tell them apart.
    numbers: HashMap<String, usize>,
    summary: RedactionSummary,
    /// How many documents the text in hand is nested in.
    depth: usize,
}

impl Redactor {
    /// `values` are those of Secrets. One of many lines, such as a script, may be sent in pieces.
    pub fn new<'a>(values: impl Iterator<Item = &'a [u8]>) -> Self {
        let mut redactor = Self::default();
        for bytes in values {
            let Ok(text) = str::from_utf8(bytes) else {
                redactor.given.push(BASE64.encode(bytes));
                continue;
            };
            let text = text.trim_start_matches('\u{feff}').trim();
            let lines =
                text.lines().map(str::trim).filter(|it| it.len() >= DISTINCT_BYTES && !it.starts_with("#!"));
            redactor.given.extend(lines.chain([text]).map(str::to_owned).chain([hex::encode(text)]));
            redactor.text(text);
        }
        redactor.given.extend(redactor.learned.drain(..));
        redactor.given.retain(|secret| !secret.is_empty());
        redactor.given.sort();
        redactor.given.dedup();
        Self { given: redactor.given, ..Self::default() }
    }

    pub fn summary(&mut self) -> &RedactionSummary {
        self.summary.redacted = self.numbers.len();
        &self.summary
    }

    pub fn exchange(&mut self, exchange: &Exchange) -> Exchange {
        let request = self.request(&exchange.request);
        let outcome = match &exchange.outcome {
            Ok(HttpResponse { status, headers, body }) => {
                // A token in a header, as Keystone gives it, is then known in the body.
                self.headers(headers);
                let (body, mut headers) = (self.body(body, headers), self.headers(headers));
                headers.retain(|(name, _)| name != "content-length");
                Ok(HttpResponse { status: *status, headers, body })
            }
            Err(failure) => Err(Failure { message: self.field("", &failure.message), ..failure.clone() }),
        };
        Exchange { request, outcome }
    }

    pub fn request(&mut self, request: &HttpRequest) -> HttpRequest {
        // A signature is new in each request, and would push out the tokens that matter.
        let learned = self.learned.clone();
        let url = match request.url.split_once('?') {
            Some((path, query)) => format!("{path}?{}", self.form(query)),
            None => request.url.clone(),
        };
        let url = self.passwords(&url);
        let (url, headers) = (self.scrub_text(&url), self.headers(&request.headers));
        let body = match str::from_utf8(&request.body) {
            Ok(_) => self.body(&request.body, &request.headers),
            Err(_) => format!("{MARK}]").into_bytes(),
        };
        self.learned = learned;
        HttpRequest { method: request.method.clone(), url, headers, body }
    }

    fn headers(&mut self, headers: &[(String, String)]) -> Vec<(String, String)> {
        headers.iter().map(|(name, value)| (name.clone(), self.field(name, value))).collect()
    }

    fn field(&mut self, name: &str, value: &str) -> String {
        let value = self.value(name, value);
        self.scrub_text(&value)
    }

    fn body(&mut self, body: &[u8], headers: &[(String, String)]) -> Vec<u8> {
        let body = match str::from_utf8(body) {
            Ok(text) => match self.document(text) {
                Some(clean) => clean,
                None if is_form(headers) => self.form(text),
                None => self.value("", text),
            }
            .into_bytes(),
            Err(_) if is_script_or_key(body) => format!("{MARK}]").into_bytes(),
            Err(_) => {
                self.summary.binary_bodies += 1;
                body.to_vec()
            }
        };
        self.scrub(body)
    }

    /// None unless it is JSON or XML. One that holds no secret stays as it is, byte for byte.
    fn document(&mut self, text: &str) -> Option<String> {
        match text.trim_start_matches('\u{feff}').trim_start().as_bytes().first()? {
            b'{' | b'[' | b'"' => {
                let original: Value = serde_json::from_str(text.trim_start_matches('\u{feff}')).ok()?;
                let mut json = original.clone();
                self.json("", &mut json);
                Some(if json == original { text.into() } else { json.to_string() })
            }
            b'<' => self.xml(&xml::parse(text)?),
            _ => None,
        }
    }

    fn json(&mut self, name: &str, json: &mut Value) {
        match json {
            Value::String(text) => *text = self.value(name, text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.json(name, item)),
            Value::Number(_) if is_secret_name(name) => *json = 0.into(),
            Value::Object(fields) => {
                let mut labels =
                    fields.iter().filter(|(key, _)| is_label(key)).filter_map(|(_, it)| it.as_str());
                let label = labels.find(|label| is_secret_name(label)).map(str::to_owned);
                fields
                    .iter_mut()
                    .for_each(|(key, field)| self.json(name_of(key, name, label.as_deref()), field));
            }
            _ => {}
        }
    }

    fn xml(&mut self, document: &Document<'_>) -> Option<String> {
        let mut edits = Vec::new();
        self.element("", document.root(), &mut edits);
        let (text, mut clean, mut done) = (document.input_text(), String::new(), 0);
        for (range, replacement) in edits {
            clean.extend([text.get(done..range.start)?, &replacement]);
            done = range.end;
        }
        Some(clean + text.get(done..)?)
    }

    /// Adds to `edits` in the order of the document.
    fn element(&mut self, name: &str, element: Node<'_, '_>, edits: &mut Vec<(Range<usize>, String)>) {
        let label = element.attributes().find(|it| is_label(it.name())).map(|it| it.value());
        for attribute in element.attributes() {
            let name = name_of(attribute.name(), name, label);
            edits.extend(self.edit(name, attribute.value()).map(|clean| (attribute.range_value(), clean)));
        }
        if let Some(text) = xml::leaf_text(element) {
            let name = label.filter(|label| is_secret_name(label)).unwrap_or(name);
            return edits.extend(xml::content(element).zip(self.edit(name, &text)));
        }
        let label = element.children().find(|it| is_label(it.tag_name().name())).and_then(|it| it.text());
        for child in element.children() {
            if child.is_element() {
                self.element(name_of(child.tag_name().name(), name, label), child, edits);
            } else if let Some(text) = child.text() {
                // A comment that holds a secret is left out.
                let clean = self.edit(name, text).map(|it| if child.is_text() { it } else { String::new() });
                edits.extend(clean.map(|clean| (child.range(), clean)));
            }
        }
    }

    /// What to put in place of a text of XML, if it holds a secret.
    fn edit(&mut self, name: &str, text: &str) -> Option<String> {
        let clean = self.value(name, text.trim());
        (clean != text.trim()).then(|| xml::escape(&clean))
    }

    /// A name such as `Tag.1.Value` is a path, as it would be in JSON.
    fn form(&mut self, form: &str) -> String {
        let labels: HashMap<_, _> = form_urlencoded::parse(form.as_bytes())
            .filter_map(|(path, label)| {
                let (parent, _) = path.rsplit_once('.').filter(|(_, field)| is_label(field))?;
                Some((parent.to_owned(), label.into_owned()))
            })
            .collect();
        let pairs = form.split('&').map(|pair| {
            let Some((path, value)) = form_urlencoded::parse(pair.as_bytes()).next() else {
                return pair.into();
            };
            let label = path.rsplit_once('.').and_then(|(parent, _)| labels.get(parent)).map(String::as_str);
            let name = path.split('.').fold("", |parent, field| name_of(field, parent, label));
            let name = if is_secret_name(&path) { &path } else { name };
            match (self.value(name, &value), pair.split_once('=')) {
                (clean, Some((name, _))) if clean != value => format!("{name}={}", self.placeholder(&value)),
                _ => pair.to_owned(),
            }
        });
        pairs.collect::<Vec<_>>().join("&")
    }

    fn value(&mut self, name: &str, value: &str) -> String {
        if value.is_empty() {
            return String::new();
        }
        if is_secret_name(name)
            || is_script_or_key(value.as_bytes())
            || self.given.iter().any(|it| it == value)
        {
            return self.placeholder(value);
        }
        // What a page token encodes is no secret, whatever its fields are called.
        if is_harmless_token(name) {
            return value.into();
        }
        let clean = self.text(value);
        if looks_random(&clean) && !fold(name).ends_with("id") && looks_random(&self.scrub_text(&clean)) {
            self.summary.doubt(name);
        }
        clean
    }

    fn text(&mut self, text: &str) -> String {
        self.depth += 1;
        let nested = if self.depth <= MAX_NESTING { self.document(text) } else { None };
        let clean = nested.unwrap_or_else(|| {
            let text = self.passwords(text);
            self.words(&text)
        });
        self.depth -= 1;
        clean
    }

    fn passwords(&mut self, text: &str) -> String {
        url_passwords(text).fold(text.into(), |clean, password| {
            clean.replace(&format!("{password}@"), &format!("{}@", self.placeholder(password)))
        })
    }

    /// For secrets inside a text: `--token X`, `password=X`, `<Token>X</Token>`, a JWT, or base64 that hides one.
    fn words(&mut self, text: &str) -> String {
        let is_end = |c: char| c.is_whitespace() || WORD_ENDS.contains(c);
        let (mut clean, mut label, mut is_assigned) = (String::with_capacity(text.len()), "", false);
        for piece in text.split_inclusive(is_end) {
            let word = piece.strip_suffix(is_end).unwrap_or(piece);
            let is_distinct = word.len() >= DISTINCT_BYTES && word.contains(|c: char| c.is_ascii_digit());
            let is_labelled = (is_distinct || is_assigned) && is_secret_name(label);
            let is_new = !word.is_empty() && !word.starts_with(MARK.trim_start_matches('['));
            if is_new && (is_labelled || is_token(word) || self.is_encoded_secret(word)) {
                clean += &self.placeholder(word);
                clean += piece.get(word.len()..).unwrap_or_default();
                label = "";
                continue;
            }
            clean += piece;
            if !word.is_empty() {
                (label, is_assigned) = (word, false);
            }
            // A colon also follows the `token` of an error's message, or of an ARN.
            let is_password = || ["pass", "pw"].iter().any(|it| fold(label).contains(it));
            is_assigned |= (piece.ends_with(['=', '>']) && !label.starts_with('/'))
                || (piece.ends_with(':') && is_password());
        }
        clean
    }

    fn is_encoded_secret(&mut self, word: &str) -> bool {
        let Some(bytes) = decoded(word) else { return false };
        self.is_script_or_known(&bytes)
            || (self.depth < MAX_NESTING && str::from_utf8(&bytes).is_ok_and(|text| self.text(text) != text))
    }

    fn is_script_or_known(&self, bytes: &[u8]) -> bool {
        is_script_or_key(bytes) || self.scrub(bytes.into()) != bytes
    }

    fn placeholder(&mut self, secret: &str) -> String {
        if secret.len() >= DISTINCT_BYTES && !self.learned.iter().any(|known| known == secret) {
            self.learned.push_front(secret.into());
            self.learned.truncate(MAX_LEARNED);
        }
        let next = self.numbers.len() + 1;
        format!("{MARK}-{}]", self.numbers.entry(secret.into()).or_insert(next))
    }

    fn scrub(&self, bytes: Vec<u8>) -> Vec<u8> {
        scrub(bytes, &Vec::from_iter(self.given.iter().chain(&self.learned).map(String::as_str)))
    }

    fn scrub_text(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.scrub(text.into())).into_owned()
    }

    /// For the plugin's own words, from which nothing is learned.
    pub fn message(&self, text: &str) -> String {
        Self { given: self.given.clone(), learned: self.learned.clone(), ..Self::default() }.field("", text)
    }

    /// Whether the text holds the value of a Secret, plain or encoded.
    pub fn is_revealing(&self, text: &str) -> bool {
        let given = Self { given: self.given.clone(), ..Self::default() };
        given.scrub_text(text) != text
            || text
                .split(|c| WORD_ENDS.contains(c))
                .filter(|word| !word.starts_with("eyJ"))
                .filter_map(decoded)
                .any(|bytes| given.is_script_or_known(&bytes))
    }
}

/// From base64 of either alphabet.
fn decoded(word: &str) -> Option<Vec<u8>> {
    let word = Some(word).filter(|word| word.len() >= MIN_ENCODED_BYTES)?;
    BASE64.decode(word.replace('-', "+").replace('_', "/")).ok()
}
