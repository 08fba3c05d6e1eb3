/**
 * The threads whose parent link must be cut to leave no cycle: the smallest signature of each cycle.
 * `parents` must contain every ancestor of its keys.
 */
export function findLinksToCut(parents: ReadonlyMap<string, string | null>): Set<string> {
  const cut = new Set<string>();
  const reachedFrom = new Map<string, string>();
  for (const start of parents.keys()) {
    const path: string[] = [];
    let current: string | null | undefined = start;
    for (; current && !reachedFrom.has(current); current = parents.get(current)) {
      reachedFrom.set(current, start);
      path.push(current);
    }
    if (current && path.length > 0 && reachedFrom.get(current) === start)
      cut.add(path.slice(path.indexOf(current)).sort()[0] as string);
  }
  return cut;
}

/** Sets of thread signatures, each represented by its smallest member. */
export class DisjointSet {
  readonly #parents = new Map<string, string>();

  find(signature: string): string {
    let root = signature;
    for (let next = this.#parents.get(root); next; next = this.#parents.get(root)) root = next;
    return root;
  }

  union(one: string, other: string): void {
    const [root, child] = [this.find(one), this.find(other)].sort() as [string, string];
    if (root !== child) this.#parents.set(child, root);
  }

  /** The members that do not represent their set. */
  listMerged(): string[] {
    return [...this.#parents.keys()];
  }
}
