#!/bin/sh
':' /*
# This file is both a shell script and the program. The shell only chooses how to start Node, and Node skips this comment.
self=$0
[ -L "$self" ] && self=$(readlink -f "$self")
case $self in /*) ;; *) self=$PWD/$self ;; esac
node=${self%/*}/node
IFS=:
for directory in $PATH; do [ -f "$node" ] && [ -x "$node" ] && break; node=${directory:-.}/node; done
[ -x "$node" ] || { echo "bulkdozer: Node.js 26 is not on the PATH" >&2; exit 75; }
# A snapshot or code cache is valid only for the Node binary that built it, and has that binary's mtime.
is_usable() { [ -r "$1" ] && ! [ "$1" -nt "$node" ] && ! [ "$1" -ot "$node" ] && [ -z "$NODE_OPTIONS" ]; }
startup=${self%/*}/@STARTUP_NAME@
if [ "$1" = filter ] && is_usable "$startup.snapshot"; then
  # A typical mail is done before optimized code would repay its compilation, so the tier-up thresholds are raised.
  exec "$node" --no-sparkplug --invocation-count-for-maglev=20000 --invocation-count-for-turbofan=60000 \
    --invocation-count-for-maglev-osr=5000 --invocation-count-for-osr=20000 --regexp-interpret-all \
    --no-regexp-peephole-optimization --no-rehash-snapshot --v8-pool-size=1 \
    --snapshot-blob "$startup.snapshot" -- "$self" "$@"
fi
# The server has no hot loop that repays TurboFan, and parallel GC threads would take CPU time from Exim.
# Node frees a finished stream and its buffers only in a full collection, so the heap's growth between two is limited.
# With one malloc arena, what a compiler or zlib thread has freed is reused by the others.
[ "$1" = serve ] && MALLOC_ARENA_MAX=1 exec "$node" --max-semi-space-size=16 --expose-gc --no-turbofan \
  --single-threaded-gc --heap-growing-percent=140 -- "$self" "$@"
is_usable "$startup.code.snapshot" &&
  exec "$node" @COMMAND_V8_FLAGS@ -- "${self%/*}/startup-loader.cjs" read "$startup.code.snapshot" "$self" "$@"
exec "$node" @COMMAND_V8_FLAGS@ -- "$self" "$@"
*/;
if (Number.parseInt(process.versions.node, 10) < 26) {
  console.error(`bulkdozer: needs Node.js 26, and ${process.execPath} is ${process.version}`);
  process.exit(75);
}
