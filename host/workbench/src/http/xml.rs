//! XML, as AWS's query APIs answer in.

use std::ops::Range;

use roxmltree::{Document, Node};

/// The parser recurses, so a deeper document counts as plain text.
const MAX_DEPTH: usize = 64;

pub(super) fn parse(text: &str) -> Option<Document<'_>> {
    is_shallow(text)?.then(|| Document::parse(text).ok())?
}

/// The text of an element that holds nothing else.
pub(super) fn leaf_text(element: Node<'_, '_>) -> Option<String> {
    let is_leaf = element.is_element() && element.children().all(|child| child.is_text());
    is_leaf.then(|| element.children().filter_map(|child| child.text()).collect())
}

/// Where in the document all that lies between the element's tags stands.
pub(super) fn content(element: Node<'_, '_>) -> Option<Range<usize>> {
    let Range { start, end } = element.range();
    let source = element.document().input_text().get(start..end)?;
    Some(start + tag_length(source)?..start + source.rfind("</")?)
}

pub(super) fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// None if a tag does not end.
fn is_shallow(text: &str) -> Option<bool> {
    let (mut rest, mut depth) = (text, 0_usize);
    while let Some(start) = rest.find('<') {
        rest = rest.get(start..)?;
        let others = [("<!--", "-->"), ("<![CDATA[", "]]>"), ("<?", "?>")];
        if let Some((open, close)) = others.into_iter().find(|(open, _)| rest.starts_with(open)) {
            (_, rest) = rest.strip_prefix(open)?.split_once(close)?;
            continue;
        }
        let (tag, after) = rest.split_at_checked(tag_length(rest)?)?;
        if tag.starts_with("</") {
            depth = depth.saturating_sub(1);
        } else if !tag.ends_with("/>") {
            depth += 1;
        }
        if depth > MAX_DEPTH {
            return Some(false);
        }
        rest = after;
    }
    Some(true)
}

/// Of the tag that the text begins with. An attribute's value may hold a `>`.
fn tag_length(text: &str) -> Option<usize> {
    let mut quote = None;
    for (at, byte) in text.bytes().enumerate() {
        match (quote, byte) {
            (None, b'>') => return Some(at + 1),
            (None, b'"' | b'\'') => quote = Some(byte),
            (Some(open), _) if open == byte => quote = None,
            _ => {}
        }
    }
    None
}
