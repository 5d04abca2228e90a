triggers:
  # An audit on Mondays, whose findings are filed as issues.
  - id: weekly-audit
    provider: schedule
    workspacePath: ~/src/app
    source: &repository
      repo: acme/app
      token: $GITHUB_TOKEN
    cron: "0 3 * * MON"
    timezone: America/New_York
    catchUp: true
    workflowId: wr.production-readiness-audit
    goal: Audit the service
    fileIssues: true

  # With no workflow, the goal goes through the whole pipeline.
  - id: monthly-update
    provider: schedule
    workspacePath: ~/src/app
    source: *repository
    cron: "0 4 1 * *"
    timezone: America/New_York
    goal: Update the dependencies to their latest compatible versions
    checks: [cargo test]
