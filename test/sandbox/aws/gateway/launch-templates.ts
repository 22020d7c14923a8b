import { randomBytes } from 'node:crypto';
import { AwsError } from '../aws-error.ts';
import type { Params } from '../query.ts';
import { creationTagsOf, passesFilters, type Tags, tagSetOf, under, valuesIn } from '../ec2-protocol.ts';

export interface LaunchTemplate {
  id: string;
  name: string;
  imageId: string;
  instanceProfile: string;
  userData: string;
  tags: Tags;
}

export function templateIn(params: Params): LaunchTemplate {
  const data = under(params, 'LaunchTemplateData');
  return {
    id: `lt-0${randomBytes(8).toString('hex')}`,
    name: params.LaunchTemplateName ?? '',
    imageId: data.ImageId ?? '',
    instanceProfile: data['IamInstanceProfile.Name'] ?? '',
    userData: Buffer.from(data.UserData ?? '', 'base64').toString(),
    tags: creationTagsOf(params),
  };
}

export const viewOf = ({ id, name, tags }: LaunchTemplate): object => ({
  launchTemplateId: id,
  launchTemplateName: name,
  tagSet: tagSetOf(tags),
});

export class LaunchTemplates {
  readonly all = new Set<LaunchTemplate>();

  /** By `LaunchTemplateName` or `LaunchTemplateId`. */
  find({ LaunchTemplateName, LaunchTemplateId }: Params): LaunchTemplate {
    const found = [...this.all].find(({ id, name }) => name === LaunchTemplateName || id === LaunchTemplateId);
    if (found) return found;
    throw new AwsError('InvalidLaunchTemplateName.NotFoundException', 'The specified launch template does not exist.');
  }

  selectedBy(params: Params): LaunchTemplate[] {
    const named = valuesIn(params, 'LaunchTemplateName').map((LaunchTemplateName) => this.find({ LaunchTemplateName }));
    return (named.length > 0 ? named : [...this.all]).filter(({ tags }) => passesFilters(params, {}, tags));
  }
}
