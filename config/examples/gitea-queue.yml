# Labelled issues on a Gitea or Forgejo server become pull requests, and grooming runs each night.
triggers:
  - id: app
    provider: gitea_queue_poll
    workspacePath: ~/src/app
    source: &source
      baseUrl: https://git.example.com
      repo: acme/app
      token: $GITEA_TOKEN
    checks: [cargo test]
  - id: groom
    provider: grooming
    workspacePath: ~/src/app
    source: *source
    cron: "0 3 * * *"
