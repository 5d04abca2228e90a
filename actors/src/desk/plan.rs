//! What a dispatch would do.

use serde::Serialize;
use worktrain_config::Phase;

use super::handle::{Desk, DeskError};
use crate::common::lookup;
use crate::domain::run::Route;
use crate::domain::{Job, Origin, Task};
use crate::policy::routing;
use crate::runtime::{Setback, Site};

/// What a run would do. Making it claims and writes nothing.
#[derive(Debug, Serialize)]
pub struct Plan {
    pub route: String,
    pub reason: String,
    pub phases: Vec<Phase>,
}

impl Desk {
    pub async fn plan(&self, trigger: &str, job: &Job, goal: &str) -> Result<Plan, DeskError> {
        let site = self.find(trigger)?;
        self.check(&site, job).await?;
        Ok(match job {
            Job::Pipeline => {
                let task = Task::from_goal(goal, Origin::Operator);
                Plan::along(routing::route(&task, site.trigger.mode, None))
            }
            Job::Review { pull } => {
                Plan::along(routing::review_route(only_bumps(&site, *pull).await?))
            }
            Job::Workflow { id } => Plan {
                route: "WORKFLOW".into(),
                reason: format!("it runs {id}"),
                phases: vec![Phase::Workflow],
            },
            Job::Grooming { .. } => Plan {
                route: "GROOMING".into(),
                reason: "it grooms".into(),
                phases: vec![Phase::Grooming],
            },
        })
    }
}

impl Plan {
    fn along(route: Route) -> Self {
        Self {
            route: route.kind.name().to_owned(),
            phases: routing::phases(route.kind),
            reason: route.reason,
        }
    }
}

async fn only_bumps(site: &Site, number: u64) -> Result<bool, Setback> {
    let missing = || Setback::Lasting(format!("#{number} is not a pull request"));
    let pull = site.forge()?.pull(number).await?.ok_or_else(missing)?;
    let (base, head) = lookup::range_of(&*site.workspace, &pull).await?;
    lookup::only_bumps(&*site.workspace, &base, &head).await
}
