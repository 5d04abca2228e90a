# Reviews each new merge request.
triggers:
  - id: review
    provider: gitlab_poll
    workspacePath: ~/src/app
    source:
      baseUrl: https://gitlab.com
      projectId: acme/app
      token: $GITLAB_TOKEN
      events: [merge_request.opened]
    workflowId: wr.mr-review
    goalTemplate: "Review !{{$.iid}}: {{$.title}}"
