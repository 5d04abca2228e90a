//! Regular expressions from workflow files.

use fancy_regex::Regex;
use serde::Deserialize;

/// Matches in linear time, unless it looks around or refers back; then its backtracking is bounded.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Written")]
pub(crate) struct Pattern(Regex);

#[derive(Deserialize)]
struct Written {
    pattern: String,
    #[serde(default)]
    flags: String,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum PatternError {
    #[error("the regex `{0:.80}` cannot be used: {1}")]
    Invalid(String, String),
    #[error(
        "the regex `{0:.80}` would not end on this text ({1}); simplify it in the workflow file"
    )]
    Endless(String, String),
}

impl Pattern {
    /// `flags` are JavaScript's; those that cannot change whether a text matches are ignored.
    pub fn new(pattern: &str, flags: &str) -> Result<Pattern, PatternError> {
        let modes: String = ['i', 'm', 's']
            .into_iter()
            .filter(|&flag| flags.contains(flag))
            .flat_map(|flag| ['(', '?', flag, ')'])
            .collect();
        Regex::new(&format!("{modes}{pattern}"))
            .map(Pattern)
            .map_err(|error| PatternError::Invalid(pattern.to_owned(), error.to_string()))
    }

    pub fn as_str(&self) -> &str {
        self.0.as_str()
    }

    pub fn is_match(&self, text: &str) -> Result<bool, PatternError> {
        self.0
            .is_match(text)
            .map_err(|error| PatternError::Endless(self.as_str().to_owned(), error.to_string()))
    }
}

impl TryFrom<Written> for Pattern {
    type Error = PatternError;

    fn try_from(written: Written) -> Result<Self, PatternError> {
        Pattern::new(&written.pattern, &written.flags)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flags_and_lookahead_work_as_in_javascript() {
        let pattern = Pattern::new("^done(?=:)", "gim").unwrap();
        assert!(pattern.is_match("first\nDONE: yes").unwrap());
        assert!(!pattern.is_match("first\nDONE yes").unwrap());
    }

    #[test]
    fn nested_repetition_ends() {
        let text = format!("{}!", "a".repeat(200));
        assert!(
            !Pattern::new("^(a+)+$", "")
                .unwrap()
                .is_match(&text)
                .unwrap()
        );
    }

    #[test]
    fn an_invalid_regex_is_named() {
        assert!(
            Pattern::new("(open", "")
                .unwrap_err()
                .to_string()
                .contains("`(open`")
        );
    }
}
