//! Finds where an answer says that its list goes on.

use cloudplug_model::HttpResponse;
use roxmltree::Node;
use serde_json::Value;

use super::{fold, xml};

const CURSOR_NAMES: [&str; 15] = [
    "continuationtoken",
    "continue",
    "marker",
    "next",
    "nextcontinuationtoken",
    "nextcursor",
    "nextlink",
    "nextmarker",
    "nextpage",
    "nextpagelink",
    "nextpagetoken",
    "nextpageurl",
    "nexttoken",
    "nexturl",
    "odatanextlink",
];
/// Some APIs give a cursor on the last page too, with one of these as false.
const MORE_NAMES: [&str; 4] = ["hasmore", "hasnext", "hasnextpage", "istruncated"];

/// The token, marker, link or number of the next page.
pub(crate) fn next_page(response: &HttpResponse) -> Option<String> {
    let mut links = response.headers.iter().filter(|(name, _)| name.eq_ignore_ascii_case("link"));
    links.find_map(|(_, value)| next_link(value)).or_else(|| {
        let fields = envelope(&response.body);
        let named =
            |names: &'static [&str]| fields.iter().filter(|(name, _)| names.contains(&fold(name).as_str()));
        if named(&MORE_NAMES).any(|(_, more)| more == "false") {
            return None;
        }
        named(&CURSOR_NAMES)
            .map(|(_, cursor)| cursor.clone())
            .find(|it| !["", "0", "-1", "false"].contains(&&**it))
    })
}

fn next_link(header: &str) -> Option<String> {
    let mut links = header.split('<').filter_map(|link| link.split_once('>'));
    let (url, _) = links.find(|(_, parameters)| fold(parameters).contains("relnext"))?;
    Some(url.into())
}

/// The values around a list, without those of its items.
fn envelope(body: &[u8]) -> Vec<(String, String)> {
    let mut fields = Vec::new();
    if let Ok(json) = serde_json::from_slice(body) {
        json_envelope("", &json, &mut fields);
    } else if let Some(document) = str::from_utf8(body).ok().and_then(xml::parse) {
        // EC2 puts it in the root, and other services in a result within the root.
        let root = document.root_element();
        let field =
            |node: Node<'_, '_>| Some((node.tag_name().name().into(), xml::leaf_text(node)?.trim().into()));
        let results = root.children().filter(|node| node.tag_name().name().ends_with("Result"));
        fields.extend(root.children().chain(results.flat_map(|result| result.children())).filter_map(field));
    }
    fields
}

fn json_envelope(name: &str, json: &Value, fields: &mut Vec<(String, String)>) {
    match json {
        Value::Object(object) => object.iter().for_each(|(name, it)| json_envelope(name, it, fields)),
        // As in OpenStack's `servers_links`.
        Value::Array(links) if fold(name).ends_with("links") => {
            let next = links.iter().filter(|link| link["rel"] == "next");
            next.for_each(|link| json_envelope("next", &link["href"], fields));
        }
        Value::Array(_) | Value::Null => {}
        Value::String(text) => fields.push((name.into(), text.clone())),
        other => fields.push((name.into(), other.to_string())),
    }
}
