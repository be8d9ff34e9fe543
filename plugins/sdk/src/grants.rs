//! Fills in a template of what a plugin asks for, for [`Grants`](crate::Grants).

/// Replaces each `{{key}}`, which must stand inside double quotes if its value is a user's. A paragraph that names a value which is `None`
/// is left out.
pub fn fill(template: &str, values: &[(&str, Option<&str>)]) -> String {
    let fill_paragraph = |paragraph: &str| {
        let mut pieces = paragraph.split("{{");
        let mut filled = pieces.next()?.to_owned();
        for piece in pieces {
            let (name, rest) = piece.split_once("}}")?;
            let quoted = serde_json::to_string(values.iter().find(|(known, _)| *known == name)?.1?).ok()?;
            filled += &quoted[1..quoted.len() - 1];
            filled += rest;
        }
        Some(filled)
    };
    template.split_inclusive("\n\n").filter_map(fill_paragraph).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn values_stay_text_and_a_paragraph_without_its_value_goes() {
        let template = "a: \"{{a}}/{{a}}\"\n\nb: \"{{b}}\"\n\nc: 1\n";
        let filled = super::fill(template, &[("a", Some("\"\n{{b}}")), ("b", None)]);
        assert_eq!(filled, "a: \"\\\"\\n{{b}}/\\\"\\n{{b}}\"\n\nc: 1\n");
    }
}
