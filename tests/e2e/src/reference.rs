//! The manual's reference pages are those that the binary writes.

use crate::harness::projects::repository;
use crate::harness::registry::Tools;

#[test]
fn each_page_is_current() {
    for page in ["commands", "fields", "metrics"] {
        let stored = std::fs::read_to_string(repository().join(format!("docs/reference/{page}.md"))).unwrap();
        let is_current = stored == Tools::new().cloudplug(&["reference", page]).unwrap();
        assert!(is_current, "run: target/debug/cloudplug reference {page} > docs/reference/{page}.md");
    }
}
