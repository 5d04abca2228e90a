//! Sessions that start other sessions: delegated routines, and the judges of gates.

use serde_json::{Value, json};

use crate::harness::model::{Latch, Reply, Turn};
use crate::harness::{NOTES, Phase, World, assert_mentions};

const PARENT: Phase = Phase::Single;
/// Routines borrow the workflows of two phases that hand over only notes.
const CHILD: Phase = Phase::ProductionAudit;
const SIBLING: Phase = Phase::ArchitectureAudit;

const CHILDS_NOTES: &str = "The child looked at everything it was given, and found one loose end.";
const OBJECTION: &str = "The step forgot about the newcomers altogether.";

#[test]
fn a_child_works_in_its_parents_worktree_from_its_work_package_alone() {
    let world = World::new();
    world.script_first(
        PARENT,
        [
            Reply::bash("echo on-disk > shared.txt; printf 'in-%s' memory"),
            Reply::call("spawn_agent", agent(CHILD)),
        ],
    );
    world.script_first(CHILD, [Reply::bash("cat shared.txt"), childs_report()]);
    let run = run_to_the_end(&world);

    assert_mentions(&world.openings(CHILD)[0], &["Look for loose ends"]);
    let child = last_turn(&world, CHILD).text();
    assert_mentions(&child, &["on-disk"]);
    assert!(!child.contains("in-memory"));
    let result = last_turn(&world, PARENT).last_result().unwrap();
    assert_mentions(&result, &["success", CHILDS_NOTES]);
    assert_eq!(run["tokens"], world.model.billed_tokens());
}

#[test]
fn children_run_side_by_side_and_ones_failure_is_only_a_result() {
    let world = World::new();
    let agents = json!({ "agents": [agent(CHILD), agent(SIBLING)] });
    world.script_first(PARENT, [Reply::call("spawn_agent", agents)]);
    let sibling_began = Latch::closed();
    world.script_first(CHILD, [childs_report().held_by(&sibling_began)]);
    world.script(SIBLING, move |_| {
        sibling_began.open();
        Reply::fail(400)
    });
    run_to_the_end(&world);

    let result = last_turn(&world, PARENT).last_result().unwrap();
    let results = serde_json::from_str::<Value>(&result).unwrap()["results"].take();
    assert_eq!(results[0]["outcome"], "success", "{result}");
    assert_eq!(results[1]["outcome"], "error", "{result}");
}

#[test]
fn the_engine_starts_a_parallel_steps_children_with_only_their_allowed_tools() {
    let world = World::new();
    let mut workflow = PARENT.workflow();
    workflow["steps"] = json!([{
        "id": "audits", "title": PARENT.marker(), "type": "parallel",
        "parallelDelegations": [
            { "workflowId": CHILD.workflow_id(), "goal": "Only read", "allowedTools": ["Read"] },
            { "workflowId": SIBLING.workflow_id(), "goal": "Do as you like" },
        ],
        "synthesis": { "prompt": format!("Weigh the reports. {}", PARENT.marker()) },
    }]);
    world.add_workflow(&workflow);
    let command = || Reply::bash("printf 'it-%s' ran");
    world.script_first(CHILD, [command(), childs_report()]);
    world.script_first(SIBLING, [command()]);
    run_to_the_end(&world);

    let child = last_turn(&world, CHILD);
    let tools = child.body["tools"].as_array().unwrap();
    assert!(tools.iter().all(|tool| tool["name"] != "Bash"));
    assert!(!child.text().contains("it-ran"));
    assert_mentions(&last_turn(&world, SIBLING).text(), &["it-ran"]);
    assert_mentions(&world.until_begun(PARENT).text(), &[CHILDS_NOTES]);
}

#[test]
fn after_a_kill_a_child_goes_on_and_a_finished_one_is_not_run_again() {
    let mut world = World::new();
    let agents = json!({ "agents": [agent(CHILD), agent(SIBLING)] });
    world.script_first(PARENT, [Reply::call("spawn_agent", agents)]);
    let replies = [Reply::bash("echo begun"), Reply::hang(), childs_report()];
    world.script_first(CHILD, replies);
    begin(&mut world);
    world.until("only the parent and one child to be at work", || {
        world.turns(CHILD).len() == 2
            && world.sessions(SIBLING) == 1
            && world.actors("SessionRunner").len() == 2
    });
    let sessions = world.actors("SessionRunner");
    let is_parent = |id: &Value| sessions.iter().any(|session| session["parent"] == *id);
    assert!(sessions.iter().any(|session| is_parent(&session["id"])));

    world.restart();
    assert_completes(&world);
    let sessions = [PARENT, CHILD, SIBLING].map(|phase| world.sessions(phase));
    assert_eq!(sessions, [1, 1, 1]);
    assert_mentions(&last_turn(&world, PARENT).text(), &[CHILDS_NOTES]);
}

