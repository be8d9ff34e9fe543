//! Recognises paging in the requests of a listing, without knowing the cloud.

use std::collections::BTreeSet;

use crate::http::{Exchange, Fields, next_page};

/// The exchanges of one call.
pub(super) struct Pages<'a> {
    exchanges: &'a [Exchange],
    fields: Vec<Fields>,
    /// Which of them continue a list.
    pub later: Vec<usize>,
}

/// An answer that names a next page, which was not asked for.
pub(super) struct Unfinished<'a> {
    pub exchange: &'a Exchange,
    /// It is the list that was called for. Any other may be a search, which can stop at what it seeks.
    pub is_the_listing: bool,
}

impl<'a> Pages<'a> {
    pub fn of(exchanges: &'a [Exchange]) -> Self {
        let fields = exchanges.iter().map(|exchange| Fields::of(&exchange.request)).collect();
        let mut pages = Self { exchanges, fields, later: Vec::new() };
        pages.later = (0..exchanges.len()).filter(|at| pages.continues(*at) == Some(true)).collect();
        pages
    }

    /// A request continues the last of its sort if all that is new in it is a number, or came in that one's answer.
    fn continues(&self, at: usize) -> Option<bool> {
        let (fields, so_far) = (self.fields.get(at)?, self.exchanges.get(..at)?);
        let (before, answered) =
            self.fields.iter().zip(so_far).rfind(|(before, _)| before.is_same_operation(fields))?;
        let mut changes = before
            .differences(fields)
            .filter(|it| !it.is_only_case() && !it.is_incidental(so_far))
            .peekable();
        let is_a_place = |value: &str| value.parse::<u32>().is_ok() || answered.mentions(value);
        Some(changes.peek().is_some() && changes.all(|change| change.now.is_some_and(is_a_place)))
    }

    /// Of the lists that hold one of these `ids`, or of the call's only list, whose pages may be empty.
    pub fn unfinished(&self, ids: &BTreeSet<String>) -> Vec<Unfinished<'a>> {
        let all = || self.fields.iter().zip(self.exchanges);
        let with_items = all().filter(|(_, exchange)| ids.iter().any(|id| exchange.mentions(id)));
        let mut lists = Vec::from_iter(with_items.map(|(fields, _)| fields));
        lists.extend(
            self.fields.first().filter(|first| self.fields.iter().all(|it| it.is_same_operation(first))),
        );
        let unfinished = |(at, (fields, exchange)): (usize, (&Fields, &'a Exchange))| {
            let rank = lists.iter().position(|list| list.is_same_operation(fields))?;
            let cursor = next_page(exchange.outcome.as_ref().ok()?)?;
            (!self.is_followed(at, fields, &cursor))
                .then_some(Unfinished { exchange, is_the_listing: rank == 0 })
        };
        all().enumerate().filter_map(unfinished).collect()
    }

    /// The search begins with the request itself, since some APIs answer with the marker that they were sent.
    fn is_followed(&self, from: usize, list: &Fields, cursor: &str) -> bool {
        let mut rest = self.fields.iter().zip(self.exchanges).enumerate().skip(from);
        rest.any(|(at, (fields, exchange))| {
            let is_sent = exchange.request.url.ends_with(cursor) || fields.has_value(cursor);
            let is_number = cursor.parse::<u32>().is_ok();
            let is_later = self.later.contains(&at) && fields.is_same_operation(list);
            if at == from { is_sent && !is_number } else { is_sent || is_later }
        })
    }
}

#[cfg(test)]
mod tests;
