import { diff3Merge, diffIndices } from "node-diff3";

export interface Replacement {
  from: number;
  to: number;
  insert: string;
}

const splitLines = (text: string): string[] => text.match(/[^\n]*\n|[^\n]+/g) ?? [];
const sumLengths = (lines: string[]) => lines.reduce((sum, line) => sum + line.length, 0);

/**
 * Returns the changes to `current` that apply the edits from `base` to `recovered`. If both versions changed a
 * line, `recovered` wins.
 */
export function computeMissingChanges(base: string, recovered: string, current: string): Replacement[] {
  // Append a newline, so that adding a line after the last one does not count as changing that one.
  const versions = [recovered, base, current].map((text) => splitLines(`${text}\n`));
  // The diff is quadratic at worst, so the prefix and suffix common to all three versions are skipped.
  const { prefixLength, middles } = trimCommonLines(versions);
  const [recoveredLines = [], baseLines = [], currentLines = []] = middles;
  const merged = diff3Merge(recoveredLines, baseLines, currentLines).flatMap(({ ok = [], conflict }) =>
    conflict ? resolveConflict(conflict.o, conflict.a, conflict.b) : ok,
  );
  const start = sumLengths(versions[0]?.slice(0, prefixLength) ?? []);
  return diffIndices(currentLines, merged).map(({ buffer1: [index = 0], buffer1Content, buffer2Content }) => {
    const from = start + sumLengths(currentLines.slice(0, index));
    const change = { from, to: from + sumLengths(buffer1Content), insert: buffer2Content.join("") };
    return change.to > current.length ? removeAddedNewline(change, current.length) : change;
  });
}

function removeAddedNewline({ from, insert }: Replacement, textLength: number): Replacement {
  if (from > textLength) return { from: textLength, to: textLength, insert: `\n${insert.slice(0, -1)}` };
  return { from: insert ? from : Math.max(from - 1, 0), to: textLength, insert: insert.slice(0, -1) };
}

function trimCommonLines(versions: string[][]): { prefixLength: number; middles: string[][] } {
  const shortest = Math.min(...versions.map((lines) => lines.length));
  const isCommonLine = (index: number) =>
    versions.every((lines) => lines.at(index) === versions[0]?.at(index));
  let prefixLength = 0;
  let suffixLength = 0;
  while (prefixLength < shortest && isCommonLine(prefixLength)) prefixLength++;
  while (prefixLength + suffixLength < shortest && isCommonLine(-1 - suffixLength)) suffixLength++;
  return {
    prefixLength,
    middles: versions.map((lines) => lines.slice(prefixLength, lines.length - suffixLength)),
  };
}

function findChangedRange(baseLines: string[], changed: string[]) {
  const { prefixLength, middles } = trimCommonLines([baseLines, changed]);
  const [removedLines = [], lines = []] = middles;
  return {
    from: prefixLength,
    to: prefixLength + removedLines.length,
    lines,
    text: lines.join("").trimEnd(),
  };
}

/** Resolves a diff3 conflict, which also arises from adjacent changes and from partly synchronised edits. */
function resolveConflict(baseLines: string[], recovered: string[], current: string[]): string[] {
  const recoveredChange = findChangedRange(baseLines, recovered);
  const currentChange = findChangedRange(baseLines, current);
  const areDisjoint = recoveredChange.to <= currentChange.from || currentChange.to <= recoveredChange.from;
  if (
    !areDisjoint ||
    (currentChange.text &&
      currentChange.from === recoveredChange.from &&
      recoveredChange.text.startsWith(currentChange.text))
  )
    return recovered;
  if (recoveredChange.from === recoveredChange.to && currentChange.text.includes(recoveredChange.text))
    return current;
  const [first, second] =
    currentChange.to <= recoveredChange.from
      ? [currentChange, recoveredChange]
      : [recoveredChange, currentChange];
  return [
    ...baseLines.slice(0, first.from),
    ...first.lines,
    ...baseLines.slice(first.to, second.from),
    ...second.lines,
    ...baseLines.slice(second.to),
  ];
}
