import { IN_CI, LAYOUTS, testLayouts } from './layouts.ts';

testLayouts(LAYOUTS.filter((name) => !IN_CI.includes(name)));