#[test]
fn delegation_stops_three_levels_down() {
    let world = World::new();
    world.script(PARENT, |turn| {
        if turn.is_first() {
            return Reply::call("spawn_agent", agent(PARENT));
        }
        PARENT.finish()
    });
    run_to_the_end(&world);
    assert_eq!(world.sessions(PARENT), 4);
}

#[test]
fn a_judges_rejection_returns_to_the_step_and_an_approval_goes_on() {
    let world = gated_world("evaluate");
    world.script_first(Phase::Gate, [verdict("rejected")]);
    let run = run_to_the_end(&world);

    let judged = world.openings(Phase::Gate);
    assert_eq!(judged.len(), 2);
    assert_mentions(&judged[0], &["Attempt 0"]);
    assert_mentions(&world.turns(PARENT)[1].text(), &[OBJECTION]);
    assert_mentions(&run["outcome"].to_string(), &["Attempt 1"]);
}

#[test]
fn a_judge_who_always_rejects_is_not_asked_for_ever() {
    let mut world = gated_world("evaluate");
    world.script(Phase::Gate, |_| verdict("rejected"));
    begin(&mut world);
    assert_eq!(world.until_ended(1)[0]["outcome"]["kind"], "escalated");
    assert!((2..=5).contains(&world.sessions(Phase::Gate)));
}

#[test]
fn an_uncertain_judge_asks_a_person_even_after_a_blocked_attempt() {
    let mut world = gated_world("evaluate");
    world.script_first(PARENT, [PARENT.finish_with_notes("")]);
    world.script(Phase::Gate, |_| verdict("uncertain"));
    begin(&mut world);
    world.until_waiting_for("person");
    assert_eq!(world.turns(PARENT).len(), 2);

    world.on_the_run("approve", &[]).success();
    assert_completes(&world);
    assert_eq!(world.phases(), [PARENT, Phase::Gate]);
}

#[test]
fn a_person_decides_a_gate_that_asks_also_after_a_restart() {
    let mut world = gated_world("ask");
    begin(&mut world);
    world.until_waiting_for("person");
    world.on_the_run("reject", &[OBJECTION]).success();
    assert_mentions(&world.until_turn(PARENT, 1).text(), &[OBJECTION]);
    world.until_waiting_for("person");

    world.restart();
    world.on_the_run("approve", &[]).success();
    assert_completes(&world);
    assert_eq!(world.model.turns().len(), 2);
}

#[test]
fn gates_that_approve_ask_nobody() {
    let world = gated_world("approve");
    run_to_the_end(&world);
    assert_eq!(world.phases(), [PARENT]);
}

/// The arguments of `spawn_agent` for one child.
fn agent(routine: Phase) -> Value {
    json!({
        "workflowId": routine.workflow_id(), "goal": "Look for loose ends", "workspacePath": ".",
    })
}

fn childs_report() -> Reply {
    CHILD.finish_with_notes(CHILDS_NOTES)
}

fn verdict(verdict: &str) -> Reply {
    Phase::Gate.finish_with(json!({ "verdict": verdict, "rationale": OBJECTION }))
}

/// The parent's one step is a gate, and its attempts are numbered from 0.
fn gated_world(gates: &str) -> World {
    let mut world = World::new();
    world.trigger["gates"] = json!(gates);
    let mut workflow = PARENT.workflow();
    workflow["steps"][0]["requireConfirmation"] = json!(true);
    world.add_workflow(&workflow);
    world.script(PARENT, |turn| {
        PARENT.finish_with_notes(&format!("Attempt {}. {NOTES}", turn.calls().len()))
    });
    world
}

/// Starts a daemon, and the parent's workflow in it.
#[track_caller]
fn begin(world: &mut World) {
    world.start();
    world.dispatch(&["An errand", "--workflow", &PARENT.workflow_id()]);
}

/// Runs the parent's workflow with no daemon, and requires that it completes.
#[track_caller]
fn run_to_the_end(world: &World) -> Value {
    let workflow = PARENT.workflow_id();
    let run = world.dispatch(&["An errand", "--workflow", &workflow, "--wait"]);
    assert_completes(world);
    run
}

#[track_caller]
fn assert_completes(world: &World) {
    let run = &world.until_ended(1)[0];
    assert_eq!(run["outcome"]["kind"], "completed", "{run:#}");
    assert_eq!(world.model.refusals(), [""; 0]);
}

#[track_caller]
fn last_turn(world: &World, phase: Phase) -> Turn {
    world.turns(phase).pop().unwrap()
}
