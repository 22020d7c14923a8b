// Finds values in a checkout by what they hold, in YAML and HCL, and in the YAML that either holds as text.
import { isObject } from '../lib/json.ts';
import { YamlError } from '../lib/yaml/index.ts';
import type { Checkout } from './checkout.ts';
import { Expression, openHcl } from './hcl/expression.ts';
import { loadHclParser } from './hcl/parse.ts';
import { documentsIn, embeddedText, fileText, readableDocuments, type Place, type Text } from './place.ts';

const HCL = /\.(tf|tofu|tfvars|hcl)$/;
const YAML = /\.(ya?ml|json|tftpl|tpl|tmpl|gotmpl)$|(^|\/)Kustomization$/i;

/** Every map, list and scalar of the files that hold one of these words. */
export async function placesNear(checkout: Checkout, words: readonly string[]): Promise<Place[]> {
  const mentions = (text: string): boolean => words.some((word) => text.includes(word));
  const files = checkout.paths.filter(
    (path) => (HCL.test(path) || YAML.test(path)) && mentions(checkout.read(path)) && checkout.find('.', path) === path,
  );
  if (files.some((path) => HCL.test(path))) await loadHclParser();

  const inYaml = (text: Text): Place[] => (mentions(text.read()) ? documentsOrNone(text).flatMap(below) : []);
  const below = (place: Place): Place[] => {
    const { value } = place;
    if (typeof value === 'string' && value.includes('\n')) return [place, ...inYaml(embeddedText(place))];
    const children = isObject(value) ? Object.keys(value).map((key) => place.at(key)) : place.items;
    return [place, ...children.flatMap(below)];
  };
  // A call's arguments and a heredoc's text are not part of the value around them.
  const hidden = (expression: Expression): Place[] => {
    if (expression.node.kind === 'heredoc') return expression.text ? inYaml(expression.text) : [];
    const children = [...expression.keys.flatMap((key) => expression.at(key) ?? []), ...expression.items];
    return children.flatMap(expression.callee === undefined ? hidden : inHcl);
  };
  const inHcl = (expression: Expression): Place[] => [...below(expression.place), ...hidden(expression)];

  return files.flatMap((path) => {
    if (!HCL.test(path)) {
      const syntax = isTerraformTemplate(checkout, path) ? 'terraform' : 'go';
      return readableDocuments(checkout, fileText(checkout, path, syntax)).flatMap(below);
    }
    const file = openHcl(checkout, path);
    return file ? inHcl(new Expression(file, [])) : [];
  });
}

function isTerraformTemplate(checkout: Checkout, path: string): boolean {
  const text = checkout.read(path);
  return path.endsWith('.tftpl') || (!text.includes('{{') && (text.includes('%{') || /\.t(m)?pl$/.test(path)));
}

/** Most strings are not YAML. */
function documentsOrNone(text: Text): Place[] {
  try {
    return documentsIn(text).filter(({ value }) => typeof value === 'object');
  } catch (error) {
    if (error instanceof YamlError) return [];
    throw error;
  }
}
