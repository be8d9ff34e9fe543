//! The label selectors that plugins give: `key`, `!key`, `key=value` and `key!=value`, joined by commas.

use crate::{Failure, FailureKind, Outcome};

pub struct Selector(Vec<Term>);

struct Term {
    key: String,
    /// With none, any value will do.
    value: Option<String>,
    negated: bool,
}

impl Selector {
    pub fn parse(text: &str) -> Outcome<Self> {
        let terms = text.split(',').map(str::trim).filter(|term| !term.is_empty());
        terms.map(term).collect::<Option<_>>().map(Self).ok_or_else(|| {
            let message =
                format!("cannot read the selector {text:?}; use key, !key, key=value or key!=value");
            Failure::new(FailureKind::Invalid, "InvalidSelector", message)
        })
    }

    /// `label` looks a key up.
    pub fn matches<L: AsRef<str>>(&self, label: impl Fn(&str) -> Option<L>) -> bool {
        self.0.iter().all(|Term { key, value, negated }| {
            let found =
                label(key).is_some_and(|found| value.as_ref().is_none_or(|value| value == found.as_ref()));
            found != *negated
        })
    }
}

fn term(term: &str) -> Option<Term> {
    let word = |text: &str| {
        let text = text.trim();
        text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c)).then(|| text.to_owned())
    };
    let (key, value, negated) = if let Some((key, value)) = term.split_once("!=") {
        (key, Some(word(value)?), true)
    } else if let Some((key, value)) = term.split_once("==").or(term.split_once('=')) {
        (key, Some(word(value)?), false)
    } else {
        term.strip_prefix('!').map_or((term, None, false), |key| (key, None, true))
    };
    Some(Term { key: word(key).filter(|key| !key.is_empty())?, value, negated })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_as_kubernetes_does() {
        let label = |key: &str| (key == "a.io/pool").then_some("gpu");
        for (text, expected) in [
            ("", true),
            ("a.io/pool", true),
            ("a.io/pool = gpu, !zone, zone!=b", true),
            ("a.io/pool==gpu", true),
            ("a.io/pool=cpu", false),
            ("a.io/pool=gpu,zone", false),
            ("!a.io/pool", false),
        ] {
            assert_eq!(Selector::parse(text).unwrap().matches(label), expected, "{text}");
        }
    }

    #[test]
    fn refuses_what_it_would_misread() {
        for text in ["pool in (a, b)", "=a", "!", "a=b=c", "cpu>4"] {
            assert!(Selector::parse(text).is_err(), "{text}");
        }
    }
}
