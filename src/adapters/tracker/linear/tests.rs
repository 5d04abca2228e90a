//! The mappings from Linear's JSON, and the writes that meet a taken id.

use std::time::Duration;

use worktrain_actors::Marker;
use worktrain_actors::domain::{Change, Timestamp, User};
use worktrain_config::{Statuses, TrackerService};

use super::*;
use crate::adapters::net::testing::{Server, respond};

fn time(minute: u32) -> String {
    format!("2026-01-01T10:{minute:02}:00.000Z")
}

fn at(minute: u32) -> Timestamp {
    time(minute).parse().unwrap()
}

fn account(id: &str) -> Value {
    json!({"id": id, "app": false})
}

fn person(login: &str) -> Option<User> {
    Some(User {
        login: login.to_owned(),
        is_bot: false,
    })
}

fn page(nodes: Value, next: Option<&str>) -> Value {
    json!({"nodes": nodes, "pageInfo": {"hasNextPage": next.is_some(), "endCursor": next}})
}

fn parse<T: DeserializeOwned>(mut base: Value, changes: Value) -> T {
    for (name, value) in changes.as_object().unwrap() {
        base[name] = value.clone();
    }
    read(&base, "").unwrap()
}

fn issue_json() -> Value {
    json!({
        "id": "i", "identifier": "ENG-12", "number": 12, "url": "u", "title": "Title",
        "description": null, "priority": 0, "createdAt": time(0), "updatedAt": time(0),
        "archivedAt": null, "trashed": null, "state": {"type": "unstarted"},
        "creator": account("author"), "botActor": null, "integrationSourceType": null,
        "labels": page(json!([{"name": "worktrain"}, {"name": "worktrain:ready"}]), None),
        "firstComment": {"nodes": []}, "lastComment": {"nodes": []},
    })
}

fn issue(changes: Value) -> Issue {
    parse::<wire::Issue>(issue_json(), changes).into()
}

fn comment_json(id: &str, minute: u32) -> Value {
    json!({"id": id, "body": "Stored", "createdAt": time(minute), "user": account("bot")})
}

/// Each entry starts at minute 5 and takes in changes until minute 7.
fn history_of(entries: &[Value]) -> History {
    let base =
        json!({"id": "e", "createdAt": time(5), "updatedAt": time(7), "actor": account("actor")});
    History {
        issue: read(&issue_json(), "").unwrap(),
        entries: entries
            .iter()
            .map(|it| parse(base.clone(), it.clone()))
            .collect(),
    }
}

#[test]
fn priority_zero_is_none_and_urgent_comes_first() {
    let priorities = [0, 1, 4].map(|it| issue(json!({"priority": it})).priority);
    assert_eq!(priorities, [None, Some(0), Some(3)]);
}

#[test]
fn an_issue_is_closed_by_its_state_the_archive_or_the_trash() {
    assert!(issue(json!({})).is_open);
    for change in [
        json!({"state": {"type": "canceled"}}),
        json!({"state": {"type": "duplicate"}}),
        json!({"archivedAt": time(1)}),
        json!({"trashed": true}),
    ] {
        assert!(!issue(change).is_open);
    }
}

#[test]
fn an_issue_that_was_moved_or_trashed_is_gone() {
    let is_at = |key: &str, changes: Value| {
        parse::<wire::Location>(issue_json(), changes).is_at("ENG", &IssueKey::new(key))
    };
    assert!(is_at("ENG-12", json!({"archivedAt": time(1)})));
    assert!(!is_at("ENG-12", json!({"trashed": true})));
    assert!(!is_at("ENG-12", json!({"identifier": "ENG-40"})));
    assert!(!is_at("OPS-3", json!({"identifier": "OPS-3"})));
}

#[test]
fn a_new_comment_changes_the_issue_in_either_order() {
    for end in ["firstComment", "lastComment"] {
        let commented = issue(json!({end: {"nodes": [{"createdAt": time(1)}]}}));
        assert_ne!(commented, issue(json!({})));
    }
}

#[test]
fn what_an_integration_writes_is_never_a_persons() {
    let author = |changes: Value| {
        Comment::from(parse::<wire::Comment>(comment_json("c", 1), changes)).author
    };
    assert_eq!(author(json!({"syncedWith": []})), person("bot"));
    for change in [
        json!({"botActor": {"type": "slack"}}),
        json!({"externalUser": {"id": "x"}}),
        json!({"externalThread": {"type": "email"}}),
        json!({"syncedWith": [{"service": "github"}]}),
        json!({"user": {"id": "a", "app": true}}),
    ] {
        assert!(author(change).unwrap().is_bot);
    }
    assert_eq!(issue(json!({})).author, person("author"));
    let by_email = issue(json!({"integrationSourceType": "email"}));
    assert!(by_email.author.unwrap().is_bot);
}

