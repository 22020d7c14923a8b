import type { Finding } from '../api/finding.ts';
import { isKarpenterHop } from '../api/spec.ts';
import { minorOf } from '../karpenter/releases.ts';

/** Whether `1.0` or `v1.0.14`, as a user writes it, names the hop. */
export function namesHop(written: string, hop: string): boolean {
  const bare = written.replace(/^v/, '');
  return bare === hop || (isKarpenterHop(hop) && bare === minorOf(hop));
}

/** Whether one entry of acceptRisks covers the risk. */
export function covers(acceptance: string, { code, hop }: Pick<Finding, 'code' | 'hop'>): boolean {
  const [acceptedCode, acceptedHop] = acceptance.split('@');
  return acceptedCode === code && (acceptedHop === undefined || (hop !== undefined && namesHop(acceptedHop, hop)));
}

export function isAccepted(acceptRisks: readonly string[], risk: Pick<Finding, 'code' | 'hop'>): boolean {
  return acceptRisks.some((acceptance) => covers(acceptance, risk));
}

/** The entry of acceptRisks that accepts this risk, and that of no other hop of Karpenter's. */
export function acceptanceFor({ code, hop }: Pick<Finding, 'code' | 'hop'>): string {
  return hop !== undefined && isKarpenterHop(hop) ? `${code}@${minorOf(hop)}` : code;
}

/** Ends a risk's remedy with the way to accept it. */
export function withAcceptanceHint(finding: Finding): Finding {
  const acceptance = acceptanceFor(finding);
  if (finding.severity !== 'Risk' || finding.remedy.includes(acceptance)) return finding;
  return { ...finding, remedy: `${finding.remedy}\nTo accept this risk, add ${acceptance} to spec.acceptRisks.` };
}
