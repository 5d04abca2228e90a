//! Notices, and the `delivery` block.

use secrecy::ExposeSecret;

use super::{User, assert_found, trigger};
use crate::{Config, NoticeFormat};

fn with_settings(settings: &str) -> Config {
    let user = User::new();
    user.write(".workrail/config.json", settings);
    user.clean("triggers: []")
}

#[track_caller]
fn assert_secret(config: &Config, secret: &str) {
    let shown = format!("{config:?} {}", config.describe());
    assert!(!shown.contains(secret), "{shown}");
    assert!(
        config
            .secrets()
            .iter()
            .any(|it| it.expose_secret().ends_with(secret))
    );
}

#[test]
fn only_slacks_own_host_implies_its_format_and_the_address_is_a_secret() {
    for (host, format) in [
        ("hooks.slack.com", NoticeFormat::Slack),
        ("hooks.slack.com.example", NoticeFormat::Json),
    ] {
        let config = with_settings(&format!(
            r#"{{"WORKTRAIN_NOTIFY_WEBHOOK": "https://{host}/hush-path"}}"#
        ));
        assert_secret(&config, "hush-path");
        assert_eq!(config.notices.webhook.unwrap().format, format);
    }
}

#[test]
fn the_desktop_switch_wins_over_its_older_name() {
    assert!(
        with_settings(r#"{"WORKTRAIN_NOTIFY_MACOS": "true"}"#)
            .notices
            .desktop
    );
    let both = r#"{"WORKTRAIN_NOTIFY_MACOS": "true", "WORKTRAIN_NOTIFY_DESKTOP": false}"#;
    assert!(!with_settings(both).notices.desktop);
}

#[test]
fn a_draft_review_needs_a_login_and_its_token_is_a_secret() {
    let user = User::new().with("REVIEWER", "hush-reviewer");
    let file = |more: &str| {
        let block = format!("delivery: {{kind: github_draft_review, token: $REVIEWER{more}}}");
        trigger("generic", &format!("{block}\nworkflowId: wr.mr-review"))
    };
    assert_found(&user.errors(&file("")), &[(5, "`login` is missing")]);
    assert_secret(&user.clean(&file(", login: reviewer")), "hush-reviewer");
}

#[test]
fn another_kind_of_delivery_is_a_warning() {
    let file = trigger("generic", "delivery: {kind: slack_webhook}");
    let config = User::new().parse(&file).unwrap();
    assert_found(
        &config.warnings,
        &[(5, "`slack_webhook`, which has no effect")],
    );
}
