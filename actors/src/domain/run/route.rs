use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Route {
    pub kind: RouteKind,
    pub reason: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum RouteKind {
    Full,
    Implement,
    ReviewOnly,
    QuickReview,
}

impl RouteKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Full => "FULL",
            Self::Implement => "IMPLEMENT",
            Self::ReviewOnly => "REVIEW_ONLY",
            Self::QuickReview => "QUICK_REVIEW",
        }
    }
}
