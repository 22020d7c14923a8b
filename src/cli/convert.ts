import { Option, type Command } from 'commander';
import { Problem, Refusal } from '../api/problem.ts';
import { encodeLike, replaceFiles } from '../clients/files.ts';
import { classSettingsOf, findValues, type ClassSettings } from '../karpenter/values/index.ts';
import { isObject, valueAt } from '../lib/json.ts';
import { readYaml, toYaml } from '../lib/yaml/index.ts';
import { locate } from '../repository/objects/documents.ts';
import { convertWithTerraform, TERRAFORM } from '../repository/convert-checkout.ts';
import { SKIPPED, type ConvertedFiles, type Unconverted } from '../repository/objects/index.ts';
import { isJson, listOf } from '../repository/objects/manifests.ts';
import { InputFiles, type InputFile } from './convert-input.ts';
import { addIdentityOptions, identityOf, type IdentityFlags } from './identity-options.ts';
import { readDocument, warn } from './input.ts';
import { printable, printLines, tell } from './output.ts';

interface Flags extends IdentityFlags {
  filename: string[];
  to: 'v1' | 'v1beta1';
  output: 'yaml' | 'json';
  inPlace?: boolean;
  check?: boolean;
  values?: string;
}

const MAX_SKIPPED_SHOWN = 5;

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
  refuseSharedStdin(flags, command);
  const classSettings = flags.values === undefined ? undefined : await readClassSettings(flags.values);
  const input = await InputFiles.read(flags.filename, !flags.inPlace && !flags.check);
  const result = await convertInput(input, flags, classSettings);
  withFewSkipped(result.warnings).forEach(warn);
  for (const file of result.unconverted) reportUnconverted(file);
  if (flags.check) return check(result);
  if (result.texts.size === 0 && result.unconverted.some(({ file }) => input.open(file)?.named)) {
    throw new Refusal('Nothing was converted. Make the edits above by hand.');
  }
  if (!flags.inPlace) return print(input.files, result, flags);
  const replacements = [...result.texts].map(([name, text]) => {
    const file = input.open(name) as InputFile;
    return { path: file.realPath, bytes: encodeLike(file, text) };
  });
  await replaceFiles(replacements);
  for (const name of result.texts.keys()) tell(`converted ${name}`);
}

function refuseSharedStdin({ filename, inPlace, values }: Flags, command: Command): void {
  if (!filename.includes('-') || !(inPlace || values === '-')) return;
  command.error(`error: '-f -' cannot be used with ${inPlace ? '--in-place' : "'--values -'"}`);
}

async function convertInput(input: InputFiles, flags: Flags, classSettings?: ClassSettings): Promise<ConvertedFiles> {
  try {
    return await convertWithTerraform(input.files, input.otherFiles(TERRAFORM), {
      to: flags.to,
      ...identityOf(flags),
      identityRemedy: "Pass --role NAME, --instance-profile NAME, or --values with Karpenter's Helm values.",
      classSettings,
      named: new Set(input.files.filter(({ named }) => named).map(({ name }) => name)),
      read: (name) => input.open(name)?.text,
    });
  } catch (error) {
    throw error instanceof Refusal ? new Refusal(error.message.replaceAll('\n', '\nerror: ')) : error;
  }
}

/** Hundreds of templates may name a label of Karpenter's, and would bury the warnings that matter. */
function withFewSkipped(warnings: string[]): string[] {
  const hidden = new Set(warnings.filter((warning) => warning.includes(SKIPPED)).slice(MAX_SKIPPED_SHOWN));
  const rest = `more files are skipped that are not YAML, and hold no old object: ${hidden.size}.`;
  return [...warnings.filter((warning) => !hidden.has(warning)), ...(hidden.size > 0 ? [rest] : [])];
}

function reportUnconverted({ file, line, reason, edits }: Unconverted): void {
  warn(`${file}:${line}: this file still has old objects, because ${reason}. Make these edits by hand:`);
  for (const edit of edits) tell(`  ${file}:${edit.line}: ${edit.text}`);
}

function check({ texts, unconverted }: ConvertedFiles): void {
  printLines([...new Set([...texts.keys(), ...unconverted.map(({ file }) => file)])].sort().map(printable));
  const causes = [
    texts.size > 0 && `${texts.size} of the files would change. Run with --in-place.`,
    unconverted.length > 0 && `${unconverted.length} of the files must be edited by hand, as listed above.`,
  ].filter(Boolean);
  if (causes.length > 0) throw new Refusal(causes.join(' '));
}

/** Only whole manifests can share a stream. A template or a patch is printed if it is the only file. */
function print(files: InputFile[], { texts, manifests, unconverted }: ConvertedFiles, flags: Flags): void {
  const whole = new Set(manifests.files);
  const [only] = files.length === 1 && whole.size === 0 && flags.output === 'yaml' ? texts.values() : [];
  if (only !== undefined) return void process.stdout.write(only);
  if (manifests.objects.length + texts.size + unconverted.length === 0) {
    const [cause, remedy] = ['there is no Kubernetes object in it', 'Name .yaml, .yml or .json manifests'];
    throw new Problem({
      code: 'InputEmpty',
      object: flags.filename.join(', ').replace(/^-$/, '<stdin>'),
      cause,
      remedy,
    });
  }
  for (const name of [...texts.keys()].filter((one) => !whole.has(one))) {
    warn(`${name} changes too, but is not printed, since it is not a whole manifest. Run with --in-place.`);
  }
  if (flags.output === 'json')
    return void process.stdout.write(`${JSON.stringify(listOf(manifests.objects), null, 2)}\n`);
  process.stdout.write(
    streamOf(files.filter(({ name }) => whole.has(name)).map(({ name, text }) => texts.get(name) ?? text)),
  );
}

function streamOf(texts: string[]): string {
  const ownLine = (text: string): string => text.replace(/^\uFEFF|\r(?=\n)/gm, '').replace(/[^\n]$/, '$&\n');
  // What was written may be a little more than what may be read.
  const budget = { entries: Infinity, aliasedValues: Infinity, aliasedCharacters: Infinity };
  const parts = texts.flatMap((text) =>
    readYaml(text, { budget })
      .filter((document) => document.separator + document.text !== '')
      .map((document) => {
        const { value, separator } = document;
        if (Array.isArray(value)) return { separator, text: toYaml(listOf(value)) };
        return { separator, text: isJson(document) && value !== null ? toYaml(value) : document.text };
      }),
  );
  return parts
    .map(({ separator, text }, index) => (ownLine(separator) || (index > 0 ? '---\n' : '')) + ownLine(text))
    .join('');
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
