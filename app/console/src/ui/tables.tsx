// Tables, and lists that the API pages.

import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { type Page, pages } from "../api/calls";
import type { Values } from "../api/types";
import { clipped, datum } from "../text/format";
import { useLoad } from "./hooks";
import { Scroll } from "./layout";
import { Loaded } from "./messages";

export type TableColumn<T> = [
  title: string,
  cell: (row: T) => ComponentChildren,
  kind?: "number" | "actions",
];

type Props<T> = {
  label: string;
  rows: T[];
  columns: (TableColumn<T> | false)[];
  /** Keeps a row's controls with it when others come and go. */
  keyOf?: (row: T) => string | number;
  /** On a phone each row becomes a block, unless it is dense: then the table scrolls. */
  dense?: boolean;
};

export function Table<T>({ label, rows, keyOf, dense, ...props }: Props<T>) {
  const columns = props.columns.filter((x) => x !== false);
  return (
    <Scroll label={label}>
      <table class={dense ? "dense" : "stacked"}>
        <thead>
          <tr>
            {columns.map(([title, , kind]) => (
              <th class={kind} scope="col">
                <span class={kind === "actions" ? "unseen" : ""}>{title}</span>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={keyOf?.(row)}>
              {columns.map(([title, cell, kind]) => (
                <td class={kind} data-label={title}>
                  <div>{cell(row)}</div>
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </Scroll>
  );
}

/** A column for each of these fields of a user's row. */
export function dataColumns<T>(names: string[], valuesOf: (row: T) => Values | null | undefined) {
  return names.map((name): TableColumn<T> => [name, (row) => clipped(datum(valuesOf(row)?.[name]))]);
}

type PagedProps<T> = {
  load: (cursor?: string) => Promise<Page<T>>;
  /** A change loads the pages again, while the old ones still show. */
  keys?: unknown[];
  every?: number;
  children: (items: T[], reload: () => void) => ComponentChildren;
};

export function Paged<T>({ load, keys = [], every, children }: PagedProps<T>) {
  const [most, setMost] = useState(1);
  const loaded = useLoad(() => pages(load, most), [keys, most], { every, debounce: 0.1, keepPrevious: true });
  return (
    <Loaded from={loaded}>
      {({ items, next }) => (
        <>
          {children(items, loaded.reload)}
          {next && (
            <p>
              <button type="button" onClick={() => setMost(most + 1)}>
                Show more
              </button>
            </p>
          )}
        </>
      )}
    </Loaded>
  );
}
