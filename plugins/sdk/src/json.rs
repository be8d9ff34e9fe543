//! Reading a few fields of an answer, without a struct for it.

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Failure, Outcome};

/// A name is a key of the object, or a JSON Pointer such as `/error/code`.
///
/// A field that is missing or of another type is a transient failure, and never a default: an answer that was
/// misread could make a machine look gone. The failure does not quote the value, which may be user data.
pub trait Fields {
    /// As an `Option`, it may be missing or null.
    fn field<T: DeserializeOwned>(&self, name: &str) -> Outcome<T>;
    fn text(&self, name: &str) -> Outcome<&str>;
    fn number(&self, name: &str) -> Outcome<u64>;
    fn list(&self, name: &str) -> Outcome<&[Value]>;
    /// The cloud's account of what went wrong, such as with a machine. It is transient until it is classified.
    fn failure(&self, code: &str, message: &str) -> Failure;
}

impl Fields for Value {
    fn field<T: DeserializeOwned>(&self, name: &str) -> Outcome<T> {
        T::deserialize(find(self, name)).map_err(|_| unreadable(name))
    }

    fn text(&self, name: &str) -> Outcome<&str> {
        find(self, name).as_str().ok_or_else(|| unreadable(name))
    }

    fn number(&self, name: &str) -> Outcome<u64> {
        self.field(name)
    }

    fn list(&self, name: &str) -> Outcome<&[Value]> {
        find(self, name).as_array().map(Vec::as_slice).ok_or_else(|| unreadable(name))
    }

    fn failure(&self, code: &str, message: &str) -> Failure {
        let code = match find(self, code) {
            Value::Number(number) => number.to_string(),
            other => other.as_str().unwrap_or("Failed").into(),
        };
        Failure::transient(code, self.text(message).unwrap_or("the cloud gave no reason"))
    }
}

pub(crate) fn find<'a>(value: &'a Value, name: &str) -> &'a Value {
    if name.starts_with('/') { value.pointer(name).unwrap_or(&Value::Null) } else { &value[name] }
}

fn unreadable(name: &str) -> Failure {
    Failure::transient(
        "BadResponse",
        format!("the answer's field {name} is missing, or not of the type expected"),
    )
}
