import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { parse } from 'yaml';
import { familyOfClass, parametersOf, parseAlias, pinOfImage } from '../../../src/karpenter/images/alias.ts';
import { changeOfClass, withClassFields } from '../../../src/karpenter/images/class-change.ts';

const AL2023 = 'al2023@v20260801';
const BOTTLEROCKET = 'bottlerocket@v1.49.0';
const CALL = '/etc/eks/bootstrap.sh demo';

const on = (alias, more = {}) => ({ role: 'nodes', amiSelectorTerms: [{ alias }], ...more });
const script = (...lines) => `#!/bin/bash\n${lines.join('\n')}\n`;
const archive = (...parts) =>
  `MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary="//"\n\n${parts.map(([type, body]) => `--//\nContent-Type: ${type}\n\n${body}\n`).join('')}--//--\n`;

function change(spec, alias = AL2023) {
  const { after, before, notes } = changeOfClass(spec, alias);
  expect(withClassFields(withClassFields(spec, after), before)).toEqual(spec);
  const { amiSelectorTerms, ...others } = after;
  const said = notes.map(({ kind, line, text }) => `${kind}${line ? ` ${line}` : ''}: ${text}`);
  return { after, others, said, result: withClassFields(spec, after) };
}
const fromAl2 = (userData, more = {}) => change(on('al2@v20251101', { userData, ...more }));

describe('aliases', () => {
  test.each(['al2023', 'al2023@', 'ubuntu@latest', 'constructor@1', 'windows2022@v1', 'al2@a/../b', 'al2@v1@v2'])(
    '%s is none',
    (text) => expect(parseAlias(text)).toBeUndefined(),
  );

  test.each([
    [
      AL2023,
      'eks/optimized-ami/1.32/amazon-linux-2023/arm64/standard/amazon-eks-node-al2023-arm64-standard-1.32-v20260801',
    ],
    ['al2023@latest', 'eks/optimized-ami/1.32/amazon-linux-2023/x86_64/neuron/recommended'],
    ['al2@v20251101', 'eks/optimized-ami/1.32/amazon-linux-2-gpu/amazon-eks-gpu-node-1.32-v20251101'],
    [BOTTLEROCKET, 'bottlerocket/aws-k8s-1.32-nvidia/x86_64/1.49.0'],
    ['windows2022@latest', 'ami-windows-latest/Windows_Server-2022-English-Core-EKS_Optimized-1.32'],
  ])('%s reads %s', (alias, path) => {
    expect(parametersOf(parseAlias(alias), '1.32').map(({ name }) => name)).toContain(`/aws/service/${path}/image_id`);
  });

  test("a pin is read from an image's name, and amiFamily wins over the alias", () => {
    expect(pinOfImage('bottlerocket', 'bottlerocket-aws-k8s-1.33-x86_64-v1.49.0-5ed15786')).toBe(BOTTLEROCKET);
    expect(pinOfImage('al2023', 'amazon-eks-node-al2023-x86_64-standard-1.33-v20260801')).toBe(AL2023);
    expect([on(AL2023), on(AL2023, { amiFamily: 'Custom' })].map(familyOfClass)).toEqual(['al2023', 'custom']);
  });
});

describe('within a family', () => {
  test('only the selector changes, whatever the user data is', () => {
    const { after, said } = change(on('al2023@v20250101', { amiFamily: 'AL2023', userData: script(CALL) }));
    expect([after, said]).toEqual([{ amiSelectorTerms: [{ alias: AL2023 }] }, []]);
  });

  test('nothing changes in a class that has the alias', () => expect(change(on(AL2023)).after).toEqual({}));
});

