# With no workflow, each new head of a pull request is reviewed.
triggers:
  - id: review
    provider: github_prs_poll
    workspacePath: ~/src/app
    source:
      repo: acme/app
      token: $GITHUB_TOKEN
      excludeAuthors: ["dependabot[bot]"]
      notLabels: [no-review]
