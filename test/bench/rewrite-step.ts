// Runs the operator's RewriteObjects step as its engine does, and prints the seconds that it took.
import { systemClock } from '../../src/clients/clock.ts';
import { KubeClient } from '../../src/clients/kube/client.ts';
import { connect } from '../../src/clients/kube/connection.ts';
import { rewriteObjects as step } from '../../src/features/crds/migrate-storage.ts';
import type { Note, StepContext } from '../../src/features/step.ts';

const notes = new Map<string, unknown>();
const context = {
  kube: new KubeClient(connect({}), { signal: new AbortController().signal }),
  clock: systemClock,
  hop: '1.14.1',
  attempt: 0,
  notes: {
    read: ({ key }: Note<unknown>) => notes.get(key),
    write: async ({ key }: Note<unknown>, value: unknown) => notes.set(key, value),
  },
} as unknown as StepContext;
const args = { apiVersion: 'v1' };

const start = performance.now();
for (let found; (found = await step.inspect(args, context)).state === 'ToDo';) await found.apply();
console.log((performance.now() - start) / 1000);
