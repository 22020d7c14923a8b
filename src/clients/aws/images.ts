import { DescribeImagesCommand, EC2Client, type EC2ClientConfig } from '@aws-sdk/client-ec2';
import { GetParametersCommand, SSMClient, type SSMClientConfig } from '@aws-sdk/client-ssm';
import type { Image } from '../../karpenter/images/facts.ts';
import { allPages, Service } from './caller.ts';

export interface ImageClients {
  ssm: SSMClient;
  ec2: EC2Client;
}

export function createImageClients(config: SSMClientConfig & EC2ClientConfig): ImageClients {
  return { ssm: new SSMClient(config), ec2: new EC2Client(config) };
}

// The limits of the two APIs.
const PARAMETERS_A_CALL = 10;
const VALUES_A_FILTER = 200;

/** AWS's node images, as Karpenter finds them. */
export class Images extends Service<ImageClients> {
  /** The values of those of the SSM parameters that exist, by name. */
  async parameters(names: readonly string[]): Promise<Map<string, string>> {
    const values = new Map<string, string>();
    for (const Names of batchesOf(names, PARAMETERS_A_CALL)) {
      const command = new GetParametersCommand({ Names });
      const reply = await this.call('ssm:GetParameters', 'Node images', (o) => this.client.ssm.send(command, o));
      for (const { Name, Value } of reply.Parameters ?? []) if (Name && Value) values.set(Name, Value);
    }
    return values;
  }

  /** Those of the images that can be launched. It filters, since `ImageIds` fails the call for one that is gone. */
  async describe(ids: readonly string[]): Promise<Image[]> {
    const images: Image[] = [];
    for (const Values of batchesOf(ids, VALUES_A_FILTER)) {
      const Filters = [
        { Name: 'image-id', Values },
        { Name: 'state', Values: ['available'] },
      ];
      const found = await allPages(async (NextToken) => {
        const command = new DescribeImagesCommand({ Filters, IncludeDeprecated: true, MaxResults: 1000, NextToken });
        const page = await this.call('ec2:DescribeImages', 'Node images', (o) => this.client.ec2.send(command, o));
        return [page.Images, page.NextToken];
      });
      for (const { ImageId: id = '', Name: name = '', CreationDate, DeprecationTime } of found) {
        images.push({ id, name, createdAt: CreationDate, deprecatedAt: DeprecationTime });
      }
    }
    return images;
  }
}

function batchesOf(items: readonly string[], size: number): string[][] {
  return [...Map.groupBy(new Set(items), (_item, index) => Math.floor(index / size)).values()];
}
