// What the arguments of AL2's bootstrap script become on AL2023.
import { isObject, sameJson, valueAt, type JsonObject } from '../../../lib/json.ts';
import { toYaml } from '../../../lib/yaml/index.ts';
import { withPath } from '../../values/tree.ts';
import type { Word } from './bootstrap-call.ts';

export interface TranslatedArguments {
  /** The class's spec, with the settings that it has fields for. */
  spec: JsonObject;
  /** The rest, as YAML. */
  nodeConfig: string | undefined;
  /** Such as `--max-pods to spec.kubelet.maxPods`. They name flags, and never a value. */
  moves: string[];
  faults: { line: number; text: string }[];
}

/** Karpenter tells nodeadm all that these say. The two for Docker do nothing since Kubernetes 1.24. */
const NOT_NEEDED = new Set(
  `--apiserver-endpoint --b64-cluster-ca --aws-api-retry-attempts --ip-family --service-ipv6-cidr
   --container-runtime --enable-docker-bridge --docker-config-json`.split(/\s+/),
);

/** The kubelet's flags that Karpenter has no field for, and that mean the same on any system. */
const PASSED_ON = new Set(
  `--node-labels --v --registry-qps --registry-burst --kube-api-qps --kube-api-burst --event-qps --event-burst
   --serialize-image-pulls --cpu-manager-policy --topology-manager-policy --container-log-max-size
   --container-log-max-files --allowed-unsafe-sysctls --pod-max-pids --runtime-request-timeout`.split(/\s+/),
);
const SWITCHES = ['--serialize-image-pulls', '--cpu-cfs-quota'];
const UNREGISTERED_TAINT = /^karpenter\.sh\/unregistered(=true)?:NoExecute$/;

/** Undefined for a value that the class's schema would refuse. */
type Parser = (text: string) => unknown;

const integer =
  (most: number): Parser =>
  (text) =>
    /^(0|[1-9]\d*)$/.test(text) && Number(text) <= most ? Number(text) : undefined;
const count = integer(2 ** 31 - 1);

const pairs =
  (key: RegExp, separator: string, value: RegExp): Parser =>
  (text) => {
    const entries = text.split(',').map((entry) => entry.split(separator));
    const isValid = entries.every(([k = '', v = '', more]) => key.test(k) && value.test(v) && more === undefined);
    return isValid ? Object.fromEntries(entries as [string, string][]) : undefined;
  };
const SIGNAL = /^(memory\.available|(node|image)fs\.(available|inodesFree)|pid\.available)$/;
const reserved = pairs(/^(cpu|memory|ephemeral-storage|pid)$/, '=', /^\d+(\.\d+)?([KMGTPE]i|[mkMGTPE])?$/);
const thresholds = pairs(SIGNAL, '<', /^(\d{1,2}(\.\d{1,2})?%|100%|\d+(\.\d+)?([KMGTPE]i|[kMGTPE])?)$/);

const KUBELET_FIELDS = new Map<string, [field: string, parse: Parser]>([
  ['--max-pods', ['maxPods', count]],
  ['--pods-per-core', ['podsPerCore', count]],
  ['--system-reserved', ['systemReserved', reserved]],
  ['--kube-reserved', ['kubeReserved', reserved]],
  ['--eviction-hard', ['evictionHard', thresholds]],
  ['--eviction-soft', ['evictionSoft', thresholds]],
  ['--eviction-soft-grace-period', ['evictionSoftGracePeriod', pairs(SIGNAL, '=', /^(\d+(h|m|s))+$/)]],
  ['--eviction-max-pod-grace-period', ['evictionMaxPodGracePeriod', count]],
  ['--image-gc-high-threshold', ['imageGCHighThresholdPercent', integer(100)]],
  ['--image-gc-low-threshold', ['imageGCLowThresholdPercent', integer(100)]],
  ['--cpu-cfs-quota', ['cpuCFSQuota', (text) => (/^(true|false)$/.test(text) ? text === 'true' : undefined)]],
  ['--cluster-dns', ['clusterDNS', (text) => (/^[\da-f.:]+(,[\da-f.:]+)*$/i.test(text) ? text.split(',') : undefined)]],
]);

export function translateArguments(words: Word[], line: number, spec: JsonObject): TranslatedArguments {
  return new Translator(spec, line).translate(words);
}

class Translator {
  private spec: JsonObject;
  private nodeConfig: JsonObject = {};
  private readonly flags: string[] = [];
  private readonly moves: string[] = [];
  private readonly faults: TranslatedArguments['faults'] = [];
  private readonly callLine: number;
  private line: number;
  private needsMaxPods = false;

  constructor(spec: JsonObject, line: number) {
    this.spec = spec;
    this.callLine = this.line = line;
  }

