version: 2
updates:
  # All packages are development dependencies, but most of them end up in the bundle.
  - package-ecosystem: npm
    directory: /
    schedule: { interval: weekly }
    groups:
      aws-sdk:
        patterns: ['@aws-sdk/*', '@smithy/*']
      others:
        update-types: [minor, patch]
  - package-ecosystem: github-actions
    directory: /
    schedule: { interval: monthly }
