import { IN_CI, testLayouts } from './layouts.ts';

testLayouts(IN_CI, { withProofs: true });
