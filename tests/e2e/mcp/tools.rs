//! The tools on offer, what they refuse, and the sources of their workflows.

use std::fs;

use serde_json::json;

use super::CONTINUE;
use super::client::{Client, start_arguments};
use super::scene::{Scene, write_workflow};

#[test]
fn bad_input_is_refused_by_name_and_the_server_goes_on() {
    let (scene, other) = (Scene::new(), Scene::new());
    let mut client = scene.connect();
    let first = client.begin();
    let foreign = other.connect().begin();
    for (token, code) in [
        (json!("ct_nonsense"), "TOKEN_INVALID_FORMAT"),
        (foreign["continueToken"].clone(), "TOKEN_BAD_SIGNATURE"),
        (first["checkpointToken"].clone(), "TOKEN_SCOPE_MISMATCH"),
    ] {
        assert_eq!(
            client.fail(CONTINUE, json!({"continueToken": token}))["code"],
            code
        );
    }
    let relative = client.fail("list_workflows", json!({"workspacePath": "project"}));
    assert!(relative["message"].as_str().unwrap().contains("absolute"));
    let unknown = json!({"workflowId": "team.sampel", "workspacePath": scene.workspace()});
    assert_eq!(
        client.fail("inspect_workflow", unknown)["code"],
        "NOT_FOUND"
    );

    let arguments =
        json!({"continueToken": first["continueToken"], "notes": "x".repeat(5_000_000)});
    let oversized = client.request(
        "tools/call",
        json!({"name": CONTINUE, "arguments": arguments}),
    );
    assert_eq!(oversized["error"]["code"], -32600);
    assert_eq!(client.advance(&first, "red")["kind"], "ok");
}

#[test]
fn a_source_is_attached_for_every_server_and_detached_even_when_gone() {
    let scene = Scene::new();
    let folder = scene.workspace().join("extra");
    write_workflow(&folder, "team.extra");
    let (mut manager, mut reader) = (scene.connect(), scene.connect());
    let mut manage = |action: &str| {
        manager.call(
            "manage_workflow_source",
            json!({"action": action, "path": folder}),
        )["changed"]
            .clone()
    };
    let mut list = || {
        reader.call(
            "list_workflows",
            json!({"workspacePath": scene.workspace(), "tags": ["other"]}),
        )
    };
    assert!(!list().to_string().contains("team.extra"));
    assert_eq!([manage("attach"), manage("attach")], [true, false]);
    assert!(list().to_string().contains("team.extra"));

    fs::remove_dir_all(&folder).unwrap();
    assert_eq!(list()["staleRoots"], json!([folder]));
    assert_eq!([manage("detach"), manage("detach")], [true, false]);
}

#[test]
fn there_are_seven_tools_and_steps_are_text_by_default() {
    let scene = Scene::new();
    let mut client = Client::open(scene.command(), scene.workspace());
    let listed = client.request("tools/list", json!({}));
    assert_eq!(listed["result"]["tools"].as_array().unwrap().len(), 7);
    let (is_error, text) = client.text("start_workflow", start_arguments(&scene.workspace()));
    assert!(
        !is_error && text.starts_with("# Before you begin"),
        "{text}"
    );
    assert!(text.contains(r#""continueToken":"ct_"#), "{text}");
}
