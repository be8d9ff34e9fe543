//! Reads the few fields that the host needs from a cloud's answer.

use roxmltree::{Document, ParsingOptions};
use serde_json::{Map, Value};

/// Errors are short, so a long listing is not parsed to look for one.
const MAX_ERROR_BYTES: usize = 32 << 10;
/// This also bounds the parser's recursion.
const MAX_XML_NODES: u32 = 200;

/// JSON as it is, XML as one object with the first text of each element, and anything else as null.
pub(super) fn parse(body: &[u8]) -> Value {
    serde_json::from_slice(body).ok().or_else(|| xml(body)).unwrap_or(Value::Null)
}

fn xml(body: &[u8]) -> Option<Value> {
    let options = ParsingOptions { nodes_limit: MAX_XML_NODES, ..ParsingOptions::default() };
    let document = Document::parse_with_options(str::from_utf8(body).ok()?.trim_start(), options).ok()?;
    let mut fields = Map::new();
    for element in document.descendants().filter(|node| node.is_element()) {
        fields.entry(element.tag_name().name()).or_insert(element.text().unwrap_or_default().trim().into());
    }
    Some(fields.into())
}

pub(super) fn error_code(body: &[u8], pointers: &[&str]) -> Option<String> {
    (body.len() <= MAX_ERROR_BYTES).then(|| text_at(&parse(body), pointers))?
}

/// The first of these JSON pointers that leads to some text.
pub(super) fn text_at(json: &Value, pointers: &[&str]) -> Option<String> {
    let mut found = pointers.iter().filter_map(|pointer| json.pointer(pointer)?.as_str());
    found.find(|text| !text.is_empty()).map(str::to_owned)
}
