const MAX_KEY_COUNT = 2000;
const MAX_TOTAL_KEY_LENGTH = 500_000;

/** Caches the latest results of a pure function. A storm repeats most of its lines in every mail. */
export function memoize<T>(compute: (text: string) => T, maxKeyLength = 700): (text: string) => T {
  const results = new Map<string, T>();
  let totalKeyLength = 0;
  return (text) => {
    if (text.length > maxKeyLength) return compute(text);
    const cached = results.get(text);
    if (cached !== undefined) return cached;
    if (results.size >= MAX_KEY_COUNT || totalKeyLength > MAX_TOTAL_KEY_LENGTH) {
      results.clear();
      totalKeyLength = 0;
    }
    // A slice keeps its whole source string in memory. `join` makes a flat copy, which does not.
    const copy = [text.slice(0, 1), text.slice(1)].join("");
    const result = compute(copy);
    results.set(copy, result);
    totalKeyLength += copy.length;
    return result;
  };
}
