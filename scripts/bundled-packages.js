// Tells of the packages inside the bundle. npm lists none of them, since the published package has no dependencies.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

/** @typedef {{ name: string, version: string, license: string, notices: string[] }} Package */

/** @param {string} root @param {string[]} files @returns {Package[]} */
export function packagesOf(root, files) {
  const folders = new Set(files.flatMap((path) => path.match(/^.*node_modules\/(@[^/]+\/)?[^/]+/)?.[0] ?? []));
  const packages = [...folders].sort().map((folder) => {
    const read = (file) => readFileSync(join(root, folder, file), 'utf8');
    const { name, version, license } = JSON.parse(read('package.json'));
    const texts = readdirSync(join(root, folder)).filter((file) => /^(licen[cs]e|notice)/i.test(file));
    return { name, version, license, notices: texts.map(read) };
  });
  return [...new Map(packages.map((one) => [`${one.name}@${one.version}`, one])).values()];
}

/** Their licences ask to travel with their code. @param {Package[]} packages @returns {string} */
export function licencesOf(packages) {
  return packages
    .flatMap(({ name, version, license, notices }) => [`==== ${name} ${version} (${license})`, ...notices])
    .join('\n\n');
}

/** In CycloneDX, with no time or serial number, so that a build can be repeated. @param {Package} own @param {Package[]} packages @returns {string} */
export function sbomOf(own, packages) {
  const componentOf = (type, { name, version, license }) => {
    const purl = `pkg:npm/${name.replace('@', '%40')}@${version}`;
    return { type, 'bom-ref': purl, name, version, purl, licenses: license && [{ expression: license }] };
  };
  const component = componentOf('application', own);
  const components = packages.map((one) => componentOf('library', one));
  const dependencies = [{ ref: component.purl, dependsOn: components.map(({ purl }) => purl) }];
  const head = { bomFormat: 'CycloneDX', specVersion: '1.5', version: 1, metadata: { component } };
  return `${JSON.stringify({ ...head, components, dependencies }, undefined, 2)}\n`;
}
