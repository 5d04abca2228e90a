//! A run's story.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use serde::Serialize;
use worktrain_actors::describe_duration;
use worktrain_actors::domain::{PipelineOutcome, RunSummary};

use super::output::{Tone, cell, table, tinted};
use super::view::{self, section};
use super::{Invocation, report, session};
use crate::history::{self, Finding, SessionState, SessionView, Story};

const DAYS_DIAGNOSED: u32 = 7;

#[derive(clap::Args)]
pub struct Args {
    /// A run's id, a prefix of it, or its issue's number
    run: String,
    /// Print what the run has committed, as a patch
    #[arg(long)]
    diff: bool,
}

#[derive(clap::Args)]
pub struct DiagnoseArgs {
    /// A session's id or a prefix of it. Without one, report on the last 7 days
    session: Option<String>,
    /// Count only the runs that had a session of this workflow
    #[arg(long, value_name = "ID", conflicts_with = "session")]
    workflow: Option<String>,
    /// Mark shortened text with dots that any terminal can show
    #[arg(long)]
    ascii: bool,
}

#[derive(Serialize)]
struct StoryWithDiff {
    #[serde(flatten)]
    story: Story,
    diff: String,
}

pub async fn run(args: Args, invocation: &Invocation) -> Result<ExitCode> {
    let (store, run) = invocation.find_run(&args.run).await?;
    let story = history::story(&store, &run).await?;
    if !args.diff {
        return invocation.report(&story, || telling(&story));
    }
    let diff = history::diff(&invocation.home, &store, &run).await?;
    let both = StoryWithDiff { story, diff };
    invocation.report(&both, || patch(&both.diff))
}

pub async fn diagnose(args: DiagnoseArgs, invocation: &Invocation) -> Result<ExitCode> {
    let shown = |text: String| {
        if args.ascii {
            text.replace('…', "...")
        } else {
            text
        }
    };
    let Some(name) = &args.session else {
        let week = report::last_days(DAYS_DIAGNOSED, args.workflow.as_deref(), invocation).await?;
        return invocation.report(&week, || shown(report::screen(&week)));
    };
    let (store, run, _) = session::find(name, invocation).await?;
    let story = history::story(&store, &run).await?;
    invocation.report(&story, || shown(telling(&story)))
}

fn telling(story: &Story) -> String {
    let journal = story
        .journal
        .iter()
        .map(|note| format!("{}  {}", tinted(Tone::Dim, view::clock(note.at)), note.text));
    let commits: Vec<_> = story
        .run
        .commits
        .iter()
        .map(|commit| commit.short())
        .collect();
    let reviews: Vec<_> = story.sessions.iter().filter_map(review).collect();
    let blocks = [
        section(&view::title(&story.run), &facts(story)),
        section("Commits", &commits.join("\n")),
        section("Sessions", &sessions(&story.sessions)),
        section("Reviews", &reviews.join("\n")),
        section("Journal", &journal.collect::<Vec<_>>().join("\n")),
    ];
    blocks
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join("\n\n")
}

fn facts(story: &Story) -> String {
    let run = &story.run;
    let route = story.route.as_ref();
    let link = story.pull_request_url.as_deref().unwrap_or_default();
    let facts = [
        (
            "Run",
            Some(format!("{}, of trigger {}", run.id, run.trigger)),
        ),
        ("State", Some(state(run))),
        (
            "Route",
            route.map(|route| format!("{}: {}", route.name, route.reason)),
        ),
        (
            "Pull request",
            run.pull_request.map(|number| format!("#{number} {link}")),
        ),
        ("Branch", run.branch.clone()),
        ("Started", Some(view::local_time(run.created_at))),
        ("Ended", run.ended_at.map(view::local_time)),
        ("Cost", Some(run.spend.to_string())),
    ];
    let lines = facts.into_iter().filter_map(|(name, value)| {
        Some(format!(
            "{}{}",
            tinted(Tone::Dim, format!("{name:14}")),
            value?
        ))
    });
    lines.collect::<Vec<_>>().join("\n")
}

fn state(run: &RunSummary) -> String {
    let why = match &run.outcome {
        None => run.detail.as_ref(),
        Some(PipelineOutcome::Merged) => None,
        Some(PipelineOutcome::Completed { result }) => Some(result),
        Some(PipelineOutcome::Escalated { reason, .. } | PipelineOutcome::Cancelled { reason }) => {
            Some(reason)
        }
    };
    match why {
        Some(why) => format!("{}: {why}", view::standing(run)),
        None => view::standing(run),
    }
}

fn sessions(sessions: &[SessionView]) -> String {
    if sessions.is_empty() {
        return String::new();
    }
    let heading = [
        "PHASE", "SESSION", "WORKFLOW", "STARTED", "TIME", "COST", "STATE",
    ];
    let mut rows = vec![heading.map(str::to_owned).to_vec()];
    rows.extend(sessions.iter().map(session_row));
    table(&rows)
}

fn session_row(session: &SessionView) -> Vec<String> {
    let reason = session.reason.as_deref().unwrap_or_default();
    vec![
        format!("{}{}", "  ".repeat(session.depth), session.phase),
        session.id.to_string(),
        session.workflow_id.clone(),
        view::clock(session.created_at),
        describe_duration(Duration::from_secs_f64(session.used_seconds)),
        view::dollars(session.cost_usd),
        match session.state {
            SessionState::Unfinished => tinted(Tone::Waiting, "unfinished"),
            SessionState::Finished => tinted(Tone::Good, "finished"),
            SessionState::Failed => tinted(Tone::Bad, cell(reason, 50)),
        },
    ]
}

fn review(session: &SessionView) -> Option<String> {
    let verdict = session.verdict.as_ref()?;
    let mut lines = vec![format!("{}: {verdict}", session.id)];
    lines.extend(session.findings.iter().map(finding));
    Some(lines.join("\n"))
}

fn finding(finding: &Finding) -> String {
    let tone = match finding.severity.as_str() {
        "critical" | "major" => Tone::Bad,
        _ => Tone::Waiting,
    };
    let place = match (&finding.file, finding.line) {
        (Some(file), Some(line)) => format!(" ({file}:{line})"),
        (Some(file), None) => format!(" ({file})"),
        (None, _) => String::new(),
    };
    format!(
        "  {} {}{place}",
        tinted(tone, &finding.severity),
        finding.summary
    )
}

fn patch(diff: &str) -> String {
    if diff.is_empty() {
        return "The run has committed no change.".to_owned();
    }
    let lines = diff.lines().map(|line| match line.chars().next() {
        Some('+') => tinted(Tone::Good, line),
        Some('-') => tinted(Tone::Bad, line),
        Some('@') => tinted(Tone::Dim, line),
        _ => line.to_owned(),
    });
    lines.collect::<Vec<_>>().join("\n")
}
