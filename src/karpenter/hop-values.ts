import semver from 'semver';
import type { JsonObject } from '../lib/json.ts';
import type { ConversionService } from './crds.ts';
import { crdAnnotations } from './ownership.ts';
import { hasConversionWebhook } from './releases.ts';
import { ENV_KEY, nameOf } from './values/env.ts';
import { mergeValues, translateValues, type TranslatedValues } from './values/index.ts';
import type { TranslationRequest } from './values/translate/index.ts';
import { asList, refuseDeepValues, valueOf, withKey, type Values } from './values/tree.ts';

/** Turns the conversion webhook on. Values for a release without one come back as they are. */
export function withWebhook(values: Values, version: string): Values {
  if (!hasConversionWebhook(version)) return values;
  const enabled = withKey(values, 'webhook.enabled', true);
  const env = asList(valueOf(values, ENV_KEY));
  const others = env.filter((variable) => nameOf(variable) !== 'DISABLE_WEBHOOK');
  if (others.length === env.length) return enabled;
  return withKey(enabled, ENV_KEY, others.length > 0 ? others : undefined);
}

export interface HopValuesRequest extends TranslationRequest {
  /** spec.karpenter.values at the target; empty at a stop. */
  overrides: JsonObject;
}

/** The values that a hop deploys. The plan and the step both get them here. */
export function valuesForHop({ from, to, values, overrides }: HopValuesRequest): TranslatedValues {
  refuseDeepValues(overrides, 'spec.karpenter.values');
  const translated = translateValues({ from, to, values });
  return { values: withWebhook(mergeValues(translated.values, overrides), to), notes: translated.notes };
}

const FIRST_CRD_CHART_WITH_ANNOTATIONS = '1.2.0';

/** The values with which the published CRD chart converts through this Service, or not at all. */
export function crdChartValues(version: string, service: ConversionService | undefined): JsonObject {
  if (semver.gte(version, FIRST_CRD_CHART_WITH_ANNOTATIONS)) return { additionalAnnotations: crdAnnotations() };
  if (!hasConversionWebhook(version)) return {};
  return service ? webhookValuesOf(service) : { webhook: { enabled: false } };
}

export function webhookValuesOf({ name, namespace, port }: ConversionService): JsonObject {
  return { webhook: { enabled: true, serviceName: name, serviceNamespace: namespace, port } };
}
