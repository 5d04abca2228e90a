//! `worktrain mcp`, as an editor uses it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::{env, fs, thread};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::Git;

const WORKFLOW: &str = "team.sample";
const CONTINUE: &str = "continue_workflow";

#[test]
fn a_workflow_runs_to_its_end_which_lists_the_commits_since_its_start() {
    let scene = Scene::new();
    let git = Git::init(scene.workspace(), &[]);
    git.run(&["commit", "--allow-empty", "-m", "Before"]);
    let mut client = scene.connect();
    let first = client.begin();
    assert!(prompt(&first).contains("Plan the login fix"));

    let second = client.advance(&first, "red");
    assert!(prompt(&second).contains("Paint it red"));
    assert_eq!(second["nextIntent"], "await_user_confirmation");

    git.run(&["commit", "--allow-empty", "-m", "During"]);
    let end = client.advance(&second, "red");
    assert_eq!(end["isComplete"], true);
    assert_eq!(end["commits"], json!([git.run(&["rev-parse", "HEAD"])]));

    git.run(&["commit", "--allow-empty", "-m", "After"]);
    assert_eq!(scene.connect().advance(&second, "blue"), end);
}

#[test]
fn a_used_token_replays_its_reply_and_a_fresh_one_forks() {
    let scene = Scene::new();
    let mut client = scene.connect();
    let first = client.begin();
    let red = client.advance(&first, "red");
    assert_eq!(client.advance(&first, "blue"), red);

    let again = client.rehydrate(&first["continueToken"]);
    assert_eq!(again["pending"], first["pending"]);
    assert!(prompt(&client.advance(&again, "blue")).contains("Paint it blue"));
    assert_eq!(
        client.rehydrate(&red["continueToken"])["pending"],
        red["pending"]
    );
}

#[test]
fn a_blocked_step_is_retried_with_a_new_token() {
    let scene = Scene::new();
    let mut client = scene.connect();
    let first = client.begin();
    let blocked = client.call(
        CONTINUE,
        json!({"continueToken": first["continueToken"], "output": {}}),
    );
    assert_eq!(
        blocked["blockers"]["blockers"][0]["code"],
        "MISSING_REQUIRED_NOTES"
    );
    assert_eq!(client.advance(&first, "red"), blocked);
    assert_eq!(
        client.advance(&blocked, "red")["pending"]["stepId"],
        "paint"
    );
}

#[test]
fn a_session_outlives_its_server_and_its_workflow_file() {
    let scene = Scene::new();
    let mut client = scene.connect();
    let first = client.begin();
    client.advance(&first, "red");
    drop(client);
    fs::remove_dir_all(scene.home().join("workflows")).unwrap();

    let mut client = scene.connect();
    let candidate = client.resume();
    assert_eq!(candidate["confidence"], "strong");
    let shown = client.call(CONTINUE, candidate["nextCall"]["params"].clone());
    assert!(prompt(&shown).contains("Paint it red"));
    assert_eq!(shown["recap"]["notes"], json!(["Chose red."]));
    assert_eq!(client.advance(&shown, "red")["isComplete"], true);
}

#[test]
fn servers_that_race_for_one_token_give_one_reply() {
    let scene = Scene::new();
    let (mut left, mut right) = (scene.connect(), scene.connect());
    let first = left.begin();
    thread::scope(|scope| {
        let red = scope.spawn(|| left.advance(&first, "red"));
        let blue = right.advance(&first, "blue");
        assert_eq!(red.join().unwrap(), blue);
    });
}

#[test]
fn a_checkpoint_counts_once_and_its_token_only_shows_the_step() {
    let scene = Scene::new();
    let mut client = scene.connect();
    let first = client.begin();
    let arguments = json!({"checkpointToken": first["checkpointToken"]});
    client.advance(&first, "red");
    let checkpoint = client.call("checkpoint_workflow", arguments.clone());
    assert_eq!(client.resume()["pendingStepId"], "plan");

    let token = &checkpoint["resumeToken"];
    let refused = client.fail(CONTINUE, json!({"continueToken": token, "notes": "Done."}));
    assert_eq!(refused["code"], "TOKEN_SCOPE_MISMATCH");

    let shown = client.rehydrate(token);
    client.advance(&shown, "blue");
    assert_eq!(client.call("checkpoint_workflow", arguments), checkpoint);
    assert_eq!(client.resume()["pendingStepId"], "paint");
}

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

