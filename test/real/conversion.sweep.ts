// The same pools and classes through the real 1.0 webhook, the stand-in's, and the product's converter.
import { afterAll, beforeAll, expect, it } from '@jest/globals';
import { convertObjects, KUBELET_ANNOTATION } from '../../src/karpenter/conversion/index.ts';
import { amountOf } from '../../src/lib/units.ts';
import { millisecondsOf } from '../sandbox/karpenter/model/units.ts';
import { convert } from '../sandbox/karpenter/webhook/conversion.ts';
import { startSandbox, type Sandbox } from '../support/sandbox.ts';
import { describeWithReal, REAL } from './folders.ts';
import { samples } from './samples.ts';
import { convertByWebhook } from './webhook.ts';

const COUNT = 300;

/** Without what Go spells its own way: 1024Gi as 1Ti, 8h as 8h0m0s, keys in order, and nothing for what is empty. */
function meaningOf(value: unknown): unknown {
  return JSON.parse(JSON.stringify(value), (_, field) => {
    if (typeof field === 'object') return field && Object.keys(field).length > 0 ? field : undefined;
    if (typeof field !== 'string') return field;
    if (field.startsWith('{')) return meaningOf(JSON.parse(field));
    if (/^(\d+[hms])+$/.test(field)) return `${millisecondsOf(field)} ms`;
    return /^\d+(k|[MGT]i?)?$/.test(field) ? amountOf(field) : field;
  });
}

const at = (version: string, { apiVersion }) => apiVersion.replace(/\/.*/, `/${version}`);

describeWithReal('1.0.14')('the real webhook', () => {
  let sandbox: Sandbox;
  beforeAll(async () => {
    sandbox = await startSandbox({ ...REAL, from: '1.0.14', nodes: 0, values: { replicas: 1 } });
  });
  afterAll(() => sandbox?.stop());

  async function realPairs(pairs, version: string) {
    const converted = (side: number) => {
      const objects = pairs.map((pair) => pair[side]);
      return sandbox.waitFor('the webhook', () => convertByWebhook(sandbox, objects, at(version, objects[0])));
    };
    const [pools, classes] = [await converted(0), await converted(1)];
    expect([pools.length, classes.length]).toEqual([pairs.length, pairs.length]);
    return pools.map((pool, index) => [pool, classes[index]]);
  }

  it.each([
    ['v1beta1', 'v1'],
    ['v1', 'v1beta1'],
  ] as const)('and the stand-in agree from %s to %s', async (from, to) => {
    const pairs = samples(from, COUNT);
    const real = (await realPairs(pairs, to)).flat();
    const viewOf = ({ metadata: { name, annotations }, spec }) => meaningOf({ name, annotations, spec });
    for (const [index, object] of pairs.flat().entries()) {
      expect(viewOf(await convert(object, at(to, object), async () => undefined))).toEqual(viewOf(real[index]));
    }
  });

  it('and convert differ only where convert keeps what the webhook loses', async () => {
    const pairs = samples('v1beta1', COUNT);
    for (const [index, [pool, nodeClass]] of (await realPairs(pairs, 'v1')).entries()) {
      const ours = () => convertObjects(pairs[index], { to: 'v1' }).objects;
      if (nodeClass.spec.amiSelectorTerms[0].id === 'ami-placeholder') {
        expect(ours).toThrow('Ubuntu');
        continue;
      }
      nodeClass.spec.kubelet = JSON.parse(pool.metadata.annotations[KUBELET_ANNOTATION] ?? '{}');
      if (pairs[index][0].spec.disruption.consolidateAfter === 'Never') pool.spec.disruption.consolidateAfter = 'Never';
      const specsOf = (objects) => meaningOf(Object.fromEntries(objects.map(({ kind, spec }) => [kind, spec])));
      expect(specsOf(ours())).toEqual(specsOf([pool, nodeClass]));
    }
  });
});
