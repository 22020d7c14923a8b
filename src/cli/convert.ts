import { Option, type Command } from 'commander';
import { Problem, Refusal } from '../api/problem.ts';
import { convertObjects, isConvertible, type Conversion } from '../karpenter/conversion/index.ts';
import { classSettingsOf, findValues, type ClassSettings } from '../karpenter/values/index.ts';
import { isObject, valueAt } from '../lib/json.ts';
import { ConvertedFiles, listOf } from './convert-output.ts';
import { addIdentityOptions, identityOf, type IdentityFlags } from './identity-options.ts';
import { encodeLike, replaceFiles } from '../clients/files.ts';
import { locate } from '../repository/objects/documents.ts';
import { readDocument, warn } from './input.ts';
import { readManifestFiles, type Manifest, type ManifestFile } from './manifest-files.ts';
import { printable, printLines, tell } from './output.ts';

interface Flags extends IdentityFlags {
  filename: string[];
  to: 'v1' | 'v1beta1';
  output: 'yaml' | 'json';
  inPlace?: boolean;
  check?: boolean;
  values?: string;
}

const EXAMPLES = `
The manifests go to stdout, with their comments. Warnings go to stderr. A refusal writes nothing.

Examples:
  karpenter-upgrade convert -f pools.yaml > pools-v1.yaml
  karpenter-upgrade convert -f clusters/prod --in-place
  kubectl get provisioners,awsnodetemplates -o yaml | karpenter-upgrade convert -f - --role KarpenterNodeRole-demo`;

export function define(command: Command): void {
  const addPath = (path: string, paths: string[] = []): string[] => [...paths, path];
  command
    .requiredOption('-f, --filename <path>', 'a file, a directory, or - for standard input; may be repeated', addPath)
    .addOption(new Option('--to <version>', 'the API version to write').choices(['v1', 'v1beta1']).default('v1'))
    .addOption(new Option('-o, --output <format>', 'json prints one List').choices(['yaml', 'json']).default('yaml'))
    .addOption(new Option('--in-place', 'change the files, and print nothing').conflicts(['output', 'check']))
    .addOption(new Option('--check', 'list the files that would change, and exit 2 if any would').conflicts('output'));
  addIdentityOptions(command)
    .option('--values <file>', "Karpenter's Helm values, for the global tags, default profile and pod density")
    .addHelpText('after', EXAMPLES)
    .action(convert);
}

async function convert(flags: Flags, command: Command): Promise<void> {
  if (flags.filename.includes('-') && (flags.inPlace || flags.values === '-')) {
    command.error(`error: '-f -' cannot be used with ${flags.inPlace ? '--in-place' : "'--values -'"}`);
  }
  const classSettings = flags.values === undefined ? undefined : await readClassSettings(flags.values);
  const files = await readManifestFiles(flags.filename, {
    relevant: /karpenter\.(sh|k8s\.aws)/,
    onlyRelevant: Boolean(flags.inPlace ?? flags.check),
    onSkip: warn,
  });
  const manifests = files.flatMap((file) => file.manifests);
  const conversion = convertManifests(manifests, flags, classSettings);
  conversion.warnings.forEach(warn);
  if (!manifests.some(({ object }) => isConvertible(object))) {
    warn('the input has no Provisioner, AWSNodeTemplate, NodePool or EC2NodeClass.');
  }
  if (flags.output === 'json') process.stdout.write(`${JSON.stringify(listOf(conversion.objects), null, 2)}\n`);
  else await deliver(files, new ConvertedFiles(manifests, conversion), flags);
}

function convertManifests(manifests: Manifest[], flags: Flags, classSettings?: ClassSettings): Conversion {
  if (manifests.length === 0 && !flags.check && !flags.inPlace) {
    const [cause, remedy] = ['there is no Kubernetes object in it', 'Name .yaml, .yml or .json manifests'];
    throw new Problem({
      code: 'InputEmpty',
      object: flags.filename.join(', ').replace(/^-$/, '<stdin>'),
      cause,
      remedy,
    });
  }
  const at = (index: number): Manifest => manifests[index] as Manifest;
  try {
    return convertObjects(
      manifests.map(({ object }) => object),
      {
        to: flags.to,
        ...identityOf(flags),
        identityRemedy: "Pass --role NAME, --instance-profile NAME, or --values with Karpenter's Helm values.",
        classSettings,
        fileOf: (index) => at(index).document.file,
        locate: (index, path) => locate(at(index).document, [...at(index).path, ...path]),
      },
    );
  } catch (error) {
    throw error instanceof Refusal ? new Refusal(error.message.replaceAll('\n', '\nerror: ')) : error;
  }
}

async function deliver(files: ManifestFile[], converted: ConvertedFiles, flags: Flags): Promise<void> {
  const changed = files.filter((file) => converted.changes(file));
  if (flags.check) {
    printLines(changed.map(({ source }) => printable(source.name)));
    if (changed.length > 0) throw new Refusal(`${changed.length} of the files would change. Run with --in-place.`);
  } else if (flags.inPlace) {
    // Should the machine stop between two renames, kubelet settings are in two files and not in none.
    const ordered = changed.toSorted((a, b) => Number(converted.changesClass(b)) - Number(converted.changesClass(a)));
    await replaceFiles(
      ordered.map((file) => ({ path: file.realPath, bytes: encodeLike(file.source, converted.text(file)) })),
    );
    for (const { source } of changed) tell(`converted ${source.name}`);
  } else process.stdout.write(converted.stream(files).replace(/^\uFEFF|\r(?=\n)/gm, ''));
}

async function readClassSettings(file: string): Promise<ClassSettings> {
  const document = await readDocument(file);
  const [path, other] = isObject(document.value) ? findValues(document.value) : [];
  const values = path && valueAt(document.value, path);
  if (isObject(values) && !other) return classSettingsOf(values);
  const cause = `it holds ${other ? 'more than one set of' : 'no'} values of Karpenter's chart`;
  const remedy = "Pass the output of `helm get values` for Karpenter's release";
  throw new Problem({ code: 'InputInvalid', object: locate(document), cause, remedy });
}
