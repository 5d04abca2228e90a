# One Markdown file an issue, and no forge: the branch is pushed to the checkout's origin.
triggers:
  - id: app
    provider: local_queue_poll
    workspacePath: ~/src/app
    source:
      dir: ~/issues
    setup: [npm ci]
    checks: [npm test]
