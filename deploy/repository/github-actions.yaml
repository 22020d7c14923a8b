# Fails a pull request whose change to Karpenter is not safe to apply. Save it as .github/workflows/karpenter.yaml.
# Set the repository variable KARPENTER_UPGRADE_PACKAGE to the Git URL of karpenter-upgrade, with #COMMIT at its end.
name: Karpenter

on: pull_request

permissions:
  contents: read

jobs:
  scan:
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      # This checks out the merge of the pull request. Its first parent is the branch that it goes into.
      - uses: actions/checkout@v5
        with:
          fetch-depth: 2
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 24
          package-manager-cache: false
      - run: npm install --global "${PACKAGE:?Set the variable KARPENTER_UPGRADE_PACKAGE}"
        env:
          PACKAGE: ${{ vars.KARPENTER_UPGRADE_PACKAGE }}
      - run: karpenter-upgrade scan --since HEAD^1
