import { hasConversionWebhook } from '../../releases.ts';
import type { Values } from '../tree.ts';
import { translateLogging } from './logging.ts';
import { foldEnv, noteEnvClashes, translateAffinity, translateImage } from './pod.ts';
import { dropSettings, keepDefaults, keepPodDensity, renameSettings } from './settings.ts';
import { Translation, type ValueNote } from './translation.ts';
import { noteUnreadKeys, removeBlanks, removeDormantKeys } from './unread.ts';

export interface TranslationRequest {
  /** Exact releases, without `v`. `from` is the chart that the values were written for. */
  from: string;
  to: string;
  values: Values;
}

export interface TranslatedValues {
  values: Values;
  notes: ValueNote[];
}

/** In order: the first four leave only what is in force at the source, which the rest then read. */
const EDITS: readonly ((translation: Translation) => void)[] = [
  removeBlanks,
  translateImage,
  removeDormantKeys,
  foldEnv,
  translateLogging,
  renameSettings,
  keepDefaults,
  keepPodDensity,
  dropSettings,
  translateAffinity,
];

/** Values that make the chart `to` behave as `values` make the chart `from`. Equal releases get only notes. */
export function translateValues({ from, to, values }: TranslationRequest): TranslatedValues {
  const translation = new Translation(from, to, values);
  if (from !== to) for (const edit of EDITS) edit(translation);
  noteUnreadKeys(translation);
  noteEnvClashes(translation);
  noteTargetNeeds(translation);
  return { values: translation.values, notes: translation.notes };
}

function noteTargetNeeds(translation: Translation): void {
  const { target, values } = translation;
  if (target.has('requiresClusterName') && !translation.get('settings.clusterName')) {
    translation.note('required', 'settings.clusterName', `is not set, and chart ${target.version} needs it to render.`);
  }
  if (hasConversionWebhook(target.version) && !target.effective(values, 'webhook.enabled')) {
    const need = `${target.version} needs the webhook to serve both v1beta1 and v1. Turn it on before those CRDs go in.`;
    translation.note('webhook-off', 'webhook.enabled', `is off, and ${need}`);
  }
}
