import type { Finding } from '../../api/finding.ts';
import { isKarpenterHop } from '../../api/spec.ts';
import { hanging, paragraphs, type Colour, type Style } from './style.ts';

export type Fact = [label: string, text: string];

const LABEL_WIDTH = 12;

/** Drops those that have nothing to say. */
export function present(facts: [string, string | false | undefined][]): Fact[] {
  return facts.filter((fact): fact is Fact => Boolean(fact[1]));
}

export function factsText(facts: readonly Fact[], style: Style): string[] {
  return facts.flatMap(([label, text]) => hanging(`  ${label.padEnd(LABEL_WIDTH)}`, text, style));
}

export function factsMarkdown(facts: readonly Fact[]): string[] {
  return bullets(facts.map(([label, text]) => `${label}: ${text}`));
}

const COLOURS: Record<string, Colour> = { Blocker: 'red', Risk: 'red', 'Accepted risk': 'yellow', Warning: 'yellow' };

export function gravityOf({ severity, accepted }: Finding): string {
  return accepted ? 'Accepted risk' : severity;
}

export function findingsText(findings: readonly Finding[], style: Style): string[] {
  return paragraphs(
    ...findings.map((finding) => {
      const { code, hop, message, remedy, accepted } = finding;
      const gravity = style.paint(COLOURS[gravityOf(finding)] ?? 'red', `${gravityOf(finding)}:`);
      return [
        `${gravity} ${style.paint('bold', code)}${hop ? `, in the hop to ${hop}` : ''}`,
        ...hanging('  ', message, style),
        ...(accepted ? [] : hanging('  Remedy: ', remedy, style)),
      ];
    }),
  );
}

export function findingsMarkdown(findings: readonly Finding[]): string[] {
  const rows = findings.map((one) => [gravityOf(one), one.code, one.hop ?? 'All', one.message, one.remedy]);
  return section('Findings', table(['Severity', 'Code', 'Hop', 'Finding', 'Remedy'], rows));
}

/** Such as `1 blocker and 2 unaccepted risks`. Empty when there is neither. */
export function obstaclesText(findings: readonly Finding[]): string {
  const blockers = findings.filter(({ severity }) => severity === 'Blocker').length;
  const risks = findings.filter(({ severity, accepted }) => severity === 'Risk' && !accepted).length;
  const counts = [blockers > 0 && countOf(blockers, 'blocker'), risks > 0 && countOf(risks, 'unaccepted risk')];
  return counts.filter(Boolean).join(' and ');
}

export function countOf(count: number, noun: string, plural: string = `${noun}s`): string {
  return `${count} ${count === 1 ? noun : plural}`;
}

/** In the two largest units: `45s`, `3m07s`, `2h05m`, `3d04h`. */
export function durationText(milliseconds: number): string {
  const seconds = Math.max(0, Math.round(milliseconds / 1000));
  const [minutes, hours, days] = [Math.floor(seconds / 60), Math.floor(seconds / 3600), Math.floor(seconds / 86_400)];
  const two = (amount: number): string => String(amount).padStart(2, '0');
  if (days > 0) return `${days}d${two(hours % 24)}h`;
  if (hours > 0) return `${hours}h${two(minutes % 60)}m`;
  return minutes > 0 ? `${minutes}m${two(seconds % 60)}s` : `${seconds}s`;
}

export function routeText(from: string | undefined, hops: readonly string[]): string {
  return [...(from === undefined ? [] : [from]), ...hops].join(' → ');
}

/** Text that renders as itself, on one line. Spans in backticks stay code. */
export function escaped(text: string): string {
  return text
    .replace(/`[^`\n]+`(?!`)|[\\`*_<>[\]|&~]/g, (found) =>
      found.length > 1 ? found.replaceAll('|', '\\|') : `\\${found}`,
    )
    .replaceAll('\n', '<br>');
}

/** Nothing when there are no rows. */
export function table(head: readonly string[], rows: readonly (readonly string[])[]): string[] {
  const line = (cells: readonly string[]): string => `| ${cells.map(escaped).join(' | ')} |`;
  return rows.length === 0 ? [] : [line(head), line(head.map(() => '---')), ...rows.map(line)];
}

/** Nothing when there is no body. */
export function section(title: string, body: readonly string[]): string[] {
  return body.length === 0 ? [] : [`## ${escaped(title)}`, '', ...body];
}

export function bullets(items: readonly string[]): string[] {
  return items.map((item) => `- ${escaped(item)}`);
}

/** Karpenter's route, with the hops that move nodes in their places before and after it. */
export function hopsText(from: string | undefined, hops: readonly string[]): string {
  const route = hops.filter(isKarpenterHop);
  const parts = hops.flatMap((hop) => {
    if (!isKarpenterHop(hop)) return [hop];
    return hop === route[0] ? [routeText(from, route)] : [];
  });
  return parts.join(', then ');
}
