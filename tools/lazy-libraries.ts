// A snapshot costs launch time by its size, so the snapshot's bundle omits the libraries that most launches never use.
// It loads them on demand from the program's bundle, which exports one loader function for each.
import type { OnResolveArgs, Plugin } from "esbuild";

/** An expression for the path of dist/bulkdozer at run time. A snapshot has no __dirname. */
export const PROGRAM_PATH = 'require("node:fs").realpathSync(process.argv[1])';

/** Every package that src/ loads with `await import` is lazy. These are lazy however they are imported. */
const LAZY_PACKAGES =
  /^(pg|smtp-server|nodemailer|prom-client|re2js|chardet|@kenjiuno\/msgreader|csv-stringify|chrono-node)(\/|$)/;

/** iconv-lite requires each table when it first needs that encoding. */
const ICONV_TABLES = /^\.\/tables\/.*\.json$/;

/** libmime and nodemailer require these as they load, but seldom use them. A proxy defers each to its first use. */
const PROXIED_MODULES = /^(encoding-japanese|\.\/mime-?types\.js)$/;

/** For each loader's name, the specifier that the program's bundle requires for it. */
export type LazyModules = Map<string, string>;

function isLazyImport({ path, kind, importer }: OnResolveArgs): boolean {
  if (kind === "require-call" || importer.includes("node_modules")) return false;
  return LAZY_PACKAGES.test(path) || (kind === "dynamic-import" && !/^(\.|\/|node:)/.test(path));
}

function createLoadExpression(name: string): string {
  return `require("node:module").createRequire(process.execPath)(${PROGRAM_PATH})[${JSON.stringify(name)}]()`;
}

/** For the snapshot's bundle: replaces each lazy module with a stub, and records it in `lazyModules`. */
export function stubLazyModules(lazyModules: LazyModules): Plugin {
  return {
    name: "stub lazy modules",
    setup(build) {
      build.onResolve({ filter: /./ }, async (request) => {
        const { path, namespace, resolveDir, pluginData } = request;
        if (pluginData) return null;
        if (namespace === "lazy-import") return { path, namespace: "lazy-require" };
        if (isLazyImport(request)) {
          lazyModules.set(path, `namespace:${path}.mjs`);
          return { path, namespace: "lazy-import" };
        }
        if (!ICONV_TABLES.test(path) && !PROXIED_MODULES.test(path)) return null;
        lazyModules.set(path, (await build.resolve(path, { resolveDir, kind: "require-call", pluginData: true })).path);
        return { path, namespace: "lazy-require" };
      });
      build.onLoad({ filter: /./, namespace: "lazy-import" }, ({ path }) => ({
        contents: `export * from "${path}"; export default require("${path}").default;`,
      }));
      build.onLoad({ filter: /./, namespace: "lazy-require" }, ({ path }) => {
        const load = createLoadExpression(path);
        const proxy = `new Proxy({}, { get: (_, key) => key === "__esModule" ? ${path.startsWith(".")} : ${load}[key] })`;
        return { contents: `module.exports = ${PROXIED_MODULES.test(path) ? proxy : load};` };
      });
    },
  };
}

/** For the program's bundle: the source of the object of loader functions. */
export function createLoaderSource(lazyModules: LazyModules): string {
  const loaders = Array.from(lazyModules, ([name, specifier]) => {
    const suffix = specifier.startsWith("namespace:") ? ".namespace" : "";
    return `${JSON.stringify(name)}: () => require(${JSON.stringify(specifier)})${suffix}`;
  });
  return `{ ${loaders.sort().join(", ")} }`;
}

/** For the program's bundle. The .mjs suffix makes esbuild give a package the same default export as src/ sees. */
export function exportNamespaces(resolveDir: string): Plugin {
  return {
    name: "export namespaces",
    setup(build) {
      build.onResolve({ filter: /^namespace:/ }, ({ path }) => ({ path, namespace: "namespace" }));
      build.onLoad({ filter: /./, namespace: "namespace" }, ({ path }) => ({
        contents: `export * as namespace from "${path.slice("namespace:".length, -".mjs".length)}";`,
        resolveDir,
      }));
    },
  };
}
