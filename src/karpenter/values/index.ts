export { classSettingsOf, type ClassSettings } from './translate/settings.ts';
export { findValues } from './find.ts';
export { diffValues, mergeValues, type ValuesDiff } from './merge.ts';
export { rebuildValues } from './rebuild/index.ts';
export type { LiveInstall, RebuiltValues } from './rebuild/rebuild.ts';
export { translateValues, type TranslatedValues } from './translate/index.ts';
export type { ValueNote, ValueNoteKind } from './translate/translation.ts';
export { misshapenKey } from './translate/unread.ts';
export type { Values } from './tree.ts';
