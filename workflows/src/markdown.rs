//! The pieces of Markdown that prompts are built from.

/// A Markdown list under a heading, or nothing if there are no items.
pub(crate) fn section(
    heading: &str,
    items: impl IntoIterator<Item = impl AsRef<str>>,
) -> Option<String> {
    let lines: Vec<String> = items
        .into_iter()
        .map(|item| format!("- {}", item.as_ref()))
        .collect();
    (!lines.is_empty()).then(|| format!("## {heading}\n{}", lines.join("\n")))
}

/// The parts that are present, a blank line apart.
pub(crate) fn paragraphs(parts: impl IntoIterator<Item = Option<String>>) -> String {
    let present: Vec<String> = parts
        .into_iter()
        .flatten()
        .filter(|part| !part.is_empty())
        .collect();
    present.join("\n\n")
}
