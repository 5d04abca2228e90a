# Investigates each new bug report.
triggers:
  - id: investigate
    provider: github_issues_poll
    workspacePath: ~/src/app
    source:
      repo: acme/app
      token: $GITHUB_TOKEN
      events: [issues.opened]
      labelFilter: [bug]
    workflowId: wr.discovery
    goalTemplate: "Find the cause of #{{$.number}}: {{$.title}}"
