// The bundle's changes to its libraries. The build fails if a change no longer applies, and
// test/integration/startup/bundle.test.js compares the result with the unmodified libraries.
// Each gain is the median CPU time without that one change, in interleaved runs. A change must gain 5% to stay.
import { readFileSync } from "node:fs";
import type { Plugin } from "esbuild";
import { PROGRAM_PATH } from "./lazy-libraries.ts";

/** Fails the build if no file matches `filter`. */
function transformModule(filter: RegExp, transform: (source: string) => string): Plugin {
  return {
    name: `transform ${filter.source}`,
    setup(build) {
      let isTransformed = false;
      build.onLoad({ filter }, ({ path }) => {
        const source = readFileSync(path, "utf8");
        const contents = transform(source);
        if (contents === source) throw new Error(`${path} no longer contains the text that the build replaces`);
        isTransformed = true;
        return { contents };
      });
      build.onEnd(() => (isTransformed ? null : { errors: [{ text: `no file matches ${filter}` }] }));
    },
  };
}

export const LIBRARY_CHANGES: Plugin[] = [
  // Required, not an optimization: the addon is beside the program, and a snapshot cannot contain it.
  transformModule(
    /better-sqlite3\/lib\/binding\.js$/,
    () => `let addon;
      exports.getBinding = () => {
        if (!addon) {
          const loaded = { exports: {} };
          process.dlopen(loaded, require("node:path").join(${PROGRAM_PATH}, "..", "better_sqlite3-" + process.arch + ".node"));
          addon = loaded.exports;
        }
        return addon;
      };`,
  ),
  // mime/parse.ts disables mailparser's HTML conversion and link detection, so their code and tables are omitted.
  // Gain: 6% of `filter`, whose snapshot is 1 MB smaller.
  transformModule(/mailparser\/dist\/cjs\/(html|tlds)\.cjs$/, () => "module.exports = {};"),
  // libqp makes four calls for each byte. Outside an escape, every byte but "=" and trailing whitespace is copied as it is.
  // Gain on quoted-printable mail of 14 and 120 KB: 6 to 8% of `serve`, 6% of `ingest`, 5 to 6% of `filter`.
  transformModule(/libqp\/dist\/cjs\/libqp\.js$/, (source) =>
    source.replace(
      "this._left = buf.length - i;",
      `if (!(this._blankCount || this._soft || this._escape)) {
        const out = this._out;
        let offset = this._outPos;
        for (const last = buf.length - 2; i < last; i++) {
          const byte = buf[i];
          if (byte === 61) {
            if (buf[i + 1] !== 10) break;
            i++;
            continue;
          }
          if ((byte === 32 || byte === 9) && buf[i + 1] <= 32) {
            let end = i + 1;
            while (end < last && (buf[end] === 32 || buf[end] === 9)) end++;
            if (buf[end] <= 32) break;
            while (i < end - 1) out[offset++] = buf[i++];
          }
          out[offset++] = buf[i];
        }
        this._outPos = offset;
      } $&`,
    ),
  ),
  // mailsplit handles a body line by line. Lines without "--" cannot be a boundary, so they are handled as one.
  // Gain: 29% of `filter` on a mail of 1 MB, and 3 to 4% of `serve`, `ingest` and `filter` on 14 KB.
  transformModule(/mailsplit\/lib\/message-splitter\.js$/, (source) =>
    source.replace(
      /if \(chunk\[i\] !== 0x0a\) \{\s+i\+\+;\s+continue;\s+\}/,
      `const isBodyLineStart = this.state === BODY && i === pos && !this.lineLength && !this.pendingLineTruncated;
      const blockEnd = isBodyLineStart ? chunk.lastIndexOf(0x0a, chunk.indexOf("--", i, "latin1")) : -1;
      i = blockEnd >= i ? blockEnd : chunk.indexOf(0x0a, i);
      if (i < 0) break;`,
    ),
  ),
  // libmime builds the GBK tables as it loads, only to obtain their decoder's class.
  // Gain: 9% of a short command that parses mail, such as `explain`, and 2% of `filter`.
  transformModule(/libmime\/dist\/cjs\/charset\.js$/, (source) =>
    source.replace(
      "iconv_lite_1.default.getCodec('gbk').decoder",
      "require('iconv-lite/encodings/dbcs-codec.js')._dbcs.prototype.decoder",
    ),
  ),
];

/** mailparser's dependencies use `require`, so resolving its ES module build too would bundle libmime twice. */
export const preferCommonJs: Plugin = {
  name: "prefer CommonJS",
  setup(build) {
    build.onResolve({ filter: /^(mailparser|smtp-server|nodemailer)/ }, ({ path, resolveDir, kind }) =>
      kind === "require-call" ? null : build.resolve(path, { resolveDir, kind: "require-call" }),
    );
  },
};
