import { join } from 'node:path';

// The tests start the command and the sandbox hundreds of times, and this spares Node compiling them each time.
process.env.NODE_COMPILE_CACHE ??= join(import.meta.dirname, '.cache', 'node-compile');

export default {
  testMatch: ['<rootDir>/test/**/*.test.ts'],
  extensionsToTreatAsEsm: ['.ts'],
  transform: { '\\.ts$': ['@swc/jest', { jsc: { parser: { syntax: 'typescript' }, target: 'es2023' } }] },
  modulePathIgnorePatterns: ['<rootDir>/.cache', '<rootDir>/dist'],
  setupFiles: ['<rootDir>/test/support/no-real-aws.ts'],
  reporters: ['default', '<rootDir>/test/support/count-reporter.js'],
  testSequencer: '<rootDir>/test/support/sequencer.js',
  testTimeout: 300_000,
  maxWorkers: 2,
};
