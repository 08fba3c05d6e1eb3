/** Splits `items` into pages, each of which ends with the item that takes its total size to `maxSize`. */
export function* paginate<T>(items: T[], getSize: (item: T) => number, maxSize: number): Generator<T[]> {
  for (let start = 0, end = 0; start < items.length; start = end) {
    for (let size = 0; end < items.length && size < maxSize; end++) size += getSize(items[end] as T);
    yield items.slice(start, end);
  }
}
