//! Each target gives one parser some text, and panics if the result breaks a rule. None does I/O.
#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod egress;
#[cfg(test)]
mod tests;
mod values;

pub struct Target {
    pub name: &'static str,
    /// Returns whether the parser accepted the text.
    pub check: fn(&str) -> bool,
    /// Accepted texts, to start from.
    pub examples: &'static [&'static str],
}

pub const TARGETS: [&Target; 10] = [
    &egress::URL,
    &egress::ACTION,
    &egress::PLACE,
    &egress::ECHO,
    &values::QUANTITY,
    &values::OPTION,
    &values::SELECTOR,
    &values::IMAGE,
    &values::PULL_SECRET,
    &values::SIGNATURE,
];

/// The last field takes the rest.
fn lines<const N: usize>(text: &str) -> [&str; N] {
    let mut lines = text.splitn(N, '\n');
    [(); N].map(|()| lines.next().unwrap_or_default())
}
