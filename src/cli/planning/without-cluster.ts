import { messageOf } from '../../api/problem.ts';
import { goalOf, type Spec } from '../../api/spec.ts';
import { templateFromMirror } from '../../clients/source/mirror.ts';
import { TemplateServer } from '../../clients/source/templates.ts';
import { updateStack } from '../../features/aws/update-stack.ts';
import { nodesReplaced } from '../../features/findings.ts';
import { replaceNodes } from '../../features/nodes/replace/replace-nodes.ts';
import { eraOf, hasConversionWebhook, minorOf, resolveVersion } from '../../karpenter/releases.ts';
import { obstaclesAhead } from '../../plan/acceptance.ts';
import { findingsWithoutCluster, outlinePlan } from '../../plan/assumed/outline.ts';
import { impliedTarget, routeOf } from '../../plan/route.ts';
import { tell } from '../output.ts';
import { cacheDirFrom, sourceSettingsFrom } from '../source-options.ts';
import { reportOfOutline, type PlanReport } from './report.ts';

export interface Question {
  spec: Spec;
  from: string;
  kubernetes: string | undefined;
}

function assumptionAbout(from: string): string {
  const lines = ['a healthy install by Helm, with the role and stack of its release'];
  if (hasConversionWebhook(from)) lines.push('its conversion webhook is on');
  if (eraOf(from) === 'alpha+beta') lines.push('no Provisioner is left');
  return lines.join('; ');
}

/** With no cluster the nodes have no names, but a hop that replaces them must still say so. */
function withReplacements(report: PlanReport): PlanReport {
  const hops = report.hops.map((hop) => {
    const nodes = report.steps
      .filter((step) => step.hop === hop.version && step.name === replaceNodes.kind)
      .map(({ description }) => ({ code: nodesReplaced.code, why: description, names: [] }));
    return nodes.length > 0 ? { ...hop, nodes } : hop;
  });
  return { ...report, hops };
}

/** `options` are the command's, and say where the mirror and the cache are. */
export async function planWithoutCluster(question: Question, options: unknown): Promise<PlanReport> {
  const { spec, kubernetes } = question;
  const from = resolveVersion(question.from);
  if (!question.from.endsWith(from)) {
    tell(`note: --from ${question.from} is taken as ${from}. An earlier patch may need one more hop.`);
  }
  if (goalOf(spec) !== spec.targetVersion)
    tell("note: Images and Kubernetes can be planned only with a cluster, so this shows Karpenter's hops alone.");
  const target = spec.targetVersion ?? impliedTarget(from, spec.kubernetes?.version ?? kubernetes);
  const route = routeOf(from, resolveVersion(target));
  const findings = findingsWithoutCluster({ route, kubernetes, acceptRisks: spec.acceptRisks });
  const blocked = obstaclesAhead(findings, route.direction, spec).length > 0;
  const outline = { route, findings, ...outlinePlan(route, spec, new Date()) };
  const report = withReplacements(reportOfOutline(outline, spec, blocked, assumptionAbout(from)));
  const templates = await templatesAtHand(route.hops.length > 0 ? [from, ...route.hops] : [], options);
  if (templates.size === 0) return report;
  try {
    return await withAwsDetails(report, templates);
  } catch (error) {
    tell(`warning: IAM and stack details are left out, since a template cannot be used: ${messageOf(error)}`);
    return report;
  }
}

async function templatesAtHand(versions: string[], options: unknown): Promise<Map<string, string>> {
  const settings = sourceSettingsFrom(options);
  const cache = new TemplateServer(settings, cacheDirFrom(options));
  const mirror = settings.templateUrl ? undefined : settings.mirror;
  const templates = new Map<string, string>();
  for (const version of versions) {
    const reading = mirror ? templateFromMirror(mirror, version) : cache.cached(version);
    const text = await reading.catch((error: unknown) => tell(`warning: ${messageOf(error)}`));
    if (text) templates.set(version, text);
  }
  return templates;
}

async function withAwsDetails(report: PlanReport, templates: Map<string, string>): Promise<PlanReport> {
  const { rightsBetween, stackChangesBetween, templateChangesBetween } =
    await import('../../features/aws/checks/templates.ts');
  const compare = <T>(from: string, to: string, by: (before: string, after: string) => T): T | undefined => {
    const [before, after] = [templates.get(from), templates.get(to)];
    return before && after ? by(before, after) : undefined;
  };
  const updatesStack = report.steps.some(({ name }) => name === updateStack.kind);
  const hops = report.hops.map((hop) => ({
    ...hop,
    ...(minorOf(hop.from) === minorOf(hop.version)
      ? { rightsAdded: [], rightsRemoved: [] }
      : compare(hop.from, hop.version, rightsBetween)),
  }));
  return {
    ...report,
    hops,
    stackChanges: updatesStack ? compare(report.from ?? '', report.target, stackChangesBetween) : [],
    templateChanges: updatesStack ? undefined : compare(report.from ?? '', report.target, templateChangesBetween),
  };
}
