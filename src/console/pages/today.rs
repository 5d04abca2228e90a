//! The one look in the morning.

use chrono::{Local, TimeDelta};
use maud::{Markup, html};
use worktrain_actors::domain::RunSummary;

use super::{inbox, tree};
use crate::console::frame::{Page, Refresh, Section};
use crate::console::parts::{amount, empty, figure, run_list, section};
use crate::console::scene::Scene;

const LATELY: TimeDelta = TimeDelta::hours(24);
const NEEDS_SHOWN: usize = 3;
const STOPPED: &str = "The daemon is stopped. Start it with `worktrain daemon start`.";

pub fn page(scene: &Scene) -> Page {
    let date = scene.now.with_timezone(&Local).format("%A, %B %-d");
    let is_recent = |run: &&RunSummary| run.ended_at.is_some_and(|end| scene.now - end <= LATELY);
    let ended = run_list(scene.runs.iter().filter(is_recent), "No run has ended.");
    let actors = match &scene.status {
        Some(status) => tree::actors(scene, &status.actors),
        None => empty(STOPPED),
    };
    Page {
        section: Section::Today,
        refresh: Refresh::Live,
        title: match scene.inbox.len() {
            0 if !scene.holdups().is_empty() => "Work is held up".to_owned(),
            0 => "Nothing needs you".to_owned(),
            1 => "One thing needs you".to_owned(),
            count => format!("{count} things need you"),
        },
        lead: html! { p { (date.to_string()) } },
        body: html! {
            (figures(scene))
            @if !scene.inbox.is_empty() { (section("Needs you", needs(scene))) }
            (section("Right now", actors))
            (section("Ended in the last 24 hours", ended))
        },
    }
}

fn figures(scene: &Scene) -> Markup {
    let tally = scene.tally_of_last(LATELY);
    html! {
        dl.figures {
            (figure("Merged", tally.merged, "in 24 hours"))
            (figure("Escalated", tally.escalated, "in 24 hours"))
            (figure("Open", tally.open, "queued or under way"))
            (figure("Cost", amount(tally.cost_usd), "of all these runs"))
        }
    }
}

fn needs(scene: &Scene) -> Markup {
    html! {
        div.stack {
            @for need in scene.inbox.iter().take(NEEDS_SHOWN) { (inbox::card(scene, need)) }
            @if scene.inbox.len() > NEEDS_SHOWN {
                p { a href="/inbox" { "See all " (scene.inbox.len()) " in the inbox" } }
            }
        }
    }
}
