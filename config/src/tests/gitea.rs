use super::{User, assert_found, trigger};
use crate::ForgeKind::{self, GitHub, Gitea};

fn source(keys: &str) -> String {
    format!("source: {{repo: acme/app, token: $GITHUB_TOKEN, {keys}}}")
}

/// The kind, the API's root and the write interval of the file's first trigger.
fn first_forge(yaml: &str) -> (ForgeKind, String, u64) {
    let config = User::new().clean(yaml);
    let forge = config.triggers[0].forge.as_ref().unwrap();
    (
        forge.kind,
        forge.base_url.to_string(),
        forge.write_interval.as_secs(),
    )
}

#[test]
fn a_gitea_queue_keeps_its_name_and_finds_the_api_under_any_form_of_the_address() {
    for path in ["/git", "/git/", "/git/api/v1", "/git/api/v1/"] {
        let keys = source(&format!("baseUrl: 'https://forge.test{path}'"));
        let yaml = trigger("gitea_queue_poll", &keys);
        let api = "https://forge.test/git/api/v1/".to_owned();
        assert_eq!(first_forge(&yaml), (Gitea, api, 0));
        let config = User::new().clean(&yaml);
        assert_eq!(config.triggers[0].provider_name(), "gitea_queue_poll");
    }
}

#[test]
fn grooming_is_on_gitea_by_its_key_by_its_address_or_by_a_queue_there() {
    let queue = format!(
        "  - {{id: queue, provider: gitea_queue_poll, workspacePath: ~/src/app, {}}}\n",
        source("baseUrl: 'https://known.test/api/v1'")
    );
    for (keys, kind, interval) in [
        ("baseUrl: 'https://other.test'", GitHub, 1),
        ("baseUrl: 'https://other.test', forge: gitea", Gitea, 0),
        ("baseUrl: 'https://other.test/api/v1'", Gitea, 0),
        ("baseUrl: 'https://known.test'", Gitea, 0),
        (
            "baseUrl: 'https://known.test', writeIntervalSeconds: 2",
            Gitea,
            2,
        ),
        ("baseUrl: 'https://known.test', forge: github", GitHub, 1),
    ] {
        let grooming = trigger("grooming", &format!("cron: 0 3 * * *\n{}", source(keys)));
        let found = first_forge(&format!("{grooming}{queue}"));
        assert_eq!((found.0, found.2), (kind, interval), "{keys}");
    }
}

#[test]
fn a_gitea_queue_without_an_address_is_refused() {
    let yaml = trigger("gitea_queue_poll", &source("forge: gitea"));
    assert_found(&User::new().errors(&yaml), &[(5, "`baseUrl` is missing")]);
}