#[test]
fn http_serves_only_local_names_and_pages() {
    let scene = Scene::new();
    let mut command = scene.command();
    command
        .env("WORKRAIL_TRANSPORT", "http")
        .env("WORKRAIL_HTTP_PORT", "0")
        .stderr(Stdio::piped());
    let mut server = Running(command.spawn().unwrap());
    let mut log = BufReader::new(server.0.stderr.take().unwrap()).lines();
    let address = log
        .find_map(|line| {
            Some(
                line.unwrap()
                    .strip_prefix("Serving MCP at http://")?
                    .replace("/mcp", ""),
            )
        })
        .unwrap();
    let status = |headers: &str| {
        let body = message("initialize", greeting()).to_string();
        let request = format!(
            "POST /mcp HTTP/1.1\r\n{headers}\r\nContent-Type: application/json\r\n\
             Accept: application/json, text/event-stream\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        );
        let mut stream = TcpStream::connect(address.as_str()).unwrap();
        stream.write_all(request.as_bytes()).unwrap();
        let mut start = [0; 12];
        stream.read_exact(&mut start).unwrap();
        String::from_utf8_lossy(&start[9..]).into_owned()
    };
    assert_eq!(status("Host: localhost"), "200");
    assert_eq!(
        status("Host: localhost\r\nOrigin: http://localhost:5173"),
        "200"
    );
    assert_eq!(status("Host: site.example"), "403");
    assert_eq!(
        status("Host: localhost\r\nOrigin: https://site.example"),
        "403"
    );
}

/// A home with one workflow and a broken `triggers.yml`, beside an empty workspace.
struct Scene(TempDir);

impl Scene {
    fn new() -> Self {
        let scene = Self(tempfile::tempdir().unwrap());
        write_workflow(&scene.home().join("workflows"), WORKFLOW);
        fs::write(scene.home().join("triggers.yml"), "triggers: [").unwrap();
        fs::create_dir(scene.workspace()).unwrap();
        scene
    }

    fn home(&self) -> PathBuf {
        self.0.path().join("home")
    }

    fn workspace(&self) -> PathBuf {
        self.0.path().canonicalize().unwrap().join("workspace")
    }

    fn command(&self) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_worktrain"));
        command
            .arg("mcp")
            .current_dir(self.0.path())
            .env_clear()
            .env("PATH", env::var_os("PATH").unwrap())
            .env("HOME", self.0.path())
            .env("WORKRAIL_HOME", self.home())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        command
    }

    fn connect(&self) -> Client {
        let mut command = self.command();
        command.env("WORKRAIL_JSON_RESPONSES", "true");
        Client::open(command, self.workspace())
    }
}

/// Killed when it is dropped.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

/// Speaks JSON-RPC, one request at a time. Anything else on stdout fails the test.
struct Client {
    server: Running,
    replies: BufReader<ChildStdout>,
    workspace: PathBuf,
    last_id: u64,
}

impl Client {
    fn open(mut command: Command, workspace: PathBuf) -> Self {
        let mut server = Running(command.spawn().unwrap());
        let replies = BufReader::new(server.0.stdout.take().unwrap());
        let mut client = Self {
            server,
            replies,
            workspace,
            last_id: 0,
        };
        client.request("initialize", greeting());
        client.send(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        client
    }

    /// Starts the sample workflow, and passes onboarding.
    fn begin(&mut self) -> Value {
        let arguments = start_arguments(&self.workspace);
        let onboarding = self.call("start_workflow", arguments);
        assert_eq!(onboarding["pending"]["stepId"], "wr-system-onboarding");
        self.call(
            CONTINUE,
            json!({"continueToken": onboarding["continueToken"], "output": {}}),
        )
    }

    fn advance(&mut self, reply: &Value, colour: &str) -> Value {
        let arguments = json!({
            "continueToken": reply["nextCall"]["params"]["continueToken"],
            "output": {"notesMarkdown": format!("Chose {colour}.")},
            "context": {"colour": colour},
        });
        self.call(CONTINUE, arguments)
    }

    fn rehydrate(&mut self, token: &Value) -> Value {
        self.call(CONTINUE, json!({"continueToken": token}))
    }

    /// The best candidate.
    fn resume(&mut self) -> Value {
        let arguments = json!({"workspacePath": self.workspace, "query": "login"});
        self.call("resume_session", arguments)["candidates"][0].clone()
    }

    fn call(&mut self, tool: &str, arguments: Value) -> Value {
        let (is_error, text) = self.text(tool, arguments);
        assert!(!is_error, "{text}");
        serde_json::from_str(&text).unwrap()
    }

    fn fail(&mut self, tool: &str, arguments: Value) -> Value {
        let (is_error, text) = self.text(tool, arguments);
        assert!(is_error, "{text}");
        serde_json::from_str(&text).unwrap()
    }

    fn text(&mut self, tool: &str, arguments: Value) -> (bool, String) {
        let reply = self.request("tools/call", json!({"name": tool, "arguments": arguments}));
        let Some(text) = reply["result"]["content"][0]["text"].as_str() else {
            panic!("no text in {reply}");
        };
        (reply["result"]["isError"] == true, text.to_owned())
    }

    fn request(&mut self, method: &str, params: Value) -> Value {
        self.last_id += 1;
        let mut request = message(method, params);
        request["id"] = json!(self.last_id);
        self.send(&request);
        let mut line = String::new();
        self.replies.read_line(&mut line).unwrap();
        let reply: Value = serde_json::from_str(&line).unwrap();
        assert_eq!(reply["id"], self.last_id, "{reply}");
        reply
    }

    fn send(&mut self, message: &Value) {
        let input = self.server.0.stdin.as_mut().unwrap();
        input.write_all(format!("{message}\n").as_bytes()).unwrap();
    }
}

fn message(method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": 0, "method": method, "params": params})
}

fn greeting() -> Value {
    json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}})
}

fn start_arguments(workspace: &Path) -> Value {
    json!({"workflowId": WORKFLOW, "workspacePath": workspace, "goal": "the login fix"})
}

fn prompt(reply: &Value) -> &str {
    reply["pending"]["prompt"].as_str().unwrap()
}

fn write_workflow(folder: &Path, id: &str) {
    let workflow = json!({
        "id": id,
        "name": "Sample",
        "description": "Plans, then paints.",
        "version": "1.0.0",
        "steps": [
            {"id": "plan", "title": "Plan", "prompt": "Plan {{goal}}, and set `colour`."},
            {"id": "paint", "title": "Paint", "prompt": "Paint it {{colour}}.", "requireConfirmation": true},
        ],
    });
    fs::create_dir_all(folder).unwrap();
    fs::write(folder.join("sample.json"), workflow.to_string()).unwrap();
}
