# Level 1: every open issue by a writer, one at a time, merged once review and CI pass.
triggers:
  - id: app
    provider: github_queue_poll
    workspacePath: ~/src/app
    source:
      repo: acme/app
      token: $GITHUB_TOKEN
    checks: [cargo test]
    workOnAll: true
    workOnAllExclusions: [question, wontfix]
    maxConcurrent: 1
    autoMerge: true
