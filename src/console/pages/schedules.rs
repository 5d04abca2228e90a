use std::iter::successors;

use maud::{Markup, html};
use worktrain_actors::domain::Timestamp;
use worktrain_config::{Schedule, Trigger};

use crate::console::frame::{Page, Refresh, Section};
use crate::console::parts::{empty, moment, run_link, standing};
use crate::console::scene::Scene;

const FIRINGS_SHOWN: usize = 3;

pub fn page(scene: &Scene) -> Page {
    let cards: Vec<Markup> = scene
        .triggers()
        .filter_map(|trigger| Some(card(scene, trigger, trigger.provider.schedule()?)))
        .collect();
    Page {
        section: Section::Schedules,
        refresh: Refresh::Live,
        title: "Schedules".to_owned(),
        lead: html! { p { "Times are on this machine's clock." } },
        body: html! {
            @if cards.is_empty() {
                (empty("No trigger has a cron."))
            } @else {
                ul.stack { @for card in &cards { (card) } }
            }
        },
    }
}

fn card(scene: &Scene, trigger: &Trigger, schedule: &Schedule) -> Markup {
    let next = |after: &Timestamp| schedule.next_after(*after);
    let firings = successors(next(&scene.now), next).take(FIRINGS_SHOWN);
    let last = scene.runs.iter().find(|run| run.trigger == trigger.id);
    html! {
        li.card.stack {
            div.spread {
                h3 { (trigger.id) " " span.quiet { (trigger.provider.name()) } }
                code { (schedule.to_string()) }
            }
            p {
                span.quiet { "Next" }
                @for firing in firings { " · " (moment(firing)) }
            }
            @if let Some(run) = last {
                div.line { span.quiet { "Last" } (run_link(run)) (standing(run)) }
            }
            p.quiet {
                "A firing that is missed while the daemon is down is "
                @if schedule.catches_up() { "made up." } @else { "skipped." }
            }
        }
    }
}
