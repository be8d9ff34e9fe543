//! The rules for single strings and lists.

use std::collections::HashSet;

use cloudplug_model::text::{is_invisible, printable};
use cloudplug_model::{Pairs, names};

use super::Checked;
use crate::bindings as wit;

pub(super) const NAME_BYTES: usize = 253;
pub(super) const ID_BYTES: usize = 1024;
const EXTRA_PAIRS: usize = 256;
const EXTRA_BYTES: usize = 64 << 10;

pub(super) fn quote(text: &str) -> String {
    format!("\"{}\"", printable(text, 100))
}

/// Text that the host stores, compares and prints as it is.
pub(super) fn identifier(what: &str, text: String, limit: usize) -> Checked<String> {
    if text.is_empty() {
        Err(format!("{what} is empty"))
    } else if text.len() > limit {
        Err(format!("{what} {} is longer than {limit} bytes", quote(&text)))
    } else if text.chars().any(is_invisible) {
        Err(format!("{what} {} holds a control character", quote(&text)))
    } else {
        Ok(text)
    }
}

pub(super) fn optional(what: &str, text: Option<String>, limit: usize) -> Checked<Option<String>> {
    text.map(|text| identifier(what, text, limit)).transpose()
}

pub(super) fn at_most<T>(what: &str, list: Vec<T>, limit: usize) -> Checked<Vec<T>> {
    if list.len() > limit {
        return Err(format!("there are {} {what}, and the limit is {limit}", list.len()));
    }
    Ok(list)
}

pub(super) fn distinct<'a>(what: &str, texts: impl IntoIterator<Item = &'a String>) -> Checked<()> {
    let mut texts = texts.into_iter();
    let mut seen = HashSet::with_capacity(texts.size_hint().0);
    match texts.find(|text| !seen.insert(*text)) {
        Some(text) => Err(format!("{what} {} appears twice", quote(text))),
        None => Ok(()),
    }
}

pub(super) fn within(what: &str, pairs: &wit::Pairs, limit: usize) -> Checked<()> {
    if pairs.iter().map(|(key, value)| key.len() + value.len()).sum::<usize>() > limit {
        return Err(format!("the size of {what} is over {} KiB", limit >> 10));
    }
    Ok(())
}

/// The plugin's own notes, which it gets back unchanged.
pub(super) fn extra(pairs: wit::Pairs) -> Checked<Pairs> {
    let pairs = at_most("pairs in extra", pairs, EXTRA_PAIRS)?;
    within("extra", &pairs, EXTRA_BYTES)?;
    distinct("the extra key", pairs.iter().map(|(key, _)| key))?;
    Ok(pairs.into_iter().collect())
}

pub(super) fn qualified_name(what: &str, text: &str) -> Checked<()> {
    if names::is_label_key(text) {
        Ok(())
    } else {
        Err(format!("{what} {} is not a name such as example.com/name", quote(text)))
    }
}

pub(super) fn label_value(key: &str, value: &str) -> Checked<()> {
    if names::is_label_value(value) {
        return Ok(());
    }
    Err(format!(
        "the value {} of {key} must be at most 63 letters, digits and -_. with a letter or digit at each end",
        quote(value)
    ))
}
