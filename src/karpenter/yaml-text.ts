export { toYaml as yamlOf } from '../lib/yaml/index.ts';
