// Gives each write a key that is the same in every run: the step that makes it, the verb and the object.
import { gunzipSync } from 'node:zlib';
import { isDeepStrictEqual } from 'node:util';
import type { Exchange } from './proxy.ts';

type Json = ReturnType<typeof JSON.parse>;

/** A `change` is any write whose count must equal the clean run's. docs/development/fault-testing.md says why the rest may differ. */
export type Ledger = 'change' | 'record' | 'status' | 'event' | 'revision' | 'repeatable';

export interface Write {
  key: string;
  via: 'kubernetes' | 'helm' | 'iam' | 'cloudformation';
  method: string;
  path: string;
  ledger: Ledger;
  /** Called once the server has taken the write. */
  taken?(): void;
}

const PATH = /^\/(?:api|apis\/[^/]+)\/[^/]+(?:\/namespaces\/[^/]+(?=\/))?\/([^/]+)(?:\/([^/]+))?(\/.+)?$/;
const GENERATED_NAMES = ['nodes', 'nodeclaims', 'machines', 'pods'];
const RECORD = 'karpenter-upgrade-run-';

/** Takes out UIDs, run ids and the hashes made from them. */
export const withoutIds = (text: string): string =>
  text.replace(/\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|\b[0-9a-f]{8}(-\d\b(?!\.)|[0-9a-f]{8}\b|\b)/g, 'ID');

function positionIn(steps: Json[] = []): string {
  const nameOf = (step: Json) => `${step.hop} ${step.kind ?? step.name}`;
  const isUndoing = steps.some(({ part }) => part === 'undo');
  const index = steps.findIndex(({ state, part }) => state !== 'Done' && (!isUndoing || part === 'undo'));
  if (index < 0) return steps.length === 0 ? 'start' : 'end';
  const name = nameOf(steps[index]);
  const earlier = steps.slice(0, index).filter((step) => nameOf(step) === name).length;
  return earlier > 0 ? `${name} ${earlier + 1}` : name;
}

export class WriteNames {
  #record: Json = { notes: {} };
  readonly #seen = new Map<string, string[]>();

  /** The step at which the stored run stands. */
  get position(): string {
    return positionIn(this.#record.steps);
  }

  ofAws({ body, headers }: Exchange): Write {
    const params = new URLSearchParams(body.toString());
    const action = params.get('Action')!;
    const object = (params.get('PolicyArn') ?? params.get('PolicyName') ?? params.get('StackName'))?.split('/').at(-1);
    const via = headers.authorization?.includes('/iam/') ? 'iam' : 'cloudformation';
    return { key: `${this.position}: ${action} ${object}`, via, method: action, path: '', ledger: 'change' };
  }

  ofKubernetes({ method, url, headers, body }: Exchange): Write {
    const text = body.toString();
    const [, plural = '', nameInPath, subresource = ''] = PATH.exec(url.pathname) ?? [];
    const via = /helm/i.test(headers['user-agent'] ?? '') ? 'helm' : 'kubernetes';
    const write = (what: string, ledger: Ledger): Write => ({
      ...{ via, method, ledger },
      key: withoutIds(`${this.position}: ${via === 'helm' ? 'helm ' : ''}${what}`),
      path: url.pathname,
    });
    if (plural === 'events') return write('Event', 'event');
    if (plural === 'karpenterupgrades' && subresource) return write('status', 'status');

    // Helm sends its Secrets as protobuf, in which the name and the labels are plain text.
    const [, release] = /sh\.helm\.release\.v1\.([\w-]+)\.v\d/.exec(url.pathname + text) ?? [];
    if (release) {
      const [, state] = /status.{1,3}(pending-[a-z]{7}|deployed|superseded|failed)/s.exec(text) ?? [];
      return write(`revision of ${release} ${state}`, state === 'deployed' ? 'change' : 'revision');
    }
    const name: string = nameInPath ?? JSON.parse(text).metadata.name ?? 'unnamed';
    if (name.startsWith(RECORD)) {
      const packed = Buffer.from(JSON.parse(text).data['data.json.gz'], 'base64');
      const record = JSON.parse(gunzipSync(packed).toString()).content;
      return { ...write(this.#describeSave(record), 'record'), taken: () => (this.#record = record) };
    }
    const object = `${plural}/${GENERATED_NAMES.includes(plural) ? this.#ordinal(`${method} ${plural}`, name) : name}`;
    // Whether a rewrite patches the object or its status depends on what Karpenter has written meanwhile.
    if (this.position.includes('RewriteObjects')) return write(`rewrite ${object}`, 'repeatable');
    const isBackupAgain = plural === 'secrets' && method === 'PUT' && name.includes('-backup-');
    const followsOwner =
      method === 'DELETE' && /Probe|Canary/.test(this.position) && /^(node|machine)(?!pool)/.test(plural);
    return write(`${method} ${object}${subresource}`, isBackupAgain || followsOwner ? 'repeatable' : 'change');
  }

  #describeSave({ steps, notes }: Json): string {
    const noted = Object.keys(notes).filter((key) => !isDeepStrictEqual(notes[key], this.#record.notes[key]));
    if (noted.length > 0) return `note ${noted.join(', ')}`;
    return positionIn(steps) === this.position ? 'record its start' : 'record its end';
  }

  /** Generated names differ between runs, so these objects are numbered in the order in which a step meets them. */
  #ordinal(group: string, name: string): string {
    const key = `${this.position} ${group}`;
    const names = this.#seen.get(key) ?? [];
    if (!names.includes(name)) names.push(name);
    this.#seen.set(key, names);
    return `#${names.indexOf(name) + 1}`;
  }
}
