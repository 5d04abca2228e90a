# Issues that are assigned to the token's user become pull requests, claimed only at night.
triggers:
  - id: app
    provider: github_queue_poll
    workspacePath: ~/src/app
    source:
      repo: acme/app
      token: $GITHUB_TOKEN
    checks: [cargo test]
    queueType: assignee
    excludeLabels: [needs design]
    cron: "*/10 0-5 * * *"
    timezone: Europe/Berlin
    budget: {maxCostUsd: 5}
