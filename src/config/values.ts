import { redactPassword } from "../util/errors.ts";
import { DAY, HOUR, MINUTE, SECOND } from "../util/time.ts";

/** A type of value. `read` gives undefined for a value that is not of this type. */
export interface ValueType<T> {
  allowed: string;
  read(value: unknown): T | undefined;
}

export type ValueTypes<T> = { [Key in keyof T]-?: ValueType<T[Key]> };

export function parseValue<T>(type: ValueType<T>, value: unknown, name: string): T {
  // A TOML table or date is never a valid value.
  const isScalar = [value].flat().every((part) => typeof part !== "object");
  const result = isScalar ? type.read(value) : undefined;
  if (result !== undefined) return result;
  // A value that failed as a URL may hold a password where no pattern would find it.
  const serialized = JSON.stringify(value);
  const redacted = /database|relay/i.test(name) ? serialized.replace(/(?<=:\/\/).*@|(?<=")[^/]*@/, "***@") : serialized;
  throw new Error(`${name}: found ${redactPassword(redacted)}, allowed is ${type.allowed}`);
}

function createQuantityType(units: Record<string, number>, min: number, allowed: string): ValueType<number> {
  return {
    allowed,
    read(value) {
      const [, amount, unit = ""] = /^(\d+(?:\.\d+)?) *([a-z]*)$/.exec(String(value).trim().toLowerCase()) ?? [];
      const total = Math.round(Number(amount) * (units[unit] ?? Number.NaN));
      return total >= min && Number.isSafeInteger(total) ? total : undefined;
    },
  };
}

const mapUnitNames = (names: string, milliseconds: number) => names.split(" ").map((name) => [name, milliseconds]);
const TIME_UNITS = Object.fromEntries([
  ...mapUnitNames("s sec second seconds", SECOND),
  ...mapUnitNames("m min minute minutes", MINUTE),
  ...mapUnitNames("h hour hours", HOUR),
  ...mapUnitNames("d day days", DAY),
  ...mapUnitNames("w week weeks", 7 * DAY),
]);
const SIZE_UNITS = {
  "": 1,
  b: 1,
  k: 1e3,
  kb: 1e3,
  m: 1e6,
  mb: 1e6,
  g: 1e9,
  gb: 1e9,
  kib: 2 ** 10,
  mib: 2 ** 20,
  gib: 2 ** 30,
};

export const DURATION = createQuantityType(TIME_UNITS, 0, "a duration such as 1s, 5m, 2h or 30d");
export const SIZE = createQuantityType(SIZE_UNITS, 1, "a size such as 500KB, 8MB or 1GB");

export function createIntegerType(min: number, max: number): ValueType<number> {
  return {
    allowed: `a whole number from ${min} to ${max}`,
    read(value) {
      const number = /^\d+$/.test(String(value).trim()) ? Number(value) : Number.NaN;
      return number >= min && number <= max ? number : undefined;
    },
  };
}

export function createStringType(allowed: string, accepts: (value: string) => unknown = Boolean): ValueType<string> {
  return { allowed, read: (value) => (typeof value === "string" && accepts(value.trim()) ? value.trim() : undefined) };
}

export function createEnumType<T extends string>(...names: T[]): ValueType<T> {
  return {
    allowed: `one of ${names.join(", ")}`,
    read: (value) => names.find((name) => name === String(value).trim().toLowerCase()),
  };
}

export const BOOLEAN: ValueType<boolean> = {
  allowed: "true or false",
  read: (value) => (typeof value === "boolean" ? value : undefined),
};

/** A TOML array, or one comma-separated string. */
export function createListType<T>(type: ValueType<T>): ValueType<T[]> {
  return {
    allowed: `${type.allowed}, or several with commas between them`,
    read(value) {
      const parts: unknown[] = Array.isArray(value) ? value : String(value).split(",");
      const items = parts.filter((part) => String(part).trim()).map(type.read);
      return items.includes(undefined) ? undefined : (items as T[]);
    },
  };
}

export interface Endpoint {
  host: string;
  port: number;
}

export const createEndpointType = (examplePort: number): ValueType<Endpoint> => ({
  allowed: `host:port, such as 127.0.0.1:${examplePort}`,
  read(value) {
    const [, name, bracketed, port] = /^(?:([\w.-]+)|\[([\da-f:.]+)\]):(\d+)$/i.exec(String(value).trim()) ?? [];
    const host = name ?? bracketed;
    return host && Number(port) > 0 && Number(port) < 65536 ? { host, port: Number(port) } : undefined;
  },
});

export interface Network {
  address: string;
  prefix: number;
  family: "ipv4" | "ipv6";
}

export const NETWORK: ValueType<Network> = {
  allowed: "a network such as 192.0.2.0/24",
  read(value) {
    const [, address = "", bits] = /^([^/]+)(?:\/(\d+))?$/.exec(String(value).trim()) ?? [];
    const version = process.getBuiltinModule("node:net").isIP(address);
    const max = version === 4 ? 32 : 128;
    const prefix = Number(bits ?? max);
    return version && prefix <= max ? { address, prefix, family: version === 4 ? "ipv4" : "ipv6" } : undefined;
  },
};
