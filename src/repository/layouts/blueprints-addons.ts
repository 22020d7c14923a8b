import { CONTROLLER_CHART, CRD_CHART } from '../../karpenter/names.ts';
import { CannotEdit, type Checkout } from '../checkout.ts';
import type { Expression } from '../hcl/expression.ts';
import type { Layout, NewCrdChart, Release } from '../layout.ts';
import { referenceTo } from '../masks.ts';
import { environmentOf, terraformBlocks, TerraformRelease } from './terraform.ts';

const INPUT = 'karpenter';
const PIN = [INPUT, 'chart_version'];

/** The module aws-ia/eks-blueprints-addons, which takes the release's arguments as the map `karpenter`. */
export const blueprintsAddons: Layout = {
  async find(checkout) {
    const modules = await terraformBlocks(checkout, /enable_karpenter/, /^module\./);
    return modules.filter(installsKarpenter).flatMap((module) => releasesOf(checkout, module));
  },
};

function installsKarpenter({ place }: Expression): boolean {
  const { source, enable_karpenter: isEnabled = false, create_kubernetes_resources: deploys } = place.map;
  return /eks-blueprints-addons/.test(String(source)) && isEnabled !== false && deploys !== false;
}

function releasesOf(checkout: Checkout, module: Expression): Release[] {
  const release = new TerraformRelease(checkout, module);
  const orDefault = (name: string): string | undefined =>
    release.origins([INPUT, name]).some(Boolean) ? release.constant(INPUT, name) : 'karpenter';
  const pins = release.pins(PIN).map((pin) => ({ pin, remainingWork: release.remainingWork(pin, PIN) }));
  return pins.map(({ pin, remainingWork }) => ({
    layout: 'eks-blueprints-addons',
    chart: CONTROLLER_CHART,
    title: module.block,
    declared: module.place,
    pin,
    environment: environmentOf(
      pin,
      pins.map((one) => one.pin),
    ),
    releaseName: orDefault('name'),
    namespace: orDefault('namespace'),
    values: release.values([INPUT], pin),
    addCrdChart: (crds) => addCrdChart(release, module, crds),
    remainingWork: (version) => [
      ...remainingWork(version),
      `${String(module.place)}: This module writes Karpenter's IAM policy. Check that its version has the rights of the new release, and add any that it lacks with karpenter.policy_statements.`,
    ],
  }));
}

/** The module has no input for the CRD chart. It does not depend on the new release, which would defer all its reads. */
function addCrdChart(release: TerraformRelease, module: Expression, crds: NewCrdChart): void {
  const input = module.place.at(INPUT);
  if (typeof input.value === 'string' || ['count', 'for_each', 'providers'].some((key) => module.at(key))) {
    throw new CannotEdit('the module is repeated, has providers of its own, or is given a computed map');
  }
  const { namespace = 'karpenter', repository = 'oci://public.ecr.aws/karpenter', chart_version: version } = input.map;
  const { repository_username, repository_password } = input.map;
  const enabled = module.at('enable_karpenter');
  release.appendCrdRelease(crds, {
    count: enabled?.place.value === true ? undefined : referenceTo(`(${enabled?.source}) ? 1 : 0`),
    namespace,
    create_namespace: true,
    repository,
    repository_username,
    repository_password,
    chart: CRD_CHART,
    version,
  });
  input.at('skip_crds').set(true);
}
