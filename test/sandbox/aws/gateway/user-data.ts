import { parse } from 'yaml';
import type { LaunchRequest } from '../../contracts.ts';

type Registration = LaunchRequest['node'];

const NODE_CONFIG = /^apiVersion: node\.eks\.aws[^]*?(?=^--\/\/)/gm;

/** The family that Karpenter wrote the user data for. Its own part comes last. */
export function bootstrapIn(userData: string): string | undefined {
  const [nodeadm, script] = [userData.lastIndexOf('kind: NodeConfig'), userData.lastIndexOf('/etc/eks/bootstrap.sh')];
  if (nodeadm === script) return undefined;
  return nodeadm > script ? 'al2023' : 'al2';
}

/** What a kubelet would register with, from the user data that Karpenter writes for AL2 or AL2023. */
export function registrationIn(userData: string): Registration {
  const flag = (name: string): string[] =>
    [...userData.matchAll(new RegExp(`--${name}="?([^"'\\s]*)`, 'g'))].flatMap(([, value = '']) =>
      value.split(',').filter(Boolean),
    );
  const labels = Object.fromEntries(flag('node-labels').map((pair) => pair.split('=')));
  const nodeConfigs = userData.match(NODE_CONFIG);
  if (nodeConfigs) {
    // nodeadm merges them in order, and the last wins.
    const configs = nodeConfigs.map((text) => parse(text).spec?.kubelet?.config);
    const { registerWithTaints = [], maxPods } = Object.assign({}, ...configs);
    return { labels, taints: registerWithTaints, maxPods };
  }
  const taints = flag('register-with-taints').map((text) => {
    const [, key = '', value, effect = ''] = /^([^=:]*)(?:=(.*))?:(\w+)$/.exec(text) ?? [];
    return { key, effect, ...(value && { value }) };
  });
  return { labels, taints, maxPods: flag('max-pods').map(Number).at(-1) };
}
