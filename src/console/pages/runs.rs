use maud::html;

use crate::console::frame::{Page, Refresh, Section};
use crate::console::parts::{counted, run_list};
use crate::console::scene::Scene;

const RUNS_A_PAGE: usize = 50;

pub fn page(scene: &Scene, after: Option<&str>) -> Page {
    let previous = scene
        .runs
        .iter()
        .position(|run| Some(run.id.as_str()) == after);
    let rest = &scene.runs[previous.map_or(0, |index| index + 1)..];
    let (shown, older) = rest.split_at(rest.len().min(RUNS_A_PAGE));
    Page {
        section: Section::Runs,
        refresh: Refresh::Live,
        title: "Runs".to_owned(),
        lead: html! { p { (counted(scene.runs.len(), "run")) ", newest first." } },
        body: html! {
            (run_list(shown, "No run has begun."))
            @if let Some(last) = shown.last().filter(|_| !older.is_empty()) {
                p { a data-stop href={ "/runs/" (last.id.as_str()) "/older" } { "Older runs" } }
            }
        },
    }
}
