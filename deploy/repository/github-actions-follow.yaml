# Opens a pull request for each change that an upgrade waits for. Start it by hand once the run has begun.
# Save it as .github/workflows/karpenter-upgrade.yaml. docs/pull-requests.md lists the variables and the rights.
name: Karpenter upgrade

on:
  workflow_dispatch:
    inputs:
      cluster:
        description: The name of the EKS cluster
        required: true

permissions:
  contents: write
  id-token: write
  pull-requests: write

concurrency: karpenter-upgrade-${{ inputs.cluster }}

jobs:
  follow:
    runs-on: ubuntu-24.04
    timeout-minutes: 65
    steps:
      # It leaves the job's token in the checkout, and Git pushes with that.
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 24
          package-manager-cache: false
      - run: npm install --global "${PACKAGE:?Set the variable KARPENTER_UPGRADE_PACKAGE}"
        env:
          PACKAGE: ${{ vars.KARPENTER_UPGRADE_PACKAGE }}
      - uses: aws-actions/configure-aws-credentials@v5
        with:
          role-to-assume: ${{ vars.KARPENTER_UPGRADE_ROLE }}
          aws-region: ${{ vars.AWS_REGION }}
      - name: Open the pull requests
        # The role's session lasts an hour. If the reviews take longer, start the workflow again.
        run: |
          aws eks update-kubeconfig --name "$CLUSTER"
          git config user.name 'github-actions[bot]'
          git config user.email '41898282+github-actions[bot]@users.noreply.github.com'
          karpenter-upgrade edit --pull-request --follow --timeout 55m
        env:
          CLUSTER: ${{ inputs.cluster }}
          # The job's own token starts no other workflow. For checks on the pull requests, store another as this secret.
          GH_TOKEN: ${{ secrets.KARPENTER_UPGRADE_TOKEN || github.token }}
