import { readFileSync } from 'node:fs';

export const OPERATOR_NAMESPACE = 'karpenter-upgrade';

const WRITE_VERBS = ['create', 'update', 'patch', 'delete', 'deletecollection'];
const DRY_RUN = /[?&]dryRun=/;
const OPERATOR_GROUPS = [`system:serviceaccounts:${OPERATOR_NAMESPACE}`];

/** Everybody's writes; of the operator also the reads, and the bodies of all but Secrets. */
export const AUDIT_POLICY = {
  apiVersion: 'audit.k8s.io/v1',
  kind: 'Policy',
  omitStages: ['RequestReceived'],
  rules: [
    { level: 'None', users: ['system:apiserver'] },
    { level: 'Metadata', userGroups: OPERATOR_GROUPS, resources: [{ group: '', resources: ['secrets'] }] },
    { level: 'Request', userGroups: OPERATOR_GROUPS },
    { level: 'Metadata', verbs: WRITE_VERBS },
  ],
};

export interface AuditEntry {
  time: string;
  user: string;
  userAgent: string;
  verb: string;
  uri: string;
  apiGroup?: string;
  resource?: string;
  subresource?: string;
  namespace?: string;
  name?: string;
  code: number;
  dryRun: boolean;
  body?: unknown;
}

interface AuditEvent {
  stage: string;
  stageTimestamp: string;
  user: { username: string };
  userAgent: string;
  verb: string;
  requestURI: string;
  objectRef?: Pick<AuditEntry, 'apiGroup' | 'resource' | 'subresource' | 'namespace' | 'name'>;
  responseStatus?: { code: number };
  requestObject?: unknown;
}

/** Oldest first. A watch is listed when it starts. A dry run stores nothing, so it counts as a read. */
export function readAudit(path: string, { reads = false } = {}): AuditEntry[] {
  return readFileSync(path, 'utf8')
    .split('\n')
    .slice(0, -1)
    .map((line) => JSON.parse(line) as AuditEvent)
    .filter(({ verb, requestURI }) => reads || (WRITE_VERBS.includes(verb) && !DRY_RUN.test(requestURI)))
    .filter(({ verb, stage }) => stage === (verb === 'watch' ? 'ResponseStarted' : 'ResponseComplete'))
    .map((event) => ({
      time: event.stageTimestamp,
      user: event.user.username,
      userAgent: event.userAgent,
      verb: event.verb,
      uri: event.requestURI,
      ...event.objectRef,
      code: event.responseStatus?.code ?? 0,
      dryRun: DRY_RUN.test(event.requestURI),
      body: event.requestObject,
    }));
}
