// Numbers, dates and names as people read them.

const number = (value: number, options: Intl.NumberFormatOptions) => value.toLocaleString("en", options);
const isExtreme = (value: number) => value !== 0 && (Math.abs(value) < 1e-4 || Math.abs(value) >= 1e15);

export const count = (value: number) => number(value, { maximumFractionDigits: 0 });
export const counted = (value: number, noun: string) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

/** A measured figure, with three digits. It may be a year, which has no comma. */
export function figure(value: number | null | undefined) {
  if (value === null || value === undefined) return "–";
  if (isExtreme(value)) return value.toExponential(1);
  const digits = Math.abs(value) >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 };
  return number(value, { ...digits, useGrouping: "min2" });
}

/** The service's sentences write large figures with an exponent. A quoted value stays as it is. */
export const withPlainFigures = (text: string) =>
  text.replace(/(?<= )-?\d(\.\d+)?e\+\d\d(?![\w'])/g, (written) => figure(Number(written)));

/** A value from a table. It may be a year or a code, so its digits stay as they are. */
export function datum(value: unknown): string {
  if (value === null || value === undefined) return "–";
  if (Array.isArray(value)) return value.map(datum).join(", ") || "none";
  if (typeof value === "object") return JSON.stringify(value);
  if (typeof value === "number" && !Number.isInteger(value)) return String(Number(value.toPrecision(7)));
  return String(value);
}

export function percent(share: number | null | undefined) {
  if (share === null || share === undefined) return "–";
  return number(share, { style: "percent", minimumFractionDigits: 1, maximumFractionDigits: 1 });
}

export function bytes(size: number) {
  const step = Math.min(Math.floor(Math.log10(size || 1) / 3), 4);
  return `${figure(size / 1000 ** step)} ${["B", "kB", "MB", "GB", "TB"][step]}`;
}

export const when = (time: string) =>
  new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

export function words(name: string) {
  const spaced = name.replaceAll("_", " ");
  return spaced.charAt(0).toUpperCase() + spaced.slice(1);
}

export const listed = (names: string[]) => new Intl.ListFormat("en").format(names);
export const quoted = (name: unknown) => `“${datum(name)}”`;
export const clipped = (text: string, most = 60) =>
  text.length > most ? `${text.slice(0, most - 1)}…` : text;
