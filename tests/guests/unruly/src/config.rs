//! `config.schema.json` describes these.

use serde::Deserialize;

use crate::cloudplug::provider::host;
use crate::cloudplug::provider::types::Failure;
use crate::modes::report;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Config {
    pub mode: String,
    pub spoil: String,
    pub url: String,
    pub count: Option<usize>,
    pub bytes: Option<usize>,
    pub headers: Vec<(String, String)>,
    pub keys: Vec<String>,
    pub needles: Vec<String>,
}

impl Config {
    pub fn read() -> Result<Self, Failure> {
        serde_json::from_str(&host::config()).map_err(|error| report("BadConfig", error.to_string()))
    }
}
