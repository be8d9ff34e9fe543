//! Listings, a page at a time.

use std::ops::RangeInclusive;

use serde_json::{Value, json};

use super::Refusal;
use crate::cloud::Request;

const DEFAULT_PAGE: usize = 20;
const PAGES: RangeInclusive<usize> = 1..=1000;
/// A cursor has characters that must be percent-encoded.
const CURSOR_PREFIX: &str = "+&";

/// The page that `request` asks for, under `field`. Each item comes with its id, which gives the order.
pub fn page<'a, T>(
    request: &Request,
    field: &str,
    items: impl Iterator<Item = (&'a str, T)>,
    describe: impl Fn(&T) -> Value,
) -> Result<Value, Refusal> {
    let limit = request.parameter("limit").map_or(Some(DEFAULT_PAGE), |limit| limit.parse().ok());
    let limit = limit.filter(|limit| PAGES.contains(limit)).ok_or(Refusal::invalid("limit is 1 to 1000."))?;
    let cursor = request.parameter("cursor").unwrap_or_else(|| CURSOR_PREFIX.to_owned());
    let after = cursor.strip_prefix(CURSOR_PREFIX).ok_or(Refusal::invalid("The cursor is not valid."))?;

    let mut rest: Vec<_> = items.filter(|(id, _)| *id > after).collect();
    rest.sort_by_key(|(id, _)| *id);
    let next = (rest.len() > limit).then(|| format!("{CURSOR_PREFIX}{}", rest[limit - 1].0));
    let page: Value = rest.iter().take(limit).map(|(_, item)| describe(item)).collect();
    Ok(json!({field: page, "next": next}))
}
