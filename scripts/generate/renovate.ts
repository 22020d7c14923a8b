import semver from 'semver';
import { allReleases, NEWEST_RELEASE, reasonToAvoid } from '../../src/karpenter/releases.ts';
import { routeBetween } from '../../src/karpenter/routes.ts';

const CHARTS = {
  matchDatasources: ['docker', 'helm'],
  matchPackageNames: ['/(^|\\/)karpenter(-crd|\\/controller)?$/'],
};

/** A range with these releases and no other. It is open at the top if it has the newest. */
function rangeOf(releases: string[]): string {
  const all = allReleases();
  const starts = releases.filter((release) => !releases.includes(all[all.indexOf(release) - 1] ?? ''));
  const parts = starts.map((start) => {
    const end = all.find((release) => semver.gt(release, start) && !releases.includes(release));
    return end ? `>=${start} <${end}` : `>=${start}`;
  });
  return parts.join(' || ');
}

/** Renovate proposes both charts in one pull request, no further than one hop, and never a patch to avoid. */
export function renovatePreset(): string {
  const all = allReleases();
  const reachOf = (from: string): string =>
    all.findLast((to) => semver.gte(to, from) && routeBetween(from, to).length <= 1) ?? NEWEST_RELEASE;
  const stops = [...Map.groupBy(all, reachOf)].map(([furthest, releases]) => ({
    description: furthest === NEWEST_RELEASE ? 'No stop lies ahead.' : `One hop reaches ${furthest} at most.`,
    ...CHARTS,
    matchCurrentVersion: rangeOf(releases),
    allowedVersions: rangeOf(
      all.filter((to) => semver.gte(to, releases[0] ?? to) && semver.lte(to, furthest) && !reasonToAvoid(to)),
    ),
  }));
  const preset = {
    $schema: 'https://docs.renovatebot.com/renovate-schema.json',
    description: "Keeps Karpenter's two charts together, and respects the releases at which an upgrade must stop.",
    packageRules: [
      {
        description: 'Both charts move in one pull request, which a person merges.',
        ...CHARTS,
        groupName: 'Karpenter',
        versioning: 'semver',
        separateMajorMinor: false,
        automerge: false,
        prBodyNotes: [
          'This moves only the version. On this branch, run `karpenter-upgrade edit --from {{currentVersion}} --to {{newVersion}}` for the values, CRDs and pools.',
        ],
      },
      ...stops,
    ],
  };
  return `${JSON.stringify(preset, undefined, 2)}\n`;
}