#[test]
fn a_writer_is_an_active_full_member_of_a_named_team() {
    let member = json!({"active": true, "guest": false, "app": false, "teams": {"nodes": [{}]}});
    let is_writer = |changes: Value| parse::<wire::Member>(member.clone(), changes).is_writer();
    assert!(is_writer(json!({})));
    for change in [
        json!({"active": false}),
        json!({"guest": true}),
        json!({"app": true}),
        json!({"teams": {"nodes": []}}),
    ] {
        assert!(!is_writer(change));
    }
}

#[test]
fn only_an_open_issue_that_blocks_is_a_blocker() {
    let relation = json!({"type": "blocks", "issue": issue_json()});
    let blocker =
        |changes: Value| parse::<wire::Relation>(relation.clone(), changes).open_blocker();
    assert_eq!(blocker(json!({})), Some(IssueKey::new("ENG-12")));
    assert_eq!(blocker(json!({"type": "related"})), None);
    let done = json!({"identifier": "ENG-1", "state": {"type": "completed"}});
    assert_eq!(blocker(json!({"issue": done})), None);
}

#[test]
fn a_label_without_an_entry_is_the_authors_unless_the_daemon_could_have_set_it() {
    let seen = |entries: &[Value]| -> Vec<_> {
        let events = history_of(entries)
            .events(person("author").as_ref())
            .into_iter();
        events.map(|it| (it.change, it.actor, it.at)).collect()
    };
    let labelled = Change::Labelled("worktrain".to_owned());
    assert_eq!(seen(&[]), [(labelled.clone(), person("author"), at(0))]);
    let merged = json!({"addedLabels": [{"name": "worktrain"}], "toTitle": "New"});
    assert_eq!(
        seen(&[merged]),
        [
            (labelled, person("actor"), at(5)),
            (Change::Renamed, person("actor"), at(7))
        ]
    );
}

#[test]
fn an_unlogged_label_or_title_is_in_doubt_once_the_issue_has_changed() {
    let is_in_doubt = |minute: u32, entries: &[Value]| {
        let mut history = history_of(entries);
        history.issue = parse(issue_json(), json!({"updatedAt": time(minute)}));
        history.may_hide_a_change()
    };
    assert!(!is_in_doubt(0, &[]) && is_in_doubt(1, &[]));
    let labelled = json!({"addedLabels": [{"name": "worktrain"}]});
    let renamed = json!({"toTitle": "New"});
    let entries = [labelled, renamed];
    assert!(is_in_doubt(7, &entries[..1]) && is_in_doubt(7, &entries[1..]));
    assert!(!is_in_doubt(7, &entries));
}

#[test]
fn a_title_in_doubt_is_nobodys_until_an_entry_sets_it() {
    let renames = |entries: &[Value]| -> Vec<_> {
        let events = history_of(entries).doubtful_events().into_iter();
        let renames = events.filter(|it| it.change == Change::Renamed);
        renames.map(|it| (it.actor, it.at)).collect()
    };
    assert_eq!(renames(&[]), [(None, at(0))]);
    assert_eq!(
        renames(&[json!({"toTitle": "New"})]),
        [(person("actor"), at(7))]
    );
}

#[test]
fn a_snapshot_shows_the_authors_later_edit_before_the_log_does() {
    let edited_at = |minute: u32| {
        let snapshot = json!({"contentDataSnapshotAt": time(minute), "actorIds": ["author"]});
        let history = history_of(&[json!({"updatedDescription": true})]);
        let edit = history.unlogged_edit(&[read(&snapshot, "").unwrap()]);
        edit.map(|edit| edit.at)
    };
    assert_eq!([edited_at(6), edited_at(9)], [None, Some(at(9))]);
}

#[test]
fn an_edit_by_several_people_is_nobodys() {
    let edit = |editors: Value| {
        history_of(&[json!({"updatedDescription": true, "descriptionUpdatedBy": editors})])
            .logged_edit()
    };
    let by = |editor| Some(Edit { editor, at: at(7) });
    assert_eq!(edit(json!(null)), by(person("actor")));
    assert_eq!(edit(json!([account("a")])), by(person("a")));
    assert_eq!(edit(json!([account("a"), account("b")])), by(None));
    assert_eq!(history_of(&[json!({})]).logged_edit(), None);
}

