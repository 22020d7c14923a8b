import { randomUUID } from 'node:crypto';
import { API_VERSION, KIND, type KarpenterUpgrade } from '../api/resource.ts';
import type { Status } from '../api/status.ts';
import type { KubeClient } from '../clients/kube/client.ts';
import { EVENTS } from '../clients/kube/resources.ts';
import { timestampOf } from '../lib/units.ts';

export interface UpgradeEvent {
  type: 'Normal' | 'Warning';
  reason: string;
  message: string;
}

const LONGEST_MESSAGE = 1000;
// Where kubectl looks for the Events of an object that has no namespace.
const EVENT_NAMESPACE = 'default';

/** What changed between two statuses that is worth an Event: a step that ended, and a new phase. */
export function eventsBetween(before: Status, after: Status): UpgradeEvent[] {
  const earlier = before.runId === after.runId ? (before.steps ?? []) : [];
  const events = (after.steps ?? []).flatMap(({ name, hop, state, description, message }, index): UpgradeEvent[] => {
    if (earlier[index]?.state === state) return [];
    if (state === 'Failed') return [{ type: 'Warning', reason: `${name}Failed`, message: `${hop}: ${message}` }];
    return state === 'Done' ? [{ type: 'Normal', reason: name, message: `${hop}: ${description}` }] : [];
  });
  if (after.phase !== before.phase && after.phase) {
    const isStalled = after.conditions?.some(({ type, status }) => type === 'Stalled' && status === 'True');
    events.push({ type: isStalled ? 'Warning' : 'Normal', reason: after.phase, message: after.message ?? '' });
  }
  return events;
}

export function recordEvent(
  kube: KubeClient,
  { metadata }: KarpenterUpgrade,
  event: UpgradeEvent,
  now: Date,
): Promise<unknown> {
  return kube.create(
    { ...EVENTS, namespace: EVENT_NAMESPACE },
    {
      metadata: { name: `karpenter-upgrade.${now.getTime().toString(16)}-${randomUUID().slice(0, 8)}` },
      involvedObject: { apiVersion: API_VERSION, kind: KIND, name: metadata.name, uid: metadata.uid },
      ...event,
      message: event.message.slice(0, LONGEST_MESSAGE),
      source: { component: 'karpenter-upgrade' },
      firstTimestamp: timestampOf(now),
      lastTimestamp: timestampOf(now),
      count: 1,
    },
  );
}
