# Level 0: only issues that a writer labels `worktrain`. A person merges.
triggers:
  - id: app
    provider: github_queue_poll
    workspacePath: ~/src/app
    source:
      repo: acme/app
      token: $GITHUB_TOKEN
    checks: [cargo test]