describe('a plain call of bootstrap.sh', () => {
  test.each([
    ["--kubelet-extra-args '--max-pods=58'", { kubelet: { maxPods: 58 } }],
    [
      '--use-max-pods false --kubelet-extra-args "--max-pods 58 --cpu-cfs-quota"',
      { kubelet: { maxPods: 58, cpuCFSQuota: true } },
    ],
    [
      '--kubelet-extra-args \'--kube-reserved="cpu=1,memory=1Gi"\'',
      { kubelet: { kubeReserved: { cpu: '1', memory: '1Gi' } } },
    ],
    [
      "--kubelet-extra-args '--eviction-hard=nodefs.available<10%'",
      { kubelet: { evictionHard: { 'nodefs.available': '10%' } } },
    ],
    [
      '\\\n  --dns-cluster-ip 169.254.20.10 \\\n  --local-disks raid0',
      { kubelet: { clusterDNS: ['169.254.20.10'] }, instanceStorePolicy: 'RAID0' },
    ],
    ['--apiserver-endpoint "$URL" --b64-cluster-ca "${CA}" --container-runtime containerd # joins', {}],
  ])('%s', (args, fields) => {
    const { others, said } = fromAl2(script('set -ex', `${CALL} ${args}`));
    expect(others).toEqual({ ...fields, userData: null });
    expect(said).toEqual([expect.stringMatching(/^Translated 3: the run removes the call/)]);
  });

  test('a variable without quotes is read only if the script sets it once, to one word', () => {
    expect(fromAl2(script('CA=LS0tLS1=', `${CALL} --b64-cluster-ca $CA`)).others).toEqual({ userData: null });
    for (const earlier of [[], ['CA="a --dns-cluster-ip 1.1.1.1"'], ['CA=a', 'read CA']])
      expect(fromAl2(script(...earlier, `${CALL} --b64-cluster-ca $CA`)).said[0]).toMatch(/^Refused/);
  });

  test('flags with no field become a NodeConfig', () => {
    const { result } = fromAl2(script(`${CALL} --local-disks mount --kubelet-extra-args '--node-labels=team=a --v 4'`));
    expect(parse(result.userData)).toEqual({
      apiVersion: 'node.eks.aws/v1alpha1',
      kind: 'NodeConfig',
      spec: {
        instance: { localStorage: { strategy: 'Mount' } },
        kubelet: { flags: ['--node-labels=team=a', '--v=4'] },
      },
    });
  });

  test('the rest of the script stays, beside the NodeConfig', () => {
    const { result, said } = fromAl2(script('sysctl -w a=1', 'sysctl -w b=2', `${CALL} --kubelet-extra-args --v=4`));
    expect(result.userData).toBe(`MIME-Version: 1.0
Content-Type: multipart/mixed; boundary="BOUNDARY"

--BOUNDARY
Content-Type: text/x-shellscript; charset="us-ascii"

#!/bin/bash
sysctl -w a=1
sysctl -w b=2

--BOUNDARY
Content-Type: application/node.eks.aws

apiVersion: node.eks.aws/v1alpha1
kind: NodeConfig
spec:
  kubelet:
    flags:
      - --v=4

--BOUNDARY--
`);
    expect(said[1]).toBe('Unchecked 2: a shell script, up to line 3, is kept as it is');
  });

  test.each(['\n', '\r\n'])('in an archive with the line end %j, the other parts keep their text', (end) => {
    const config = ['text/cloud-config', '#cloud-config\npackages: [jq]'];
    const text = archive(config, ['text/x-shellscript', script(`${CALL} \\`, '--dns-cluster-ip 10.0.0.10')]);
    const { others } = fromAl2(text.replaceAll('\n', end));
    expect(others).toEqual({ userData: archive(config).replaceAll('\n', end), kubelet: { clusterDNS: ['10.0.0.10'] } });
  });

  test('it joins the settings that the class has, and the way back takes out only its own', () => {
    const { others } = fromAl2(script(`${CALL} --kubelet-extra-args --max-pods=58`), { kubelet: { podsPerCore: 8 } });
    expect(others.kubelet).toEqual({ maxPods: 58 });
  });

  test('a Custom class is handed to Karpenter', () => {
    const userData = script(`${CALL} --kubelet-extra-args --register-with-taints=karpenter.sh/unregistered:NoExecute`);
    const { others } = change({ amiFamily: 'Custom', amiSelectorTerms: [{ id: 'ami-1' }], userData });
    expect(others).toEqual({ amiFamily: 'AL2023', userData: null });
  });
});

