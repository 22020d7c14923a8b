/** Charts put the release's name here, and Argo CD its Application's. */
export const INSTANCE_LABEL = 'app.kubernetes.io/instance';

/** Neither an upgrade nor an uninstall deletes an object with this annotation. */
export const KEEP_POLICY: Record<string, string> = { 'helm.sh/resource-policy': 'keep' };

export function includesKeepPolicy(annotations: Record<string, string>): boolean {
  return Object.entries(KEEP_POLICY).every(([key, value]) => annotations[key] === value);
}

type Marks = Record<'labels' | 'annotations', Record<string, string>>;

/** What an object must carry before Helm will take it into a release. */
export function ownershipMarks({ name, namespace }: { name: string; namespace: string }): Marks {
  return {
    labels: { 'app.kubernetes.io/managed-by': 'Helm' },
    annotations: { 'meta.helm.sh/release-name': name, 'meta.helm.sh/release-namespace': namespace },
  };
}
