import semver from 'semver';
import { CONTROLLER_CHART, CRD_CHART } from '../karpenter/names.ts';
import type { JsonObject } from '../lib/json.ts';
import type { Checkout } from './checkout.ts';
import { hasReference, unmask } from './masks.ts';
import type { Place } from './place.ts';
import type { ValueSource } from './value-sources.ts';

export type ChartName = typeof CONTROLLER_CHART | typeof CRD_CHART;

/** One way to keep a Helm release in Git. */
export interface Layout {
  find(checkout: Checkout): Release[] | Promise<Release[]>;
}

/** Where a chart's version is written. */
export interface Pin {
  place: Place;
  /** It is computed, or there is another reason why no version can be written there. */
  obstacle?: string;
  /** The `v` is written elsewhere, at this place. */
  prefixedAt?: Place;
}

export interface NewCrdChart {
  /** As the chart spells it. */
  version: string;
  values: JsonObject;
  /** The controller must wait for it. */
  goesFirst: boolean;
}

/** One of Karpenter's two charts with one pin. A declaration that has a pin for each environment gives several. */
export interface Release {
  layout: string;
  chart: ChartName;
  /** What declares it, such as `helm_release.karpenter`. */
  title: string;
  declared: Place;
  pin: Pin;
  /** Tells the pins of one file apart. */
  environment?: string;
  releaseName?: string;
  namespace?: string;
  /** The later overrides the earlier. */
  values: ValueSource[];
  /** The tool applies the chart's crds/ folder on every upgrade, which Helm itself does not. */
  appliesCrds?: boolean;
  /** Why `edit` leaves it alone, as a clause. */
  obstacle?: string;
  /** Other files that are part of it. */
  files?: string[];
  /** Declares the CRD chart beside it, and has this one leave the CRDs alone. It may return work that remains. */
  addCrdChart(chart: NewCrdChart): string | void;
  /** Brings a lock file in line with the pins, where that needs no registry. */
  updateLock?(): void;
  /** What a person must still do in this layout once the pin is at that chart version. */
  remainingWork?(version: string): string[];
}

/** The chart at the end of a name or an address. */
export function chartNamed(address: string | undefined): ChartName | undefined {
  const name = address?.replace(/\/+$/, '').split('/').at(-1);
  return name === CONTROLLER_CHART || name === CRD_CHART ? name : undefined;
}

export function crdChartBeside(address: string): string {
  return address.replace(/[^/]+\/*$/, CRD_CHART);
}

export function pinAt(place: Place): Pin {
  const { text } = place;
  return hasReference(text) ? { place, obstacle: `its version is computed, as ${unmask(text)}` } : { place };
}

/** Undefined for a range, and where there is no pin. */
export function versionAt({ place }: Pin): string | undefined {
  return exactVersion(place.text);
}

export function exactVersion(written: string | undefined): string | undefined {
  const text = written?.trim().replace(/^=?\s*v?/, '');
  return text !== undefined && /^\d+\.\d+\.\d+$/.test(text) && semver.valid(text) ? text : undefined;
}

/** Undefined for text that is filled in later. */
export function plainText(text: string | undefined): string | undefined {
  return text?.includes('${') ? undefined : text;
}

export const IN_THE_REPOSITORY = 'it deploys a copy of the chart, which has to be replaced as a whole';
