//! How the settings that take one of a few words are spelled.

use crate::{
    ForgeKind, Gates, MergeMethod, Mode, NoticeFormat, RunOn, SandboxMode, Vendor, WhenStuck,
};

pub(crate) trait Keyword: Copy + 'static {
    const ALL: &'static [Self];

    fn keyword(self) -> &'static str;

    fn from_keyword(word: &str) -> Option<Self> {
        let mut all = Self::ALL.iter().copied();
        all.find(|choice| choice.keyword() == word)
    }

    /// Every word, for a message.
    fn choices() -> String {
        let words: Vec<_> = Self::ALL.iter().map(|choice| choice.keyword()).collect();
        words.join(", ")
    }
}

/// Spells each variant once, for reading and for showing.
macro_rules! keywords {
    ($name:ident { $($variant:ident => $word:literal),+ $(,)? }) => {
        impl $crate::keyword::Keyword for $name {
            const ALL: &'static [Self] = &[$(Self::$variant),+];

            fn keyword(self) -> &'static str {
                match self {
                    $(Self::$variant => $word),+
                }
            }
        }
    };
}
pub(crate) use keywords;

keywords!(ForgeKind { GitHub => "github", Gitea => "gitea" });
keywords!(Gates { Evaluate => "evaluate", Approve => "approve", Ask => "ask" });
keywords!(MergeMethod { Squash => "squash", Merge => "merge", Rebase => "rebase" });
keywords!(Mode { Auto => "auto", Full => "full", Implement => "implement" });
keywords!(RunOn { Success => "success", Failure => "failure", Always => "always" });
keywords!(WhenStuck { Abort => "abort", NotifyOnly => "notify_only" });
keywords!(SandboxMode {
    Auto => "auto",
    Bubblewrap => "bubblewrap",
    Landlock => "landlock",
    Off => "off",
});
keywords!(Vendor {
    Anthropic => "anthropic",
    OpenAi => "openai",
    Gemini => "gemini",
    Bedrock => "amazon-bedrock",
    Ollama => "ollama",
});
keywords!(NoticeFormat { Json => "json", Slack => "slack" });