#[test]
fn a_snapshot_shows_an_edit_that_the_log_omits() {
    let edit = |actors: Value| {
        let snapshot = json!({"contentDataSnapshotAt": time(1), "actorIds": actors});
        history_of(&[]).unlogged_edit(&[read(&snapshot, "").unwrap()])
    };
    let by = |editor| Some(Edit { editor, at: at(1) });
    assert_eq!(edit(json!(["author"])), None);
    assert_eq!(edit(json!(["author", "a"])), by(person("a")));
    assert_eq!(edit(json!(["a", "b"])), by(None));
}

/// A Linear in which the id `taken` is in use, and whose issue has `comment` on its second page.
async fn linear_with(taken: String, comment: Value) -> (Linear, Server) {
    let server = Server::start(move |request| {
        let body: Value = serde_json::from_str(&request.body).unwrap();
        let (query, variables) = (&body["query"], &body["variables"]);
        let answer = if *query == operations::IDENTITY {
            json!({"data": {"viewer": {"id": "bot"}, "teams": {"nodes": [{"id": "team"}]}}})
        } else if *query == operations::COMMENTS {
            let comments = match variables["after"].as_str() {
                None => page(json!([comment_json("other", 9)]), Some("next")),
                Some(_) => page(json!([comment]), None),
            };
            json!({"data": {"issue": {"identifier": "ENG-1", "comments": comments}}})
        } else if variables["input"]["id"] == taken {
            let extensions = json!({"type": "invalid input"});
            json!({"errors": [{"message": "conflict on insert of Comment", "extensions": extensions}]})
        } else {
            let id = variables["input"]["id"].as_str().or(variables["id"].as_str());
            json!({"data": {"written": {"success": true, "comment": comment_json(id.unwrap(), 20)}}})
        };
        respond(200, &[], answer)
    })
    .await;
    let source = TrackerSource {
        service: TrackerService::Linear {
            team: "ENG".to_owned(),
        },
        base_url: server.url.clone(),
        token: "lin_api_key".into(),
        writers: Vec::new(),
        statuses: Statuses::default(),
        write_interval: Duration::ZERO,
        selector: None,
        other_selectors: Vec::new(),
    };
    (Linear::new(&source, "ENG").unwrap(), server)
}

#[tokio::test]
async fn a_repeated_comment_is_found_and_an_edited_one_reads_as_sent() {
    let (marker, key) = (Marker::new("run:progress"), IssueKey::new("ENG-1"));
    let (id, body) = (marker::id(&marker, "team ENG-1"), marker.body("Sent", ""));
    let (linear, _server) = linear_with(id.clone(), comment_json(&id, 1)).await;

    let posted = linear.add_comment(&key, &body).await.unwrap();
    let oldest = linear.comments(&key).await.unwrap().remove(0);
    assert_eq!(posted, oldest.clone().into());
    assert!(marker.is_on(&oldest.body) && oldest.body.ends_with("Stored"));

    linear.edit_comment(&key, &oldest.id, &body).await.unwrap();
    assert_eq!(linear.comments(&key).await.unwrap()[0].body, body);
}

#[tokio::test]
async fn a_comment_whose_id_someone_else_has_gets_another_with_the_same_marker() {
    let (marker, key) = (Marker::new("run:progress"), IssueKey::new("ENG-1"));
    let id = marker::id(&marker, "team ENG-1");
    let foreign: Value = parse(comment_json(&id, 1), json!({"user": account("other")}));
    let (linear, server) = linear_with(id.clone(), foreign).await;

    linear
        .add_comment(&key, &marker.body("Sent", ""))
        .await
        .unwrap();
    let last: Value = serde_json::from_str(&server.requests().pop().unwrap().body).unwrap();
    let input = &last["variables"]["input"];
    assert_eq!(input["body"], "Sent");
    let new_id = input["id"].as_str().unwrap();
    assert!(new_id != id && marker.is_on(&marker::restore(new_id, String::new())));
}

#[test]
fn a_list_gives_an_issues_blockers_only_if_it_has_all_its_relations() {
    let listed = |next: Option<&str>| {
        let relations = page(json!([{"type": "blocks", "issue": issue_json()}]), next);
        let changes = json!({"inverseRelations": relations});
        parse::<wire::Issue>(issue_json(), changes).take_open_blockers()
    };
    assert_eq!(listed(None), [IssueKey::new("ENG-12")]);
    assert!(listed(Some("more")).is_empty());
}
