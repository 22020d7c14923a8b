// A sandbox AWS account with no cluster, and just enough of an engine to run the AWS steps against it.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { pino } from 'pino';
import { createAws } from '../../../src/clients/aws/index.ts';
import { systemClock } from '../../../src/clients/clock.ts';
import { planAws } from '../../../src/features/aws/planning/index.ts';
import { stepOfKind } from '../../../src/features/catalogue.ts';
import { observeAws } from '../../../src/observe/aws/index.ts';
import { startAws, templateFor } from '../../sandbox/aws/index.ts';
import { awsControl, operatorWrites } from '../../support/aws.ts';

export const template = (version) => templateFor(version).text;
export const allow = (Action, Resource = '*') => ({
  Version: '2012-10-17',
  Statement: [{ Effect: 'Allow', Action, Resource }],
});
export const stepsOf = (plan) => [...Object.values(plan.hops).flatMap((hop) => hop.attach), ...plan.finishing];
export const codesOf = (plan) => plan.findings.map((finding) => finding.code);

export async function openAccount({
  clusterName = 'demo',
  partition = 'aws',
  region = 'us-west-2',
  identity = 'irsa',
  stack = true,
  version = '0.36.2',
} = {}) {
  const dir = mkdtempSync(join(tmpdir(), 'aws-steps-'));
  const sandbox = await startAws({ dir, partition, region, clusterName, kubernetesVersion: '1.29' });
  const environment = { ...process.env };
  Object.assign(process.env, sandbox.env);
  const role = 'controller';
  const pods = { namespace: 'karpenter', serviceAccount: 'karpenter' };
  const setup = { ...pods, template: template(version), identity, stack, roleName: role };
  const { roleArn } = await sandbox.gettingStarted(setup);
  const control = awsControl(sandbox.endpoint);
  const aws = { ...createAws(), propagationMs: 0 };
  const defaults = {
    ...pods,
    clusterName,
    annotatedRoleArn: identity === 'irsa' ? roleArn : undefined,
    interruptionQueue: clusterName,
    nodeRoles: [`KarpenterNodeRole-${clusterName}`],
    instanceProfiles: [],
    managedBy: 'Operator',
    checkOwnRights: true,
  };
  const observe = (hints = {}) => observeAws(aws, { ...defaults, ...hints });
  let runs = 0;

  return {
    aws,
    cloud: sandbox.cloud,
    control,
    role,
    observe,
    attached: async () => (await control.role(role)).attached,
    writes: async () =>
      operatorWrites(await control.calls())
        .filter((call) => call.effective)
        .map(({ action, policyArn, resource, service }) =>
          service === 'iam' ? `${action} ${(policyArn ?? resource).split('/').at(-1)}` : action,
        ),

    async plan([from, ...hops], hints = {}) {
      const facts = await observe(hints);
      const plan = planAws({
        facts,
        from: { version: from, template: template(from) },
        hops: hops.map((hop) => ({ version: hop, template: template(hop) })),
        managedBy: facts.hints.managedBy,
      });
      // As it comes back from storage.
      return JSON.parse(JSON.stringify(plan));
    },

    newRun(overrides = {}) {
      const stored = new Map();
      const notes = {
        read: ({ key, schema }) => (stored.has(key) ? schema.parse(stored.get(key)) : undefined),
        write: async ({ key }, value) => void stored.set(key, value),
      };
      runs += 1;
      const { signal } = new AbortController();
      const log = pino({ enabled: false });
      return { aws, runId: `run-${runs}`, attempt: 1, notes, stored, clock: systemClock, log, signal, ...overrides };
    },

    /** Puts the stack and the role back as the guide leaves them for a release. */
    async reset(release, text = template(release)) {
      await control.clearFaults();
      while ((await control.stack()).status.endsWith('IN_PROGRESS')) await setTimeout(20);
      const { attached, inline } = await control.role(role);
      for (const name of attached) await control.detachPolicy(role, name);
      for (const PolicyName of inline) await control.iam('DeleteRolePolicy', { RoleName: role, PolicyName });
      await control.editStack({ template: text });
      const own = Object.values((await control.stack()).resources);
      for (const { arn } of Object.values(await control.policies())) {
        await (own.includes(arn) ? control.attachPolicy(role, arn) : control.deletePolicy(arn));
      }
      await control.clearCalls();
    },

    async close() {
      process.env = environment;
      await sandbox.stop();
      rmSync(dir, { recursive: true, force: true });
    },
  };
}

/** Runs steps until all are done or one fails or waits without limit, and returns the last inspection. */
export async function runSteps(steps, context, { afterApply = async () => {}, stopsAt = isForAPerson } = {}) {
  let inspection = { state: 'Done' };
  for (const { kind, args } of steps) {
    const step = stepOfKind(kind);
    for (let turns = 0; (inspection = await step.inspect(args, context)).state !== 'Done'; turns += 1) {
      if (turns > 1000) throw new Error(`${kind} does not settle: ${JSON.stringify(inspection)}`);
      if (inspection.state === 'Failed' || stopsAt(inspection)) return inspection;
      if (inspection.state === 'Waiting') await setTimeout(50);
      else await inspection.apply().finally(afterApply);
    }
  }
  return inspection;
}

const isForAPerson = (inspection) => inspection.pendingChange !== undefined;
