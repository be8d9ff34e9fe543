//! Names what was probably meant.

/// The known word that differs from `given` only in letter case, or by a slip or two of the finger.
pub(crate) fn near_miss<'a>(given: &str, known: &[&'a str]) -> Option<&'a str> {
    let given = given.trim().to_lowercase();
    let slips = |word: &str| strsim::osa_distance(&given, &word.to_lowercase());
    known.iter().copied().filter(|word| slips(word) <= (word.len() / 3).min(2)).min_by_key(|word| slips(word))
}

/// Ends a message about a word that is none of the `known`. It does not quote the word, which may be a secret.
pub(crate) fn choices(given: &str, known: &[&str]) -> String {
    match near_miss(given, known) {
        Some(meant) => format!("did you mean {meant}? The choices are {}", known.join(", ")),
        None => format!("use one of {}", known.join(", ")),
    }
}
