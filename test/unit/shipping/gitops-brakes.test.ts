// A commit that sets suspend, approvedUpTo or dryRun must reach a running upgrade, whatever else is going on.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from '@jest/globals';
import { parseAllDocuments } from 'yaml';
import { PROJECT_ROOT } from '../../sandbox/layout.ts';
import { afterAction, offeredActions } from '../../support/argocd-lua.ts';

const DEPLOY = join(PROJECT_ROOT, 'deploy');
const objectsIn = (file: string) =>
  parseAllDocuments(readFileSync(join(DEPLOY, file), 'utf8')).map((document) => document.toJS());

describe('under Argo CD', () => {
  const [application] = objectsIn('argocd/application.yaml');
  const [set] = objectsIn('argocd/applicationset.yaml');

  test.each([
    ['Application', application.spec],
    ['ApplicationSet', set.spec.template.spec],
  ])('the %s syncs every field of every commit by itself', (_, { ignoreDifferences, syncPolicy }) => {
    expect([ignoreDifferences, syncPolicy.automated]).toEqual([undefined, { selfHeal: true }]);
  });

  test("no cluster's commit waits for another cluster", () => {
    expect(set.spec.strategy).toBeUndefined();
  });

  // Argo CD waits for the health of every wave but the last, and starts no other sync meanwhile.
  test('a sync has one wave, so it waits neither for the upgrade nor for the operator', () => {
    const objects = readdirSync(join(DEPLOY, 'argocd/cluster')).flatMap((file) => objectsIn(`argocd/cluster/${file}`));
    expect(objects.map(({ metadata }) => metadata.annotations['argocd.argoproj.io/sync-wave'])).toEqual([undefined]);
  });

  describe.each([
    ['resume', 'suspend', { suspend: true }],
    ['approve-next-hop', 'approvedUpTo', { approvedUpTo: '0.36' }],
  ])('the action %s', (action, field, spec) => {
    const setBy = (manager: string) => ({
      metadata: {
        generation: 1,
        managedFields: [
          { manager: 'argocd-controller', fieldsV1: { 'f:metadata': { 'f:annotations': {} } } },
          { manager, fieldsV1: { 'f:spec': { [`f:${field}`]: {} } } },
        ],
      },
      spec,
      status: {
        observedGeneration: 1,
        route: ['1.0.14'],
        conditions: [{ type: 'Reconciling', status: 'True', reason: 'AwaitingApproval' }],
      },
    });

    test('does not lift a brake that Git has set', () => {
      expect(offeredActions(setBy('argocd-controller'))).not.toContain(action);
      expect(() => afterAction(action, setBy('argocd-controller'))).toThrow(`Git sets spec.${field}`);
    });

    test('lifts one that was set by hand', () => {
      expect(offeredActions(setBy('argocd-server'))).toContain(action);
      expect(afterAction(action, setBy('argocd-server')).spec).not.toEqual(spec);
    });
  });
});

test.each(['kustomizations.yaml', 'fleet.yaml'])('under Flux, nothing in %s holds a commit back for long', (file) => {
  const upgrades = objectsIn(`flux/${file}`).filter(({ spec }) => spec.path.includes('/upgrade'));
  expect(upgrades.length).toBeGreaterThan(0);
  for (const { spec } of upgrades) expect([spec.dependsOn, spec.timeout]).toEqual([undefined, '1m']);
});
