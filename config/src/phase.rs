//! The kinds of session that a run is made of.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::keyword::{Keyword, keywords};

macro_rules! phases {
    ($($(#[$doc:meta])* $variant:ident => $word:literal, $workflow:expr, $minutes:literal;)+) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(rename_all = "camelCase")]
        pub enum Phase {
            $($(#[$doc])* $variant,)+
        }

        keywords!(Phase { $($variant => $word),+ });

        impl Phase {
            pub const ALL: [Phase; [$($word),+].len()] = [$(Self::$variant),+];

            pub fn bundled_workflow(self) -> Option<&'static str> {
                match self {
                    $(Self::$variant => $workflow,)+
                }
            }

            pub(crate) fn default_time(self) -> Duration {
                Duration::from_mins(match self {
                    $(Self::$variant => $minutes,)+
                })
            }
        }
    };
}

// Each phase's keyword, bundled workflow and minutes.
phases! {
    Classify => "classify", Some("wr.classify-task"), 5;
    Discovery => "discovery", Some("wr.discovery"), 55;
    Shaping => "shaping", Some("wr.shaping"), 35;
    Ux => "ux", Some("wr.ui-ux-design"), 25;
    Coding => "coding", Some("wr.coding-task"), 65;
    Fix => "fix", Some("wr.fix"), 65;
    Review => "review", Some("wr.mr-review"), 25;
    ProductionAudit => "productionAudit", Some("wr.production-readiness-audit"), 25;
    ArchitectureAudit => "architectureAudit", Some("wr.architecture-scalability-audit"), 25;
    Gate => "gate", Some("wr.gate-eval-generic"), 10;
    RootCause => "rootCause", Some("wr.root-cause"), 15;
    Grooming => "grooming", Some("wr.grooming"), 30;
    /// The one session of a run of one workflow. It is no key of `phases`.
    Workflow => "workflow", None, 60;
}

impl fmt::Display for Phase {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.keyword())
    }
}

impl FromStr for Phase {
    type Err = UnknownPhase;

    fn from_str(name: &str) -> Result<Self, UnknownPhase> {
        Self::from_keyword(name).ok_or_else(|| UnknownPhase(name.to_owned()))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("`{0}` is not a phase; use one of {phases}", phases = Phase::choices())]
pub struct UnknownPhase(String);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_phase_has_one_name_everywhere() {
        for phase in Phase::ALL {
            assert_eq!(serde_json::json!(phase), phase.to_string());
            assert_eq!(phase.to_string().parse::<Phase>(), Ok(phase));
        }
    }
}
