# Generated from src/api by `npm run generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: karpenterupgrades.karpenter-upgrade.dev
spec:
  group: karpenter-upgrade.dev
  scope: Cluster
  names:
    kind: KarpenterUpgrade
    listKind: KarpenterUpgradeList
    plural: karpenterupgrades
    singular: karpenterupgrade
    shortNames:
      - kup
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: From
          type: string
          jsonPath: .status.fromVersion
        - name: To
          type: string
          jsonPath: .status.targetVersion
        - name: Phase
          type: string
          jsonPath: .status.phase
        - name: Step
          type: string
          jsonPath: .status.currentStep
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Running
          type: string
          jsonPath: .status.currentVersion
          priority: 1
        - name: Healthy
          type: string
          jsonPath: .status.conditions[?(@.type=="Healthy")].status
          priority: 1
        - name: Message
          type: string
          jsonPath: .status.message
          priority: 1
      schema:
        openAPIV3Schema:
          type: object
          description: Takes Karpenter to one version with no node lost, and nodes to a new image or Kubernetes minor.
          required:
            - spec
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              type: object
              properties:
                targetVersion:
                  description: 'The Karpenter version that you want, as a quoted string. Give a patch, or a minor such as "1.0" for its newest patch with no known fault. With kubernetes or nodes.images you may leave it out: the present release then stays if it can do that work, and otherwise the newest is taken.'
                  type: string
                  pattern: ^v?(0|[1-9][0-9]{0,3})\.(0|[1-9][0-9]{0,3})(\.(0|[1-9][0-9]{0,3}))?$
                kubernetes:
                  description: Prepares Karpenter and the nodes for this minor, waits for the control plane, and then moves the nodes.
                  type: object
                  properties:
                    version:
                      type: string
                      pattern: ^1\.[1-9][0-9]$
                      description: The Kubernetes minor that you want, as a quoted string such as "1.33".
                    bake:
                      default: 30m
                      description: How long the old nodes stay after the control plane has moved.
                      type: string
                      maxLength: 32
                      pattern: ^([0-9]{1,6}(h|m|s))+$
                  required:
                    - version
                dryRun:
                  default: false
                  description: Only plan and check the upgrade. Nothing is written but the status of this resource.
                  type: boolean
                suspend:
                  default: false
                  description: Pause the run before its next change. Held nodes stay held, and temporary IAM policies stay attached.
                  type: boolean
                approvedUpTo:
                  description: The run waits for approval before any hop beyond this version. When unset, every hop is approved.
                  type: string
                  pattern: ^v?(0|[1-9][0-9]{0,3})\.(0|[1-9][0-9]{0,3})(\.(0|[1-9][0-9]{0,3}))?$
                acceptRisks:
                  description: The risks that you accept. Write Code to accept one in every hop, or Code@1.0 for that hop only.
                  maxItems: 100
                  type: array
                  items:
                    type: string
                    maxLength: 80
                    pattern: ^[A-Z][A-Za-z0-9]*(@v?(0|[1-9][0-9]{0,3})\.(0|[1-9][0-9]{0,3})(\.(0|[1-9][0-9]{0,3}))?)?$
                windows:
                  description: A hop starts only inside one of these maintenance windows, and may finish outside it. With no windows, a hop starts at any time.
                  maxItems: 50
                  type: array
                  items:
                    type: object
                    properties:
                      schedule:
                        type: string
                        maxLength: 120
                        pattern: ^[-*/,0-9A-Za-z]+( +[-*/,0-9A-Za-z#]+){4}$
                        description: When the window opens, as five cron fields.
                      duration:
                        type: string
                        maxLength: 32
                        pattern: ^([0-9]{1,6}(h|m|s))*0*[1-9][0-9]{0,5}(h|m|s)([0-9]{1,6}(h|m|s))*$
                        description: How long it stays open, such as 4h or 1h30m.
                      timeZone:
                        default: UTC
                        description: An IANA time zone, such as Europe/Berlin.
                        type: string
                        maxLength: 64
                        pattern: ^[A-Za-z][-+_/A-Za-z0-9]*$
                    required:
                      - schedule
                      - duration
                onFailure:
                  default: Rollback
                  description: Rollback undoes the failed hop where that is possible. Hold stops, with the nodes held.
                  type: string
                  enum:
                    - Rollback
                    - Hold
                karpenter:
                  description: Karpenter's install.
                  type: object
                  properties:
                    namespace:
                      description: Where Karpenter runs. Discovered when unset.
                      type: string
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    releaseName:
                      description: Karpenter's Helm release. Discovered when unset.
                      type: string
                      maxLength: 53
                      pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    managedBy:
                      default: Auto
                      description: Who changes the controller and its CRDs. With Auto, whatever Argo CD or Flux owns is left to them. With Operator, the operator changes it all. With External, it publishes each change and waits.
                      type: string
                      enum:
                        - Auto
                        - Operator
                        - External
                    values:
                      description: Helm values, merged over the translated ones at the target. Anyone who can read the resource can read these, so put no secret here.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                aws:
                  description: Karpenter's IAM role and CloudFormation stack.
                  type: object
                  properties:
                    region:
                      description: The cluster's region. Discovered when unset.
                      type: string
                      maxLength: 32
                      pattern: ^[a-z]{2,4}(-[a-z]+)+-[0-9]+$
                    clusterName:
                      description: The EKS cluster's name. Read from Karpenter's settings when unset.
                      type: string
                      maxLength: 100
                      pattern: ^[0-9A-Za-z][-_0-9A-Za-z]*$
                    controllerRole:
                      description: The name or ARN of Karpenter's IAM role. Found through IRSA or Pod Identity when unset.
                      type: string
                      maxLength: 2048
                      pattern: ^[-+=,.@_:/0-9A-Za-z]+$
                    stackName:
                      description: Karpenter's CloudFormation stack. Discovered when unset.
                      type: string
                      maxLength: 128
                      pattern: ^[A-Za-z][-0-9A-Za-z]*$
                    managedBy:
                      default: Operator
                      description: Who changes IAM and the stack. With External, the operator only checks the rights of the role, and publishes what is missing.
                      type: string
                      enum:
                        - Operator
                        - External
                verify:
                  description: How each hop is verified.
                  type: object
                  properties:
                    provisioning:
                      default: true
                      description: Launch and remove one throwaway node after each hop.
                      type: boolean
                    probe:
                      description: The pool and the pod that launch the throwaway node.
                      type: object
                      properties:
                        nodePool:
                          description: The NodePool or Provisioner to copy. When unset, a cheap, ordinary one is chosen and named in the plan.
                          type: string
                          maxLength: 253
                          pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                        labels:
                          description: Labels for the pod, as an admission policy may demand.
                          type: object
                          additionalProperties:
                            type: string
                        image:
                          default: registry.k8s.io/pause:3.10
                          description: "The pod's image. It only has to be admitted: the probe passes even if it cannot be pulled."
                          type: string
                          maxLength: 512
                          pattern: ^[A-Za-z0-9][-_./:@A-Za-z0-9]*$
                        resources:
                          description: The pod's resources. When unset, requests and limits are both 10m of CPU and 16Mi of memory.
                          type: object
                          properties:
                            requests:
                              description: What the pod requests.
                              type: object
                              properties:
                                cpu:
                                  description: A Kubernetes quantity, as a quoted string.
                                  type: string
                                  maxLength: 32
                                  pattern: ^[0-9]+(\.[0-9]+)?(m|[kMGT]|[KMGT]i)?$
                                memory:
                                  description: A Kubernetes quantity, as a quoted string.
                                  type: string
                                  maxLength: 32
                                  pattern: ^[0-9]+(\.[0-9]+)?(m|[kMGT]|[KMGT]i)?$
                                ephemeral-storage:
                                  description: A Kubernetes quantity, as a quoted string.
                                  type: string
                                  maxLength: 32
                                  pattern: ^[0-9]+(\.[0-9]+)?(m|[kMGT]|[KMGT]i)?$
                            limits:
                              description: The pod's limits.
                              type: object
                              properties:
                                cpu:
                                  description: A Kubernetes quantity, as a quoted string.
                                  type: string
                                  maxLength: 32
                                  pattern: ^[0-9]+(\.[0-9]+)?(m|[kMGT]|[KMGT]i)?$
                                memory:
                                  description: A Kubernetes quantity, as a quoted string.
                                  type: string
                                  maxLength: 32
                                  pattern: ^[0-9]+(\.[0-9]+)?(m|[kMGT]|[KMGT]i)?$
                                ephemeral-storage:
                                  description: A Kubernetes quantity, as a quoted string.
                                  type: string
                                  maxLength: 32
                                  pattern: ^[0-9]+(\.[0-9]+)?(m|[kMGT]|[KMGT]i)?$
                    soak:
                      default: 2m
                      description: How long to watch after each hop for restarts, failed launches and drift.
                      type: string
                      maxLength: 32
                      pattern: ^([0-9]{1,6}(h|m|s))+$
                    failAfter:
                      default: 1m
                      description: How long a launch must keep failing, or a restarted controller stay unready, to fail the soak.
                      type: string
                      maxLength: 32
                      pattern: ^([0-9]{1,6}(h|m|s))+$
                    timeout:
                      default: 10m
                      description: How long a step may make no progress before it fails.
                      type: string
                      maxLength: 32
                      pattern: ^([0-9]{1,6}(h|m|s))*0*[1-9][0-9]{0,5}(h|m|s)([0-9]{1,6}(h|m|s))*$
                nodes:
                  description: How nodes are protected and replaced.
                  type: object
                  properties:
                    holdDisruption:
                      default: true
                      description: Keep Karpenter from disrupting nodes during a hop.
                      type: boolean
                    replace:
                      default: None
                      description: Expiring replaces the nodes that 1.0 would expire, before that hop. All replaces every node after the last hop.
                      type: string
                      enum:
                        - None
                        - Expiring
                        - All
                    maxUnavailable:
                      default: 10%
                      description: "How many nodes are replaced or released at a time: a number, or a percentage rounded up."
                      x-kubernetes-int-or-string: true
                      x-kubernetes-validations:
                        - rule: "type(self) == int ? self >= 1 : self.matches('^([1-9][0-9]?|100)%$')"
                          message: must be a number from 1 up, or a percentage from 1% to 100%
                    images:
                      description: The classes to move to another image, one after the other. Their nodes are replaced in waves.
                      maxItems: 100
                      type: array
                      items:
                        type: object
                        properties:
                          class:
                            type: string
                            maxLength: 63
                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                            description: The name of an EC2NodeClass.
                          alias:
                            type: string
                            maxLength: 30
                            pattern: ^(al2|al2023)@(latest|v[0-9]{8})$|^bottlerocket@(latest|v?[0-9]+\.[0-9]+\.[0-9]+)$
                            description: The image that it is to use, such as al2023@v20260801 or bottlerocket@v1.50.0.
                        required:
                          - class
                          - alias
                      x-kubernetes-list-type: map
                      x-kubernetes-list-map-keys:
                        - class
                    pauseAfterFirstWave:
                      description: After the first node of each new image or Kubernetes minor, wait until approvedHops names that hop.
                      type: boolean
                    approvedHops:
                      description: 'The hops that may go on after their first wave, as status names them: "default=al2023@v20260801" or "Kubernetes 1.33".'
                      maxItems: 200
                      type: array
                      items:
                        type: string
                        maxLength: 100
                        pattern: ^[^\s,]+( [0-9.]+)?$
              description: The versions that you want, and how to get there.
              x-kubernetes-validations:
                - rule: has(self.targetVersion) || has(self.kubernetes) || (has(self.nodes) && has(self.nodes.images) && size(self.nodes.images) > 0)
                  message: targetVersion is required, unless kubernetes or nodes.images is set
            status:
              type: object
              properties:
                observedGeneration:
                  default: -1
                  description: The generation last acted on; -1 until first seen.
                  type: integer
                phase:
                  description: A summary for people to read. Programs should read the conditions.
                  type: string
                  enum:
                    - Pending
                    - Running
                    - Waiting
                    - Planned
                    - Succeeded
                    - Blocked
                    - Failed
                    - RolledBack
                    - Suspended
                message:
                  description: One line on what is happening, or what to do.
                  type: string
                runId:
                  description: The id of the run. Its holds, probes, policies and Secrets carry it.
                  type: string
                fromVersion:
                  description: The version that the run started from.
                  type: string
                currentVersion:
                  description: The version of Karpenter that runs now, also after the run.
                  type: string
                requestedVersion:
                  description: The spec.targetVersion that this status is about, followed by any images and Kubernetes version.
                  type: string
                targetVersion:
                  description: The exact version that the target resolved to.
                  type: string
                route:
                  description: The version of each of Karpenter's hops, in order.
                  type: array
                  items:
                    type: string
                currentStep:
                  description: The step in progress.
                  type: string
                heldNodes:
                  description: How many nodes the run holds against disruption.
                  type: integer
                temporaryPolicies:
                  description: How many temporary IAM policies the run has attached.
                  type: integer
                lastHandledRetry:
                  description: The last token seen in the retry annotation.
                  type: string
                findings:
                  description: What preflight found.
                  type: array
                  items:
                    type: object
                    properties:
                      code:
                        type: string
                        description: What was found, as one word. A risk is accepted by this name.
                      severity:
                        type: string
                        enum:
                          - Blocker
                          - Risk
                          - Warning
                        description: A blocker stops the run, a risk stops it until accepted, and a warning never does.
                      hop:
                        description: The hop that it concerns, as in status.steps. Absent when it concerns the whole run.
                        type: string
                      message:
                        type: string
                        description: The objects concerned, and the cause.
                      remedy:
                        type: string
                        description: What to do about it.
                      accepted:
                        description: True for a risk that acceptRisks names.
                        type: boolean
                    required:
                      - code
                      - severity
                      - message
                      - remedy
                steps:
                  description: The steps of the run, in order.
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                        description: The kind of step.
                      hop:
                        type: string
                        description: 'Its hop: a version of Karpenter, or a name such as "Kubernetes 1.33" or "default=al2023@v20260801".'
                      description:
                        type: string
                        description: What it does.
                      reversible:
                        type: boolean
                        description: False for a point of no return.
                      state:
                        type: string
                        enum:
                          - Pending
                          - Running
                          - Waiting
                          - Done
                          - Failed
                          - Undone
                        description: The state of the step.
                      message:
                        description: Its progress, what it waits for, or why it failed.
                        type: string
                      startedAt:
                        description: When it started.
                        type: string
                        format: date-time
                      finishedAt:
                        description: When it ended.
                        type: string
                        format: date-time
                    required:
                      - name
                      - hop
                      - description
                      - reversible
                      - state
                pendingChange:
                  description: Set while the run waits for another owner.
                  type: object
                  properties:
                    owner:
                      type: string
                      description: Who must make the change.
                    summary:
                      type: string
                      description: A one-line summary of the change.
                    id:
                      description: Names the change among those of the run.
                      type: string
                    state:
                      description: Whether the owner has not got the change yet, is applying it, or has failed. Absent if it cannot be seen.
                      type: string
                      enum:
                        - NotCommitted
                        - Applying
                        - Failed
                    message:
                      description: The owner's own words on that state.
                      type: string
                    secretRef:
                      type: object
                      properties:
                        namespace:
                          type: string
                          description: The operator's namespace.
                        name:
                          type: string
                          description: The Secret's name.
                      required:
                        - namespace
                        - name
                      description: The Secret that holds the change in full. `karpenter-upgrade status --changes` prints it.
                  required:
                    - owner
                    - summary
                    - secretRef
                followUp:
                  description: A change that is left for another owner after the run has ended.
                  type: object
                  properties:
                    owner:
                      type: string
                      description: Who must make the change.
                    summary:
                      type: string
                      description: A one-line summary of the change.
                    id:
                      description: Names the change among those of the run.
                      type: string
                    state:
                      description: Whether the owner has not got the change yet, is applying it, or has failed. Absent if it cannot be seen.
                      type: string
                      enum:
                        - NotCommitted
                        - Applying
                        - Failed
                    message:
                      description: The owner's own words on that state.
                      type: string
                    secretRef:
                      type: object
                      properties:
                        namespace:
                          type: string
                          description: The operator's namespace.
                        name:
                          type: string
                          description: The Secret's name.
                      required:
                        - namespace
                        - name
                      description: The Secret that holds the change in full. `karpenter-upgrade status --changes` prints it.
                    purpose:
                      type: string
                      enum:
                        - TidyUp
                        - CatchUp
                        - WayBack
                      description: TidyUp removes what only the upgrade needed. CatchUp is owed after a run in place. WayBack undoes a hop that is held.
                  required:
                    - owner
                    - summary
                    - secretRef
                    - purpose
                history:
                  description: The last ten runs, newest first.
                  type: array
                  items:
                    type: object
                    properties:
                      runId:
                        type: string
                        description: The run's id, which also names its backup.
                      fromVersion:
                        type: string
                        description: The version that it started from.
                      targetVersion:
                        type: string
                        description: The version that it aimed at.
                      result:
                        type: string
                        enum:
                          - Succeeded
                          - Failed
                          - RolledBack
                          - Superseded
                        description: How it ended.
                      acceptedRisks:
                        type: array
                        items:
                          type: string
                        description: The risks that were found and accepted.
                      startedAt:
                        type: string
                        format: date-time
                        description: When it started.
                      finishedAt:
                        type: string
                        format: date-time
                        description: When it ended.
                    required:
                      - runId
                      - fromVersion
                      - targetVersion
                      - result
                      - acceptedRisks
                      - startedAt
                      - finishedAt
                conditions:
                  description: Ready, Reconciling, Stalled, Healthy, and one for each stage.
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                        maxLength: 316
                        description: Ready, Reconciling, Stalled, Healthy, or a stage of the run.
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                        description: Whether the condition holds.
                      reason:
                        type: string
                        minLength: 1
                        maxLength: 1024
                        description: Why, as one word.
                      message:
                        type: string
                        maxLength: 32768
                        description: Why, for people.
                      lastTransitionTime:
                        type: string
                        format: date-time
                        description: When status last changed.
                      observedGeneration:
                        description: The generation of the resource that this condition is about.
                        type: integer
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - lastTransitionTime
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
              description: The progress of the run.
              default:
                observedGeneration: -1
