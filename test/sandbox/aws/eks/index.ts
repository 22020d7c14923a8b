// The one EKS cluster. It can be read, and only a test changes it.
import { randomBytes } from 'node:crypto';
import { arnOf, issuerOf, urlSuffixOf } from '../account.ts';
import { AwsError } from '../aws-error.ts';
import type { Caller } from '../iam.ts';
import type { HttpRequest } from '../moto.ts';
import type { World } from '../world.ts';
import { type EksRequest, notFound, paged, readRoutes, type Route } from './reads.ts';
import { type EksState, newCluster } from './state.ts';

export interface ClusterSetup {
  kubernetesVersion: string;
  /** `ca` is PEM. */
  apiServer?: { url: string; ca: string };
}

interface Binding {
  namespace: string;
  serviceAccount: string;
  roleArn: string;
}

interface Association extends Binding {
  clusterName: string;
  associationId: string;
  associationArn: string;
}

/** The ARNs of add-ons, node groups and Fargate profiles end in an id. */
const RESOURCE_ID = '5a4d0b0c-5a4d-0b0c-5a4d-0b0c5a4d0b0c';

export class Eks {
  readonly state: EksState;
  readonly #world: World;
  readonly #setup: ClusterSetup;
  readonly #associations: Association[] = [];
  readonly #createdAt = Date.now() / 1000;
  readonly #routes: Route[];

  constructor(world: World, setup: ClusterSetup) {
    this.#world = world;
    this.#setup = setup;
    this.state = newCluster(setup.kubernetesVersion);
    this.#routes = [
      {
        action: 'DescribeCluster',
        pattern: /^GET \/clusters\/[^/]+$/,
        resource: 'cluster',
        answer: ({ arn }) => ({ cluster: this.#cluster(arn) }),
      },
      {
        action: 'ListPodIdentityAssociations',
        pattern: /^GET \/clusters\/[^/]+\/pod-identity-associations$/,
        resource: 'cluster',
        answer: (request) => this.#list(request),
      },
      {
        action: 'DescribePodIdentityAssociation',
        pattern: /^GET \/clusters\/[^/]+\/pod-identity-associations\/[^/]+$/,
        resource: 'podidentityassociation',
        answer: ({ name }) => this.#describe(name),
      },
      ...readRoutes({
        state: this.state,
        clusterName: world.account.clusterName,
        createdAt: this.#createdAt,
        minor: () => setup.kubernetesVersion,
        pageSize: () => world.faults.pageSize,
      }),
    ];
  }

  set(state: Partial<EksState>, minor = this.#setup.kubernetesVersion): void {
    const unknown = Object.keys(state).find((key) => !(key in this.state));
    if (unknown) throw new Error(`EKS has no ${unknown}. It has ${Object.keys(this.state).join(', ')}.`);
    Object.assign(this.state, state);
    this.#setup.kubernetesVersion = minor;
    this.#world.changes.dispatchEvent(new Event('change'));
  }

  associate(binding: Binding): void {
    const { clusterName } = this.#world.account;
    const associationId = `a-${randomBytes(9).toString('hex').slice(1)}`;
    const associationArn = arnOf(this.#world.account, 'eks', `podidentityassociation/${clusterName}/${associationId}`);
    this.#associations.push({ ...binding, clusterName, associationId, associationArn });
  }

  associationsOf({ namespace, serviceAccount }: Partial<Binding>): Association[] {
    return this.#associations.filter(
      (one) =>
        (namespace ?? one.namespace) === one.namespace && (serviceAccount ?? one.serviceAccount) === one.serviceAccount,
    );
  }

  call(caller: Caller, { method, path, body }: HttpRequest): Promise<object> {
    const { account, log } = this.#world;
    const { pathname, searchParams: query } = new URL(path, 'http://localhost');
    const route = this.#routes.find(({ pattern }) => pattern.test(`${method} ${pathname}`));
    if (!route) {
      throw new AwsError('UnknownOperationException', `The sandbox's EKS does not serve ${method} ${pathname}.`, 404);
    }
    const [, , cluster = '', , name = ''] = pathname.split('/').map(decodeURIComponent);
    const { action } = route;
    const arn = this.#arnOf(route.resource, cluster, name);

    return log.record({ service: 'eks', action, resource: arn, caller: caller.name }, () => {
      caller.authorize({ action: `eks:${action}`, resource: arn });
      if (route.resource && cluster !== account.clusterName) throw notFound(`No cluster found for name: ${cluster}.`);
      return { result: route.answer({ name, arn, query, body: JSON.parse(body || '{}') }), effective: false };
    });
  }

  #arnOf(type: string | undefined, cluster: string, name: string): string {
    if (!type) return '*';
    const rest = { cluster: [], podidentityassociation: [name] }[type] ?? [name, RESOURCE_ID];
    return arnOf(this.#world.account, 'eks', [type, cluster, ...rest].join('/'));
  }

  #cluster(arn: string): object {
    const { account } = this.#world;
    const { kubernetesVersion, apiServer } = this.#setup;
    return {
      name: account.clusterName,
      arn,
      createdAt: this.#createdAt,
      status: this.state.status,
      version: kubernetesVersion,
      upgradePolicy: { supportType: this.state.supportType },
      platformVersion: 'eks.1',
      endpoint: apiServer?.url ?? `https://sandbox.${account.region}.eks.${urlSuffixOf(account)}.invalid`,
      certificateAuthority: { data: Buffer.from(apiServer?.ca ?? '').toString('base64') },
      identity: { oidc: { issuer: `https://${issuerOf(account)}` } },
      kubernetesNetworkConfig: { ipFamily: 'ipv4', serviceIpv4Cidr: '10.100.0.0/16' },
      tags: {},
    };
  }

  #list(request: EksRequest): object {
    // A summary does not name the role.
    const summaries = this.associationsOf(Object.fromEntries(request.query)).map(({ roleArn, ...summary }) => summary);
    return paged('associations', summaries, request, this.#world.faults.pageSize);
  }

  #describe(id: string): object {
    const association = this.#associations.find(({ associationId }) => associationId === id);
    if (!association) throw notFound(`The requested association ${id} does not exist.`);
    return { association };
  }
}
