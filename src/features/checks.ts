import { checkAlphaObjects } from './alpha/checks/convertible.ts';
import { checkAwsDependencies } from './aws/checks/reachable.ts';
import type { Check } from './check.ts';
import { checkAdoption } from './controller/checks/adoption.ts';
import { checkDowntime } from './controller/checks/downtime.ts';
import { checkDroppedObjects, checkOwnedExtraObjects } from './controller/checks/dropped-objects.ts';
import { checkControllerHealth, checkReleaseBusy } from './controller/checks/health.ts';
import { checkPlacement } from './controller/checks/placement.ts';
import { checkObjectsLeftBehind, checkReleases, checkSources, checkWayBack } from './controller/checks/releases.ts';
import { checkClusterName, checkImage, checkValueNotes } from './controller/checks/values.ts';
import { checkConversion } from './crds/checks/conversion.ts';
import { checkGarbageCollector, checkSkippedStops, checkTerminating, checkVersionSkew } from './crds/checks/storage.ts';
import { checkWebhookPolicy } from './crds/checks/webhook-policy.ts';
import { checkOnRoute } from './handoff/checks/off-route.ts';
import { checkOwners } from './handoff/checks/owners.ts';
import { checkKubernetes } from './kubernetes/checks/support.ts';
import { checkAutoMode } from './nodes/checks/auto-mode.ts';
import { checkNodesDrifted } from './nodes/checks/drift.ts';
import { checkNodesExpiring } from './nodes/checks/expiry.ts';
import { checkHold, checkStuckClaims } from './nodes/checks/fleet.ts';
import { checkNodesReplaced } from './nodes/checks/replacement.ts';
import { checkLegacyProtection, checkWorkloadKeys } from './nodes/checks/workloads.ts';
import { checkClassReferences } from './pools/checks/class-references.ts';
import { checkConsolidationOff, checkUbuntu } from './pools/checks/lossy-conversion.ts';
import { checkNodeClassSplit } from './pools/checks/node-class-split.ts';
import { checkNewBehaviour } from './release-notes/checks/new-behaviour.ts';
import { checkProbePool } from './verify/checks/probe.ts';
import { checkWindows } from './windows/checks/windows.ts';

export const CHECKS: readonly Check[] = [
  checkOnRoute,
  checkReleases,
  checkWayBack,
  checkObjectsLeftBehind,
  checkKubernetes,
  checkClusterName,
  checkAwsDependencies,
  checkSources,
  checkAlphaObjects,
  checkNodesReplaced,
  checkNodesExpiring,
  checkWindows,
  checkAdoption,
  checkOwners,
  checkConversion,
  checkWebhookPolicy,
  checkSkippedStops,
  checkTerminating,
  checkDroppedObjects,
  checkOwnedExtraObjects,
  checkReleaseBusy,
  checkControllerHealth,
  checkDowntime,
  checkImage,
  checkStuckClaims,
  checkClassReferences,
  checkUbuntu,
  checkNodeClassSplit,
  checkNodesDrifted,
  checkLegacyProtection,
  checkConsolidationOff,
  checkWorkloadKeys,
  checkPlacement,
  checkHold,
  checkProbePool,
  checkAutoMode,
  checkValueNotes,
  checkNewBehaviour,
  checkVersionSkew,
  checkGarbageCollector,
];
