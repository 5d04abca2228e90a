//! Text on its way from a forge to a model, and from a model to a forge.

use pulldown_cmark::{Event, LinkType, Parser, Tag};

use super::pattern;

/// GitHub refuses a body of more than 65,536 characters.
const FORGE_BYTES: usize = 60_000;

/// What a person who reads the rendered Markdown would have seen.
pub fn visible(markdown: &str) -> String {
    let markdown = printable(markdown);
    let parser = Parser::new(&markdown);
    let mut edits: Vec<_> = parser
        .reference_definitions()
        .iter()
        .map(|(label, definition)| {
            let is_used = markdown.matches(&format!("[{label}]")).count() > 1;
            let shown = if is_used {
                format!("[{label}]: {}", definition.dest)
            } else {
                String::new()
            };
            (definition.span.clone(), shown)
        })
        .collect();
    for (event, mut span) in parser.into_offset_iter() {
        match event {
            Event::Start(Tag::HtmlBlock) | Event::InlineHtml(_) => {
                // A comment that its block leaves open goes on hiding what follows.
                let html = &markdown[span.clone()];
                if html.rfind("<!--") > html.rfind("-->") {
                    span.end = markdown[span.end..]
                        .find("-->")
                        .map_or(markdown.len(), |end| span.end + end + "-->".len());
                }
                edits.push((span.clone(), visible_html(&markdown[span])));
            }
            Event::Start(Tag::Image { dest_url, .. }) => {
                edits.push((span, format!("![image]({dest_url})")))
            }
            Event::Start(Tag::Link {
                link_type: LinkType::Inline,
                title,
                dest_url,
                ..
            }) if !title.is_empty() => {
                let label_end = markdown[span.clone()]
                    .find("](")
                    .map_or(span.start, |end| span.start + end);
                edits.push((label_end..span.end, format!("]({dest_url})")));
            }
            _ => {}
        }
    }
    edits.sort_by_key(|(span, _)| span.start);

    let mut shown = String::new();
    let mut done = 0;
    for (span, replacement) in edits {
        if let Some(between) = markdown.get(done..span.start) {
            shown.push_str(between);
            shown.push_str(&replacement);
        }
        done = done.max(span.end);
    }
    shown.push_str(&markdown[done..]);
    shown.trim().to_owned()
}

/// A title is shown as it was typed, markup and all, but a comment in it is for no reader.
pub fn visible_title(title: &str) -> String {
    pattern!(r"<!--.*?-->")
        .replace_all(&printable(title), "")
        .trim()
        .to_owned()
}

/// Without the characters that take no room.
fn printable(text: &str) -> String {
    let unseen = pattern!(
        r"[\u{200B}\u{2060}-\u{2064}\u{202A}-\u{202E}\u{2066}-\u{2069}\u{FEFF}\u{E0000}-\u{E007F}]"
    );
    unseen.replace_all(text, "").replace("\r\n", "\n")
}

/// Drops comments and attributes. Bare tags stay, since `Vec<String>` parses as one.
fn visible_html(html: &str) -> String {
    let html = pattern!(r"(?s)<!--.*?(-->|\z)|<\?.*?(\?>|\z)|<![^>]*>?").replace_all(html, "");
    pattern!(r#"<([A-Za-z][\w-]*)\s(?:"[^"]*"|'[^']*'|[^>])*>"#)
        .replace_all(&html, "<$1>")
        .into_owned()
}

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

/// At most `bytes` long, and cut on a character boundary.
pub fn clip(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        return text.to_owned();
    }
    let end = text.floor_char_boundary(bytes.saturating_sub('…'.len_utf8()));
    format!("{}…", &text[..end])
}

/// Keeps both ends, where a command says what it did and how it failed.
pub fn abridge(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        return text.to_owned();
    }
    let head = &text[..text.floor_char_boundary(bytes / 3)];
    let tail = &text[text.ceil_char_boundary(text.len() - bytes * 2 / 3)..];
    format!(
        "{head}\n[{} bytes left out]\n{tail}",
        text.len() - head.len() - tail.len()
    )
}

pub fn one_line(text: &str, bytes: usize) -> String {
    clip(
        &text.split_whitespace().collect::<Vec<_>>().join(" "),
        bytes,
    )
}

/// A code block that nothing in `text` can close.
pub fn fenced(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}\n{}\n{fence}", text.trim_end())
}

pub fn fingerprint(text: &str) -> String {
    use sha2::{Digest, Sha256};
    Sha256::digest(text)
        .iter()
        .take(8)
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_hidden_reaches_a_prompt() {
        for markdown in [
            "Say hello. <!-- secret -->",
            "Say hello.\r\n\r\n<!--\r\nsecret\r\n\r\nsecret\r\n-->",
            "Say hello.\n\n<!-- secret, never closed",
            "Say hello.\n\n[//]: # (secret)",
            "Say hello.\n\n<div><!-- a\n\nsecret\n\n<!-- --></div>",
            "Say hello. ![secret](x.png) [a link](x \"secret\")",
            "Say hello. <img alt=\"> secret\" src=x>",
            "> Say hello.\n> <!-- secret\n> secret -->",
            "Say hello. <!\u{200B}-- secret -->",
        ] {
            let shown = visible(markdown);
            assert!(
                shown.contains("Say hello.") && !shown.contains("secret"),
                "{shown:?}"
            );
        }
    }

    #[test]
    fn what_a_reader_sees_is_kept() {
        let markdown = "Use `<!-- this -->` in a Vec<String>.\n\n```html\n<!-- and this -->\n```";
        assert_eq!(visible(markdown), markdown);
    }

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
