//! Three sizes of model.

use crate::keyword::keywords;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Tier {
    Lightweight,
    Mid,
    Heavy,
}

keywords!(Tier { Lightweight => "lightweight", Mid => "mid", Heavy => "heavy" });

impl Tier {
    /// True where `own` will do: it is the middle, and may be a newer model of the size asked for.
    pub(crate) fn is_met_by(self, own: &str) -> bool {
        self == Self::Mid || self == Self::of(own)
    }

    fn of(model: &str) -> Self {
        let has_any = |signs: &[&str]| model.split('-').any(|word| signs.contains(&word));
        if has_any(&["haiku", "mini", "nano", "flash"]) {
            Self::Lightweight
        } else if has_any(&["opus", "pro"]) || model.starts_with("gpt-5") {
            Self::Heavy
        } else {
            Self::Mid
        }
    }
}
