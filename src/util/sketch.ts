/** The smallest hashes of a set, ascending: a sample that any two sets take alike, so that it can be compared. */
export type Sketch = ArrayLike<number>;

export function createSketch(hashes: Uint32Array, size: number): Uint32Array {
  const sorted = hashes.sort();
  let kept = 0;
  for (let at = 0; at < sorted.length && kept < size; at++) {
    if (kept === 0 || sorted[at] !== sorted[kept - 1]) sorted[kept++] = sorted[at] as number;
  }
  return sorted.slice(0, kept);
}

/** Counts both sides, and what they share, over the range of hashes in which both sketches are complete. */
export function countOverlap(a: Sketch, b: Sketch, size: number): { shared: number; inA: number; inB: number } {
  const maxHash = Math.min(a[size - 1] ?? 2 ** 32, b[size - 1] ?? 2 ** 32);
  let [inA, inB, shared] = [0, 0, 0];
  while (true) {
    const left = inA < a.length ? (a[inA] as number) : Infinity;
    const right = inB < b.length ? (b[inB] as number) : Infinity;
    if (left > maxHash && right > maxHash) return { shared, inA, inB };
    if (left === right) shared++;
    if (left <= right) inA++;
    if (right <= left) inB++;
  }
}
