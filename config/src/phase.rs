//! The kinds of session that a run is made of.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::keyword::{Keyword, keywords};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Phase {
    Classify,
    Discovery,
    Shaping,
    Ux,
    Coding,
    Fix,
    Review,
    ProductionAudit,
    ArchitectureAudit,
    Gate,
    RootCause,
    Grooming,
    /// The one session of a run of one workflow. It is no key of `phases`.
    Workflow,
}

impl Phase {
    pub const ALL: [Phase; 13] = [
        Self::Classify,
        Self::Discovery,
        Self::Shaping,
        Self::Ux,
        Self::Coding,
        Self::Fix,
        Self::Review,
        Self::ProductionAudit,
        Self::ArchitectureAudit,
        Self::Gate,
        Self::RootCause,
        Self::Grooming,
        Self::Workflow,
    ];

    pub fn bundled_workflow(self) -> Option<&'static str> {
        match self {
            Self::Classify => Some("wr.classify-task"),
            Self::Discovery => Some("wr.discovery"),
            Self::Shaping => Some("wr.shaping"),
            Self::Ux => Some("wr.ui-ux-design"),
            Self::Coding => Some("wr.coding-task"),
            Self::Fix => Some("wr.fix"),
            Self::Review => Some("wr.mr-review"),
            Self::ProductionAudit => Some("wr.production-readiness-audit"),
            Self::ArchitectureAudit => Some("wr.architecture-scalability-audit"),
            Self::Gate => Some("wr.gate-eval-generic"),
            Self::RootCause => Some("wr.root-cause"),
            Self::Grooming => Some("wr.grooming"),
            Self::Workflow => None,
        }
    }

    pub(crate) fn default_time(self) -> Duration {
        Duration::from_mins(match self {
            Self::Classify => 5,
            Self::Gate => 10,
            Self::RootCause => 15,
            Self::Ux | Self::Review | Self::ProductionAudit | Self::ArchitectureAudit => 25,
            Self::Grooming => 30,
            Self::Shaping => 35,
            Self::Discovery => 55,
            Self::Workflow => 60,
            Self::Coding | Self::Fix => 65,
        })
    }
}

keywords!(Phase {
    Classify => "classify",
    Discovery => "discovery",
    Shaping => "shaping",
    Ux => "ux",
    Coding => "coding",
    Fix => "fix",
    Review => "review",
    ProductionAudit => "productionAudit",
    ArchitectureAudit => "architectureAudit",
    Gate => "gate",
    RootCause => "rootCause",
    Grooming => "grooming",
    Workflow => "workflow",
});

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
        assert_eq!(Phase::ALL.as_slice(), <Phase as Keyword>::ALL);
        for phase in Phase::ALL {
            assert_eq!(serde_json::json!(phase), phase.to_string());
            assert_eq!(phase.to_string().parse::<Phase>(), Ok(phase));
        }
    }
}
