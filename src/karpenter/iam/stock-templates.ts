import semver from 'semver';

/**
 * Fingerprints of the templates that Karpenter has published, each under the first release that had it. A stack is
 * often older than its controller, and is not customised for that.
 */
export const STOCK_TEMPLATES: Readonly<Record<string, string>> = {
  '0.16.0': 'f34f78b08c1bd6b9',
  '0.19.0': 'e86471ea3a97ec21',
  '0.22.0': '4bb4973cb96b3080',
  '0.25.0': '30b37c6ebfd26173',
  '0.28.0': 'ddb27ec69a3a9c36',
  '0.29.0': '2f3340ecb8b63c40',
  '0.31.0': '51986be1b6255c36',
  '0.32.0': 'c84d736aeb82d41c',
  '0.33.0': 'd5123a14b71c810f',
  '0.34.0': '4d38b9021f48637b',
  '0.36.0': '12f927628f982050',
  '1.0.0': '50c2443acc87a9d7',
  '1.1.0': 'e805e65cffbc8529',
  '1.3.0': '27c493f82e9fc0ac',
  '1.4.0': '6cf42a75bdd3575f',
  '1.7.0': 'bce2be29ae085dbf',
  '1.9.0': '5dc8e06e998a9426',
  '1.10.0': 'b71eaa3e5eb7e86a',
  '1.11.0': '397cdf2e2dd43f58',
  '1.12.0': '7b1dd5e71e6ad955',
  '1.13.0': 'ca984bbfe902770e',
};

/** What the published templates changed, by the first release that had the change. For a plan that lacks them. */
const HISTORY = {
  template: Object.keys(STOCK_TEMPLATES),
  addsRights: ['0.31.0', '0.32.0', '0.33.0', '1.0.0', '1.3.0', '1.7.0', '1.11.0', '1.12.0', '1.13.0'],
  addsPolicies: ['1.9.0', '1.12.0'],
  removesPolicies: ['1.9.0'],
};

export type TemplateChange = keyof typeof HISTORY;

/** Whether the way between two releases, up or down, passes such a change. */
export function passesChange(change: TemplateChange, from: string, to: string): boolean {
  return HISTORY[change].some((version) => semver.gte(from, version) !== semver.gte(to, version));
}
