use secrecy::ExposeSecret;

use super::{User, assert_found, queue, trigger};

#[test]
fn every_mistake_is_reported_with_its_line() {
    let keys =
        "branchPrefix: --bad\nmode: fast\nhmacSecret: $UNSET\ncron: 61 * * * *\ntimezone: Mars";
    let yaml = queue(keys) + "  - id: app\n    provder: generic\n    workspacePath: .\n";
    let expected = [
        (5, "`--bad`"),
        (6, "auto, full, implement"),
        (7, "UNSET"),
        (8, "for example"),
        (9, "America/New_York"),
        (11, "line 2 has `app`"),
        (11, "correct `provder` on line 12"),
    ];
    assert_found(&User::new().errors(&yaml), &expected);
}

#[test]
fn invalid_yaml_is_explained_at_its_line() {
    let user = User::new();
    for keys in [
        "goal: Fix: this",
        "cron: */5 * * * *",
        "goalTemplate: {{$.goal}}",
        "id: again",
    ] {
        assert_found(
            &user.errors(&trigger("generic", keys)),
            &[(5, "put quotes around")],
        );
    }
}

#[test]
fn an_impossible_number_is_an_error() {
    let user = User::new();
    for key in [
        "checkTimeoutMinutes",
        "ciGraceSeconds",
        "maxConcurrent",
        "maxFixRounds",
    ] {
        for number in [
            ".nan",
            "'NaN'",
            ".inf",
            "-1",
            "1e300",
            "99999999999999999999999",
            "x",
            "[1]",
        ] {
            assert_found(
                &user.errors(&queue(&format!("{key}: {number}"))),
                &[(5, key)],
            );
        }
    }
}

#[test]
fn files_past_a_limit_are_refused() {
    let user = User::new();
    let deep = format!("triggers: {}{}", "[".repeat(65), "]".repeat(65));
    assert!(user.errors(&deep)[0].message.contains("64 levels"));
    assert!(
        user.errors(&"#".repeat((1 << 20) + 1))[0]
            .message
            .contains("1 MB")
    );

    let level = |n: u32| format!("x-{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(10));
    let levels: String = (1..10).map(level).collect();
    assert!(user.parse(&format!("x-0: &a0 [0]\n{levels}")).is_err());
}

#[test]
fn a_key_with_no_effect_is_a_warning_with_the_nearest_real_one() {
    let keys =
        "autoMerg: true\nworkflowId: wr.fix\nphases: {coding: {maxTurn: 3}}\ndelivery: {kind: x}";
    let expected = [
        (5, "`autoMerge`"),
        (
            6,
            "`workflowId` has no effect on this github_queue_poll trigger",
        ),
        (7, "`maxTurns`"),
        (8, "`delivery` has no effect"),
    ];
    assert_found(
        &User::new().parse(&queue(keys)).unwrap().warnings,
        &expected,
    );
}

#[test]
fn a_missing_model_key_is_one_warning() {
    let config = User::new()
        .with("ANTHROPIC_API_KEY", "")
        .parse(&queue(""))
        .unwrap();
    assert_found(&config.warnings, &[(2, "ANTHROPIC_API_KEY")]);
}

#[test]
fn a_webhook_beyond_loopback_needs_a_secret() {
    let user = User::new().with("WORKRAIL_TRIGGER_HOST", "0.0.0.0");
    assert_found(
        &user.errors(&trigger("generic", "")),
        &[(2, "`hmacSecret` is missing")],
    );
    user.clean(&trigger("generic", "hmacSecret: hush"));
}

#[test]
fn an_empty_secret_does_not_turn_the_check_off() {
    assert_found(
        &User::new().errors(&trigger("generic", "hmacSecret:")),
        &[(5, "is empty")],
    );
}

#[test]
fn no_message_repeats_a_secret() {
    let user = User::new();
    for keys in [
        "hmacSecret: hush: x",
        "hmacSecret: \"hush",
        "hmacSecret: [hush]",
        "hmacSecret: $hush!",
        "source: {repo: acme/app, token:hush}",
        "source: {repo: 'https://hush@github.com/acme/app'}",
        "callbackUrl: https://user:hush@chat.example/",
    ] {
        let shown = format!("{:?}", user.parse(&trigger("generic", keys)));
        assert!(!shown.contains("hush"), "{shown}");
    }
}

#[test]
fn secrets_are_listed_for_redaction_and_shown_nowhere() {
    let user = User::new();
    user.write(
        ".workrail/.env",
        "NPM_TOKEN=hush-npm\nEDITOR=plain-editor\nTOKEN_LIMIT=10",
    );
    let keys = "hmacSecret: hush-hook\nsandbox: {env: [NPM_TOKEN]}\ncallbackUrl: https://chat.example/hush";
    let config = user.clean(&trigger("generic", keys));
    let shown = format!("{config:?} {}", config.describe());
    assert!(!shown.contains("hush"), "{shown}");

    let secrets = config.secrets();
    let secrets: Vec<&str> = secrets
        .iter()
        .map(|secret| secret.expose_secret())
        .collect();
    assert_eq!(
        secrets,
        ["hush-anthropic", "hush-github", "hush-hook", "hush-npm"]
    );
}
