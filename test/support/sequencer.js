// On a first run Jest starts with the longest files, but a short file can hold a test of minutes. Tests with a cluster
// go first here, so that both workers end on quick ones.
import Sequencer from '@jest/test-sequencer';

const rankOf = ({ path }) => ['/test/faults/', '/test/e2e/', '/'].findIndex((folder) => path.includes(folder));

export default class ClustersFirst extends Sequencer {
  sort(tests) {
    return super.sort(tests).toSorted((a, b) => rankOf(a) - rankOf(b));
  }
}
