//! What four weeks cost, and what they brought.

use anyhow::Result;
use chrono::{Local, NaiveDate, TimeDelta};
use maud::{Markup, html};
use worktrain_actors::domain::{RunSummary, Spend};
use worktrain_actors::ports::Store;

use crate::console::chart::{self, Column};
use crate::console::frame::{Page, Refresh, Section};
use crate::console::parts::{Tone, amount, cost, figure, pill, section};
use crate::console::scene::Scene;
use crate::phrases::outcome_name;

const DAYS: i64 = 28;
const OUTCOMES: [(Tone, &str); 4] = [
    (Tone::Good, "merged"),
    (Tone::Busy, "completed"),
    (Tone::Bad, "escalated"),
    (Tone::Idle, "cancelled"),
];

pub async fn page(scene: &Scene) -> Result<Page> {
    let today = scene.now.with_timezone(&Local).date_naive();
    let (mut money, mut outcomes) = (Vec::new(), Vec::new());
    let mut spend = Spend::default();
    for day in (0..DAYS).rev().map(|ago| today - TimeDelta::days(ago)) {
        if let Some(store) = &scene.store {
            spend = store.spent_on(day).await?;
        }
        money.push(money_column(day, spend));
        outcomes.push(outcome_column(day, &scene.runs));
    }
    let outcomes = html! {
        div.card.stack {
            (chart::columns("Outcomes by day", "", &outcomes))
            div.line { @for (tone, name) in OUTCOMES { (pill(tone, name)) } }
        }
    };
    let money = html! { div.card { (chart::columns("Dollars by day", "$", &money)) } };
    Ok(Page {
        section: Section::Spending,
        refresh: Refresh::Live,
        title: "Spending".to_owned(),
        lead: html! { p { "The last " (DAYS) " days." } },
        body: html! {
            (figures(scene, spend))
            (section("Dollars a day", money))
            (section("Outcomes", outcomes))
        },
    })
}

fn figures(scene: &Scene, today: Spend) -> Markup {
    let tally = scene.tally_of_last(TimeDelta::days(DAYS));
    let cap = format!("of a cap of {}", amount(scene.daily_cap()));
    let rate = tally.merge_rate.map(|rate| format!("{:.0}%", rate * 100.0));
    html! {
        dl.figures {
            (figure("Today", amount(today.dollars()), cap))
            (figure("In all", amount(tally.cost_usd), format!("{} tokens", tally.tokens)))
            (figure("Merge rate", rate.as_deref().unwrap_or("–"), format!("{} merged", tally.merged)))
            (figure("Each merge", amount(tally.cost_per_merge_usd), "failed runs included"))
        }
    }
}

fn money_column(day: NaiveDate, spend: Spend) -> Column {
    Column {
        label: label(day),
        description: cost(spend),
        parts: vec![(Tone::Good, spend.microdollars as f64 / 1e6)],
    }
}

fn outcome_column(day: NaiveDate, runs: &[RunSummary]) -> Column {
    let ended: Vec<&str> = runs
        .iter()
        .filter(|run| {
            run.ended_at
                .map(|end| end.with_timezone(&Local).date_naive())
                == Some(day)
        })
        .filter_map(|run| run.outcome.as_ref().map(outcome_name))
        .collect();
    let count = |name: &str| ended.iter().filter(|ending| **ending == name).count();
    Column {
        label: label(day),
        description: OUTCOMES
            .map(|(_, name)| format!("{} {name}", count(name)))
            .join(", "),
        parts: OUTCOMES
            .map(|(tone, name)| (tone, count(name) as f64))
            .to_vec(),
    }
}

fn label(day: NaiveDate) -> String {
    day.format("%b %-d").to_string()
}
