import { stripVTControlCharacters, styleText } from 'node:util';

export type Colour = 'bold' | 'dim' | 'red' | 'green' | 'yellow' | 'cyan';

export interface Style {
  paint(colour: Colour, text: string): string;
  /** Infinite in a pipe, where a sentence stays on one line for grep. */
  width: number;
}

interface Output {
  isTTY?: boolean;
  columns?: number;
}

const WIDEST = 120;

export function isTerminal(output: Output, env: NodeJS.ProcessEnv): boolean {
  return output.isTTY === true && env.TERM !== 'dumb';
}

export function styleOf(output: Output = process.stdout, env: NodeJS.ProcessEnv = process.env): Style {
  const isForced = Boolean(env.FORCE_COLOR) && env.FORCE_COLOR !== '0';
  const hasColour = !env.NO_COLOR && (isForced || isTerminal(output, env));
  return {
    paint: (colour, text) => (hasColour && text ? styleText(colour, text, { validateStream: false }) : text),
    width: output.isTTY ? Math.min(output.columns || WIDEST, WIDEST) : Infinity,
  };
}

/** The text after a lead of plain characters, with its later lines indented to match. */
export function hanging(lead: string, text: string, { width }: Style): string[] {
  const lines = text.split('\n').flatMap((line) => wrapped(line, width - lead.length));
  return lines.map((line, index) => (index === 0 ? lead : ' '.repeat(lead.length)) + line);
}

/** A line that holds a command is left whole, so that it can be pasted. */
function wrapped(line: string, width: number): string[] {
  if (line.length <= width || /\b(kubectl|helm|aws|karpenter-upgrade) [a-z-]/.test(line)) return [line];
  const lines: string[] = [];
  for (const word of line.split(' ')) {
    const last = lines.at(-1);
    if (last !== undefined && last.length + 1 + word.length <= width) lines[lines.length - 1] = `${last} ${word}`;
    else lines.push(word);
  }
  return lines;
}

export function columns(rows: readonly (readonly string[])[]): string[] {
  const widthOf = (index: number): number => Math.max(...rows.map((row) => row[index]?.length ?? 0));
  return rows.map((row) =>
    row
      .map((cell, index) => cell.padEnd(widthOf(index)))
      .join('   ')
      .trimEnd(),
  );
}

/** Blocks of lines, with a blank line between those that are not empty. */
export function paragraphs(...blocks: (readonly string[])[]): string[] {
  return blocks.filter((block) => block.length > 0).flatMap((block, index) => (index > 0 ? ['', ...block] : block));
}

interface Screen {
  columns?: number;
  rows?: number;
  write(text: string): unknown;
}

const CLEAR_BELOW = '\x1b[J';

/** Redraws in place. It hides no cursor and swaps no buffer, so Ctrl-C leaves nothing to put right. */
export class LiveScreen {
  private readonly screen: Screen;
  private drawn: readonly string[] = [];

  constructor(screen: Screen) {
    this.screen = screen;
  }

  /** Draws the first frame that fits, or else what fits of the last: a row that scrolls away cannot be redrawn. */
  draw(frames: readonly (readonly string[])[]): void {
    const fits = (lines: readonly string[]): boolean => this.rowsOf(lines) < (this.screen.rows || 24);
    const lines = [...(frames.find(fits) ?? frames.at(-1) ?? [])];
    while (lines.length > 0 && !fits(lines)) lines.pop();
    this.replaceWith(lines);
  }

  erase(): void {
    this.replaceWith([]);
  }

  private replaceWith(lines: readonly string[]): void {
    if (lines.join('\n') === this.drawn.join('\n')) return;
    const rows = this.rowsOf(this.drawn);
    const back = rows > 0 ? `\x1b[${rows}F${CLEAR_BELOW}` : '';
    this.screen.write(back + lines.map((line) => `${line}\n`).join(''));
    this.drawn = lines;
  }

  private rowsOf(lines: readonly string[]): number {
    const rowsOfLine = (line: string): number =>
      Math.ceil([...stripVTControlCharacters(line)].length / (this.screen.columns || 80)) || 1;
    return lines.reduce((sum, line) => sum + rowsOfLine(line), 0);
  }
}
