//! Keeps text from plugins, clouds and users harmless in logs, terminals and status.

/// The longest error code or request ID that the host keeps.
pub const CODE_BYTES: usize = 128;
/// The longest message that the host keeps.
pub const MESSAGE_BYTES: usize = 2048;

/// Escapes control characters and cuts the result, with an ellipsis, to about `limit` bytes.
pub fn printable(text: &str, limit: usize) -> String {
    let mut clean = String::with_capacity(text.len().min(limit));
    for character in text.chars() {
        if clean.len() >= limit {
            clean.push('…');
            break;
        }
        if is_invisible(character) {
            clean.extend(character.escape_default());
        } else {
            clean.push(character);
        }
    }
    clean
}

/// Control characters, and the marks that break lines or reorder text on a screen.
pub fn is_invisible(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// An hourly price as the end of a sentence, such as `at 0.42 USD an hour`.
pub fn price(hourly: Option<f64>, currency: Option<&str>) -> String {
    let Some(hourly) = hourly else { return "at an unknown price".into() };
    let currency = currency.map(|currency| format!(" {currency}")).unwrap_or_default();
    format!("at {}{currency} an hour", (hourly * 1e4).round() / 1e4)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_what_a_terminal_would_obey() {
        assert_eq!(printable("a\n\x1b[2J\u{202e}é\"", 99), "a\\n\\u{1b}[2J\\u{202e}é\"");
    }

    #[test]
    fn cuts_between_characters() {
        assert_eq!(printable("ééé", 3), "éé…");
        assert_eq!(printable("abc", 3), "abc");
    }
}
