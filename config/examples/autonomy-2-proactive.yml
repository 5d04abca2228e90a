# Level 2: grooming also files work of its own, and the queue takes it.
triggers:
  - id: app
    provider: github_queue_poll
    workspacePath: ~/src/app
    source:
      repo: acme/app
      token: $GITHUB_TOKEN
    checks: [cargo test]
    workOnAll: true
    autoMerge: true

  - id: app-grooming
    provider: grooming
    workspacePath: ~/src/app
    source:
      repo: acme/app
      token: $GITHUB_TOKEN
    cron: "0 2 * * *"
    timezone: America/New_York
    proactive: true
    # Without this, an issue that WorkTrain filed ends as a draft pull request.
    mergeOwnWork: true
