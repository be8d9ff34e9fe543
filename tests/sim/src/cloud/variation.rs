//! Answers that differ from the usual ones in every way that the vendor's schema allows.
//!
//! Optional fields are dropped or nulled, lists are reordered, and unknown fields and enum values appear. A plugin must
//! return correct data or fail, and one odd record must fail only its own group. `./dev test` tries 60 seeds per cloud,
//! and `VARIED_SEEDS=1000 ./dev test varied` tries more.

use std::hash::{DefaultHasher, Hash, Hasher};

use fastrand::Rng;
use serde::Deserialize;
use serde_json::{Map, Value, json};

/// What a vendor's SDK says of its answers, by field name. Any other field is optional.
#[derive(Clone, Copy, Debug, Default)]
pub struct Schema {
    /// Marked as required.
    pub required: &'static [&'static str],
    /// Optional, but absence has a meaning of its own, as with a link to the next page. No client could notice the loss.
    pub meaningful_absence: &'static [&'static str],
    /// Enums, to which the vendor may add values.
    pub enums: &'static [&'static str],
    /// Objects whose keys are the user's, such as tags. Nothing inside them changes.
    pub maps: &'static [&'static str],
    /// Lists whose order the vendor promises.
    pub ordered: &'static [&'static str],
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Variation {
    pub seed: u64,
    /// Varies only the list items that hold this text, such as one group's name.
    pub within: Option<String>,
}

pub(super) struct Varier {
    variation: Variation,
    rng: Rng,
}

impl Varier {
    pub fn new(variation: Variation) -> Self {
        Self { rng: Rng::with_seed(variation.seed), variation }
    }

    /// A body that is not JSON stays as it is.
    pub fn vary(&mut self, body: &mut String, schema: &Schema) {
        if let Ok(mut answer) = serde_json::from_str(body) {
            self.value(&mut answer, "", self.variation.within.is_none(), schema);
            *body = answer.to_string();
        }
    }

    fn value(&mut self, value: &mut Value, name: &str, in_scope: bool, schema: &Schema) {
        match value {
            Value::Array(items) => {
                if !schema.ordered.contains(&name) {
                    self.rng.shuffle(items);
                }
                for item in items {
                    let holds = |text: &String| item.to_string().contains(text);
                    let in_scope = in_scope || self.variation.within.as_ref().is_some_and(holds);
                    self.value(item, name, in_scope, schema);
                }
            }
            Value::Object(fields) if !schema.maps.contains(&name) => self.object(fields, in_scope, schema),
            Value::String(text) if in_scope && schema.enums.contains(&name) && self.strikes(name, "enum") => {
                *text = "NovelValue".into();
            }
            _ => {}
        }
    }

    fn object(&mut self, fields: &mut Map<String, Value>, in_scope: bool, schema: &Schema) {
        fields.retain(|name, value| {
            let kept = schema.required.contains(&&**name) || schema.meaningful_absence.contains(&&**name);
            if in_scope && !kept && self.strikes(name, "absence") {
                *value = Value::Null;
                return self.rng.bool();
            }
            self.value(value, name, in_scope, schema);
            true
        });
        if in_scope {
            fields.insert("novelField".into(), json!({"since": [2030]}));
        }
    }

    /// Each seed picks a few field names, and spoils them half the time. Were most fields spoilt at once,
    /// every call would simply fail, and hide a wrong answer.
    fn strikes(&mut self, name: &str, how: &str) -> bool {
        let mut hasher = DefaultHasher::new();
        (self.variation.seed, name, how).hash(&mut hasher);
        hasher.finish().is_multiple_of(8 << (self.variation.seed % 3)) && self.rng.bool()
    }
}
