//! Labels or annotations in a compact form. As maps, they would be most of the host's memory.

use cloudplug_model::Pairs;
use internment::ArcIntern;

/// A sorted list of names. Most Nodes have the same lists, so each is stored once.
pub(crate) type Names = ArcIntern<Vec<String>>;

#[derive(Debug)]
pub(crate) struct Packed {
    keys: Names,
    /// The values, end to end, in the order of the keys.
    values: Box<str>,
    /// Where each value ends.
    ends: Box<[u32]>,
}

impl From<Pairs> for Packed {
    /// The API server takes no object whose text would overflow an offset.
    fn from(pairs: Pairs) -> Self {
        let mut values = String::with_capacity(pairs.values().map(String::len).sum());
        let append = |value: &String| {
            values.push_str(value);
            values.len() as u32
        };
        let ends = pairs.values().map(append).collect();
        Self { keys: Names::new(pairs.into_keys().collect()), values: values.into(), ends }
    }
}

impl Packed {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.keys.binary_search_by(|other| other.as_str().cmp(key)).ok().map(|index| self.value(index))
    }

    pub fn to_pairs(&self) -> Pairs {
        self.keys.iter().enumerate().map(|(index, key)| (key.clone(), self.value(index).into())).collect()
    }

    fn value(&self, index: usize) -> &str {
        let start = index.checked_sub(1).map_or(0, |previous| self.ends[previous]);
        &self.values[start as usize..self.ends[index] as usize]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pairs<const N: usize>(pairs: [(&str, &str); N]) -> Pairs {
        pairs.map(|(key, value)| (key.into(), value.into())).into()
    }

    #[test]
    fn every_pair_comes_back_as_it_was() {
        let pairs = pairs([("a", "b"), ("ab", ""), ("b", "é\0"), ("é", "a")]);
        let packed = Packed::from(pairs.clone());
        assert_eq!(packed.to_pairs(), pairs);
        assert_eq!(
            ["a", "ab", "é", "", "abb"].map(|key| packed.get(key)),
            [Some("b"), Some(""), Some("a"), None, None]
        );
    }

    #[test]
    fn nodes_share_their_keys_until_the_last_is_gone() {
        let [first, second] = ["1", "2"].map(|value| Packed::from(pairs([("shared", value)])));
        assert_eq!([first.get("shared"), second.get("shared")], [Some("1"), Some("2")]);
        assert_eq!(first.keys.refcount(), 2);
        drop(second);
        assert_eq!(first.keys.refcount(), 1);
    }
}
