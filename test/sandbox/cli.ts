import { resolve } from 'node:path';
import { Command } from 'commander';
import { shellQuoted } from './environment.ts';
import { controlsOf, down, up } from './launch.ts';
import { layoutOf } from './layout.ts';
import { parseOptions } from './options.ts';
import { readValuesFile } from './values-file.ts';

/** npm runs a script in the project's root, and says here where it was called. */
function fromCaller(path: string): string {
  return resolve(process.env.INIT_CWD ?? '.', path);
}

const program = new Command('sandbox').description('A local cluster and AWS account, with Karpenter installed.');

program
  .command('up')
  .description('start a sandbox, and print how to use it')
  .argument('<dir>', 'where it keeps its files')
  .option('--from <version>', 'the Karpenter release to install (default: 0.36.2)')
  .option('--install <way>', 'helm, or manifest for helm template | kubectl apply (default: helm)')
  .option('--namespace <name>', "Karpenter's namespace (default: karpenter)")
  .option('--release-name <name>', 'the Helm release (default: karpenter)')
  .option('--values <file>', 'more Helm values', (file) => readValuesFile(fromCaller(file)))
  .option('--nodes <count>', 'Karpenter nodes, each with one workload pod (default: 3)', Number)
  .option('--kubernetes <minor>', 'the Kubernetes minor (default: 1.29)')
  .option('--alias <alias>', 'the images of the default class, from Karpenter 1.0 (default: al2023@latest)')
  .option('--mirror <dir>', 'charts and templates (default: the miniature ones)', fromCaller)
  .option('--controllers <dir>', 'run DIR/<version>/karpenter in place of the stand-in', fromCaller)
  .option('--identity <kind>', 'irsa or pod-identity (default: irsa)')
  .option('--partition <name>', 'aws, aws-cn or aws-us-gov (default: aws)')
  .option('--region <name>', 'the AWS region (default: one of the partition)')
  .option('--cluster-name <name>', 'the EKS cluster (default: demo)')
  .option('--role-name <name>', "the controller's IAM role (default: <cluster>-karpenter)")
  .option('--no-stack', 'make the IAM resources without CloudFormation')
  .action(async (path: string, request: unknown) => {
    const dir = fromCaller(path);
    await up(dir, { options: parseOptions(request), outliveCaller: true }, (line) => console.error(line));
    console.log(`. ${shellQuoted(layoutOf(dir).env)}`);
  });

program
  .command('kubernetes')
  .description('move the control plane one minor up or down, and leave the nodes as they are')
  .argument('<dir>', 'the folder that was given to up')
  .argument('<minor>', 'such as 1.33')
  .action(async (path: string, minor: string) => {
    await controlsOf(fromCaller(path)).setKubernetes(minor);
    console.log(`The control plane runs Kubernetes ${minor}.`);
  });

program
  .command('down')
  .description('stop a sandbox, and keep only its logs')
  .argument('<dir>', 'the folder that was given to up')
  .action((path: string) => down(fromCaller(path)));

try {
  await program.parseAsync();
} catch (error) {
  console.error(`error: ${(error as Error).message}`);
  process.exitCode = 1;
}
