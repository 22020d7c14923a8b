import type { Gateway } from '../aws/gateway/index.ts';
import type { ContainerSetup } from '../contracts.ts';

/** A pod's own values for these could send a request off this machine, or bring real credentials. */
const REDIRECTS = /^AWS_|^(https?|all|no)_proxy$|^KUBECONFIG$/i;
const SERVICE_ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';
const CA_BUNDLE = '/etc/ssl/sandbox.pem';

/** The pod's environment, with what a kubelet adds, and every way to AWS leading to the gateway. */
export function controllerEnvironment(
  { env, api, roleArn, cloud }: Pick<ContainerSetup, 'env' | 'api' | 'roleArn' | 'cloud'>,
  gateway: Gateway,
): Record<string, string> {
  const { hostname, port } = new URL(api.url);
  return {
    ...Object.fromEntries(Object.entries(env).filter(([name]) => !REDIRECTS.test(name))),
    KUBERNETES_SERVICE_HOST: hostname,
    KUBERNETES_SERVICE_PORT: port,
    METRICS_PROMETHEUS_HOST: '127.0.0.1',
    AWS_REGION: cloud.region,
    AWS_EC2_METADATA_DISABLED: 'true',
    AWS_EC2_METADATA_SERVICE_ENDPOINT: gateway.url,
    AWS_ENDPOINT_URL: gateway.url,
    // Releases before 1.1 use an SDK that ignores AWS_ENDPOINT_URL.
    HTTPS_PROXY: gateway.url,
    HTTP_PROXY: gateway.url,
    AWS_CA_BUNDLE: CA_BUNDLE,
    ...(roleArn && { AWS_ACCESS_KEY_ID: gateway.keyFor(roleArn), AWS_SECRET_ACCESS_KEY: 'sandbox' }),
  };
}

export async function controllerFiles(setup: ContainerSetup, gateway: Gateway): Promise<Record<string, string>> {
  return {
    ...(await setup.mountedFiles()),
    [`${SERVICE_ACCOUNT}/token`]: setup.api.token,
    [`${SERVICE_ACCOUNT}/ca.crt`]: setup.api.ca,
    [`${SERVICE_ACCOUNT}/namespace`]: setup.namespace,
    [CA_BUNDLE]: gateway.certificate,
    '/etc/hosts': '127.0.0.1 localhost\n',
  };
}
