# Tidies the open issues each night and after each merge, and files what is ready in the backlog.
triggers:
  - id: app-grooming
    provider: grooming
    workspacePath: ~/src/app
    source:
      repo: acme/app
      token: $GITHUB_TOKEN
    cron: "0 2 * * *"
    timezone: Europe/Berlin
    afterMerge: true
    backlogPaths: [docs/backlog.md]
    maxWrites: 10