describe('what is not certain', () => {
  test.each([
    [script('if true; then', CALL, 'fi'), /^Refused 3: .*line 4 runs after it/],
    [script(CALL, 'systemctl restart kubelet'), /^Refused 2: .*line 3 runs after it/],
    [script('test -f /x &&', '# why', CALL), /^Refused 4: .*depends on the line before/],
    [script('test -f /x && exit 0', CALL), /^Refused 3: .*line 2 may skip it/],
    [script('export DNS_CLUSTER_IP=1.1.1.1', CALL), /^Refused 3: .*line 2 may/],
    [script('. /etc/profile.d/x.sh', CALL), /^Refused 3: .*line 2 may/],
    [script('cat >/x <<EOF', CALL, 'EOF'), /^Refused 3/],
    [script(`${CALL} --dns-cluster-ip $(cat /x)`), /^Refused 2: .*the shell works out/],
    [script(`${CALL} | tee /log`), /^Refused 2: .*joined to another command/],
    [script(`${CALL}#x; reboot`), /^Refused 2/],
    [script(`${CALL} --kubelet-extra-args "--max-pods=$N"`), /^Refused 2: .*--kubelet-extra-args is not written out/],
    [script(`${CALL} "$MORE"`), /^Refused 2: .*name is given twice/],
    [script(`${CALL} \\`, '--containerd-config-file /x'), /^Refused 3: .*--containerd-config-file has no certain/],
    [script(`${CALL} --kubelet-extra-args --cgroup-driver=cgroupfs`), /--cgroup-driver, for the kubelet, has no/],
    [script(`${CALL} --kubelet-extra-args --register-with-taints=a:NoSchedule`), /the NodePool's taints/],
    [script(`${CALL} --kubelet-extra-args --max-pods=-1`), /value of --max-pods/],
    [script(`${CALL} --kubelet-extra-args '--eviction-soft=memory.available<1Gi'`), /same signals/],
    [script(`${CALL} --use-max-pods false`), /--use-max-pods is off/],
    [script(CALL, CALL), /^Refused 2: \/etc\/eks\/bootstrap.sh only fails/],
    [script("sed -i '2a x' /etc/eks/bootstrap.sh"), /^Refused 2: \/etc\/eks\/bootstrap.sh only fails/],
    [script('', 'jq . /etc/kubernetes/kubelet/kubelet-config.json'), /^Refused 3: kubelet-config.json is not on/],
    [archive(['text/cloud-config', 'runcmd:\n- amazon-linux-extras install x']), /^Refused 8: amazon-linux-extras/],
    [archive(['text/x-shellscript\nContent-Transfer-Encoding: base64', 'IyE=']), /^Refused 8: this part is encoded/],
    [archive(['text/x-shellscript', 'true']).replace('--//--', ''), /^Refused 1: it is not a whole MIME archive/],
    [archive(['text/x-shellscript\n#!/bin/bash', 'true']), /^Refused 1: it is not a whole MIME archive/],
    ['#cloud-config\npackages: [jq]\n', /^Refused 1: AL2 takes it for a script/],
    [script('#'.repeat(20_000)), /^Refused: it is longer than/],
  ])('%#: it is refused by its line, and nothing is translated', (userData, said) => {
    const found = fromAl2(userData);
    expect(found.said[0]).toMatch(said);
    expect(found.others).toEqual({});
  });

  test('a flag that disagrees with the class is refused', () => {
    const { said } = fromAl2(script(`${CALL} --kubelet-extra-args --max-pods=58`), { kubelet: { maxPods: 110 } });
    expect(said).toEqual([expect.stringContaining('--max-pods disagrees with spec.kubelet.maxPods')]);
  });

  test.each([
    [script('# was: /etc/eks/bootstrap.sh', 'yum install -y jq'), ['Unchecked 3: a shell script is kept as it is']],
    [
      script('. /etc/os-release', '[ $VERSION = 2 ] && amazon-linux-extras install x'),
      [expect.stringMatching(/^Unchecked 3: amazon/)],
    ],
    ['apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\n', []],
  ])('%#: it is kept', (userData, said) => expect(fromAl2(userData)).toMatchObject({ said, result: { userData } }));

  test('a script that also reads as YAML is declared a script', () => {
    const userData = script('echo "role: worker" > /etc/role');
    const { result, said } = fromAl2(userData);
    expect(result.userData).toContain(`text/x-shellscript; charset="us-ascii"\n\n${userData}`);
    expect(said[0]).toMatch(/^Translated 1/);
  });

  test('a Custom class that joins in its own way stays Custom, with its user data untouched', () => {
    const { others, said } = fromAl2(script('echo "a: b" | /opt/join'), { amiFamily: 'Custom' });
    expect([others, said.at(-1)]).toEqual([{}, expect.stringMatching(/^Unchecked: amiFamily stays Custom/)]);
  });
});

describe('other families', () => {
  const volume = (deviceName, ebs) => ({ deviceName, ebs });

  test('are refused with user data, and allowed without', () => {
    expect(change(on(AL2023, { userData: script('true') }), BOTTLEROCKET).said).toEqual([
      expect.stringMatching(/^Refused/),
    ]);
    expect(change(on(AL2023, { amiFamily: 'AL2023' }), BOTTLEROCKET)).toMatchObject({
      others: { amiFamily: 'Bottlerocket' },
      said: [],
    });
    expect(change(on(AL2023), 'windows2022@latest').said).toEqual([expect.stringMatching(/^Refused/)]);
  });

  test("the volume for pods moves to Bottlerocket's second device, and back", () => {
    const ebs = { volumeSize: '200Gi', volumeType: 'io2', iops: 9000, encrypted: true };
    const { result } = change(on(AL2023, { blockDeviceMappings: [volume('/dev/xvda', ebs)] }), BOTTLEROCKET);
    expect(result.blockDeviceMappings).toEqual([
      volume('/dev/xvda', { volumeSize: '4Gi', volumeType: 'gp3', encrypted: true }),
      volume('/dev/xvdb', ebs),
    ]);
    expect(change(result).result.blockDeviceMappings).toEqual([volume('/dev/xvda', ebs)]);
  });

  test.each([
    [AL2023, [volume('/dev/xvda', { volumeSize: '50Gi' }), volume('/dev/xvdb', { volumeSize: '1Ti' })], BOTTLEROCKET],
    [BOTTLEROCKET, [volume('/dev/xvdb', { snapshotID: 'snap-1', volumeSize: '50Gi' })], AL2023],
    [BOTTLEROCKET, [volume('/dev/xvda', { volumeSize: '4Gi' })], AL2023],
    [BOTTLEROCKET, [volume('/dev/xvdb', { volumeSize: '10Gi' })], AL2023],
  ])('%#: other devices are refused', (from, blockDeviceMappings, to) => {
    expect(change(on(from, { blockDeviceMappings }), to).said).toEqual([expect.stringMatching(/^Refused.*xvdb/)]);
  });
});

describe('any user data', () => {
  const SECRET = 'hunter2';
  const pieces = fc.constantFrom(
    ...[`\n${CALL} `, `\n${CALL} `, '\n', ' ', ' ', "'", '"', '\\\n', '$X', '#', ': ', '\nfi', '--kubelet-extra-args '],
    ...['--max-pods=5', '--v=4', '--dns-cluster-ip ', '--b64-cluster-ca ', '--node-labels=', '--token=', '\n--//\n'],
    ...[SECRET, `\necho ${SECRET}`],
  );
  const scripts = fc.array(pieces, { maxLength: 10 }).map((all) => script(all.join('')));
  const texts = fc.oneof(
    scripts,
    scripts.map((body) => archive(['text/x-shellscript', body])),
    fc.string({ unit: 'binary' }),
  );

  test('can be put back, is never quoted, and once translated neither calls bootstrap.sh nor changes again', () => {
    let translated = 0;
    const property = fc.property(texts, (userData) => {
      const { said, result, others } = fromAl2(userData);
      expect(said.join().replace(/--[\w-]+/g, '')).not.toContain(SECRET);
      if (said.some((text) => text.startsWith('Refused'))) return void expect(others).toEqual({});
      translated += Number(said.some((text) => text.includes('removes the call')));
      expect(result.userData ?? '').not.toMatch(/^[^#\n]*bootstrap\.sh/m);
      expect(change({ ...result, amiSelectorTerms: [{ alias: 'al2@latest' }] }).others).toEqual({});
    });
    fc.assert(property, { numRuns: 600 });
    expect(translated).toBeGreaterThan(0);
  });

  test('gives the same settings however the shell quotes and breaks the call', () => {
    const spelled = (word) =>
      fc.constantFrom(
        `'${word}'`,
        `"${word}"`,
        `'${word.slice(0, 3)}'"${word.slice(3)}"`,
        `"${word.slice(0, 3)}\\\n${word.slice(3)}"`,
      );
    const words = ['demo', '--kubelet-extra-args', '--max-pods=7 --pods-per-core 2', '--dns-cluster-ip', '10.0.0.10'];
    const gap = fc.constantFrom(' ', '\t', ' \\\n', ' \\\n    ');
    const calls = fc.tuple(...words.flatMap((word) => [gap, spelled(word)]));
    const kubelet = { maxPods: 7, podsPerCore: 2, clusterDNS: ['10.0.0.10'] };
    fc.assert(
      fc.property(calls, (all) => {
        expect(fromAl2(script(`/etc/eks/bootstrap.sh${all.join('')}`)).others).toEqual({ userData: null, kubelet });
      }),
    );
  });
});