  translate(words: Word[]): TranslatedArguments {
    const rest = [...words];
    const seen = new Set<string>();
    for (let word; (word = rest.shift());) {
      this.line = word.line;
      const flag = word.text?.startsWith('-') ? word.text : undefined;
      const name = flag === undefined ? "the cluster's name" : nameOf(flag);
      if (seen.has(name)) this.fault(`${name} is given twice`);
      else if (flag !== undefined) this.option(flag, rest.shift()?.text);
      seen.add(name);
    }
    this.line = this.callLine;
    this.checkKubelet();
    const { spec, moves, faults, flags } = this;
    const config = withPath(this.nodeConfig, ['kubelet', 'flags'], flags.length > 0 ? flags : undefined);
    const document = { apiVersion: 'node.eks.aws/v1alpha1', kind: 'NodeConfig', spec: config };
    return { spec, nodeConfig: Object.keys(config).length > 0 ? toYaml(document) : undefined, moves, faults };
  }

  private option(flag: string, value: string | undefined): void {
    if (NOT_NEEDED.has(flag)) return;
    if (value === undefined) return this.fault(`the value of ${nameOf(flag)} is not written out`);
    switch (flag) {
      case '--kubelet-extra-args':
        return this.kubeletArguments(value);
      case '--dns-cluster-ip':
        return this.kubeletFlag('--cluster-dns', value, flag);
      case '--use-max-pods':
        return void (this.needsMaxPods = value !== 'true');
      case '--local-disks':
        return this.localDisks(value);
      default:
        return this.fault(`${nameOf(flag)} has no certain counterpart`);
    }
  }

  private localDisks(mode: string): void {
    if (mode === 'raid0') return this.set(['instanceStorePolicy'], 'RAID0', '--local-disks');
    if (mode !== 'mount' || this.spec.instanceStorePolicy) return this.unknownValue('--local-disks');
    this.nodeConfig = { instance: { localStorage: { strategy: 'Mount' } } };
    this.moves.push('--local-disks to a NodeConfig');
  }

  private kubeletArguments(text: string): void {
    const rest = text.split(/\s+/).filter(Boolean);
    for (let word; (word = rest.shift());) {
      const [flag = '', given] = word.split(/=(.*)/s);
      const hasNextAsValue = given === undefined && !SWITCHES.includes(flag) && !rest[0]?.startsWith('-');
      const value = hasNextAsValue ? rest.shift() : (given ?? 'true');
      this.kubeletFlag(flag, value?.replace(/^"(.*)"$/, '$1') ?? '');
    }
  }

  private kubeletFlag(flag: string, value: string, name: string = nameOf(flag)): void {
    const [field, parse] = KUBELET_FIELDS.get(flag) ?? [];
    if (field && parse) return this.set(['kubelet', field], parse(value), name);
    if (flag === '--register-with-taints') {
      // As a flag it would also take the place of the taints that Karpenter sets.
      if (!UNREGISTERED_TAINT.test(value)) this.fault(`${name} belongs in the NodePool's taints`);
    } else if (!PASSED_ON.has(flag)) this.fault(`${name}, for the kubelet, has no certain counterpart`);
    else if (!/^[\w.,:=/*-]+$/.test(value)) this.unknownValue(name);
    else {
      this.flags.push(`${flag}=${value}`);
      this.moves.push(`${name} to a NodeConfig`);
    }
  }

  private set(path: string[], value: unknown, flag: string): void {
    const [present, field] = [valueAt(this.spec, path), ['spec', ...path].join('.')];
    if (value === undefined) return this.unknownValue(flag);
    if (present !== undefined && !sameJson(present, value)) return this.fault(`${flag} disagrees with ${field}`);
    this.spec = withPath(this.spec, path, value);
    this.moves.push(`${flag} to ${field}`);
  }

  /** What holds only between several settings. The last two are rules of the class's schema. */
  private checkKubelet(): void {
    const kubelet = isObject(this.spec.kubelet) ? this.spec.kubelet : {};
    const keysOf = (value: unknown): string[] => Object.keys(isObject(value) ? value : {}).sort();
    if (this.needsMaxPods && kubelet.maxPods === undefined) {
      this.fault('--use-max-pods is off, and neither --max-pods nor spec.kubelet.maxPods gives a number');
    }
    if (!sameJson(keysOf(kubelet.evictionSoft), keysOf(kubelet.evictionSoftGracePeriod))) {
      this.fault('--eviction-soft and --eviction-soft-grace-period do not name the same signals');
    }
    if (Number(kubelet.imageGCHighThresholdPercent) <= Number(kubelet.imageGCLowThresholdPercent)) {
      this.fault('--image-gc-high-threshold is not above --image-gc-low-threshold');
    }
  }

  private unknownValue(flag: string): void {
    this.fault(`the value of ${flag} has no certain counterpart`);
  }

  private fault(text: string): void {
    this.faults.push({ line: this.line, text });
  }
}

/** Anything but a flag's own name may be a secret. */
function nameOf(word: string): string {
  return /^--[a-z][a-z\d-]{0,40}(?==|$)/.exec(word)?.[0] ?? 'an argument';
}
