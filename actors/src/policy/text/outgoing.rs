//! Text on its way from a model to a forge.

use super::cut::clip;
use crate::policy::pattern;

/// GitHub refuses a body of more than 65,536 characters.
const FORGE_BYTES: usize = 60_000;

/// Text that can mention nobody, close no issue and forge no marker.
pub fn defused(text: &str) -> String {
    let closing = pattern!(
        r"(?i)\b(close[sd]?|fix(?:e[sd])?|resolve[sd]?)([\s:*_\[]*)((?:[\w.-]+/[\w.-]+)?#\d|GH-\d|https?://\S+/(?:issues|pull)/\d)"
    );
    let text = closing.replace_all(text, "${1}${2}issue ${3}");
    let text = pattern!(r"(?i)(^|[^a-z0-9])(?:@|&#0*64;|&#x0*40;|&commat;)([a-z0-9])")
        .replace_all(&text, "${1}@\u{200B}${2}");
    text.replace("<!--", "&lt;!--").replace('\0', "")
}

/// Names one of our writes, so that a repeat finds it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Marker(String);

impl Marker {
    const OPENING: &str = "<!-- worktrain:";

    pub fn new(name: impl std::fmt::Display) -> Self {
        Self(format!("{}{name} -->", Self::OPENING))
    }

    /// The marker leads, so that a reply which quotes ours is not taken for it.
    pub fn is_on(&self, body: &str) -> bool {
        body.starts_with(&self.0)
    }

    pub fn any_is_on(body: &str) -> bool {
        body.starts_with(Self::OPENING)
    }

    /// A body that fits the forge. `closing` is our own last line, and is never cut or defused.
    pub fn body(&self, text: &str, closing: &str) -> String {
        let room = FORGE_BYTES.saturating_sub(self.0.len() + closing.len() + 40);
        let text = clip(&defused(text), room);
        // An open fence would turn the closing line into code.
        let is_fenced = text
            .lines()
            .filter(|line| line.trim_start().starts_with("```"))
            .count()
            % 2
            == 1;
        let fence = if is_fenced { "\n```" } else { "" };
        format!("{}\n{text}{fence}\n\n{closing}", self.0)
            .trim_end()
            .to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_models_text_closes_nothing_and_mentions_nobody() {
        assert_eq!(
            defused("Fixes #7, closes: a/b#8"),
            "Fixes issue #7, closes: issue a/b#8"
        );
        assert_eq!(
            defused("resolved https://x.test/a/b/issues/9"),
            "resolved issue https://x.test/a/b/issues/9"
        );
        assert_eq!(
            defused("cc @team, me@x.test"),
            "cc @\u{200B}team, me@x.test"
        );
    }

    #[test]
    fn a_long_body_keeps_its_marker_and_closing_line() {
        let marker = Marker::new("run:pull");
        let body = marker.body(&"é".repeat(50_000), "Closes #3");
        assert!(body.len() <= FORGE_BYTES && marker.is_on(&body) && body.ends_with("\nCloses #3"));
        assert!(!marker.is_on(&format!("> {body}")));
    }
}
