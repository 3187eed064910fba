// A table's columns, each with its type and whether it is used.

import { fieldsOf } from "../../api/document";
import { type Column, holdsFiles, type Values } from "../../api/types";
import { clipped, count, datum, percent } from "../../text/format";
import { BareSelect, Check, plainOptions } from "../../ui/controls";
import { Some } from "../../ui/layout";
import { dataColumns, Table } from "../../ui/tables";

const MOST_SHOWN = 100;

/** For a table of rows: the columns whose cells can be shown as text. */
export function textColumns(columns: Column[]) {
  const names = columns.filter((x) => !holdsFiles(x)).map((x) => x.name);
  return dataColumns<Values>(names.slice(0, MOST_SHOWN), (row) => row);
}

function valuesOf(column: Column) {
  const { type, top, min, max, mean } = column;
  if (holdsFiles(column)) return "";
  if (type === "boolean") return `${percent(mean)} yes`;
  if (type === "datetime") return `${datum(min).slice(0, 10)} to ${datum(max).slice(0, 10)}`;
  if (min !== null) return `${datum(min)} to ${datum(max)}`;
  return top
    .slice(0, 3)
    .map(({ value }) => clipped(value, 30))
    .join(", ");
}

type Props = {
  columns: Column[];
  types: Record<string, Column["type"]>;
  onType: (name: string, type: Column["type"]) => void;
  /** Whether it is used, or in words why that is not up to a checkbox. */
  isUsed?: (name: string) => boolean | string;
  onUse: (name: string, isUsed: boolean) => void;
};

export function Columns({ columns, types, onType, isUsed, onUse }: Props) {
  const names = (fieldsOf("ColumnProfile").type?.enum ?? []) as Column["type"][];
  const options = plainOptions(names.filter((type) => !holdsFiles({ type })));
  const nameOf = ({ name }: Column) => {
    const use = isUsed?.(name) ?? "";
    if (typeof use === "boolean")
      return <Check label={name} value={use} onValue={(isOn) => onUse(name, isOn)} />;
    return (
      <span>
        {name} <small>{use}</small>
      </span>
    );
  };
  const typeOf = (column: Column) => {
    const { name, type } = column;
    const value = (Object.hasOwn(types, name) && types[name]) || type;
    if (holdsFiles(column)) return type;
    return (
      <BareSelect
        aria-label={`Type of ${name}`}
        value={value}
        options={options}
        onValue={(x) => onType(name, x)}
      />
    );
  };
  return (
    <Some of={columns} first={60}>
      {(shown) => (
        <Table
          dense
          label="Columns"
          rows={shown}
          keyOf={(x) => x.name}
          columns={[
            ["Column", nameOf],
            ["Type", typeOf],
            ["Missing", (x) => count(x.missing), "number"],
            ["Distinct", (x) => count(x.distinct), "number"],
            ["Values", valuesOf],
          ]}
        />
      )}
    </Some>
  );
}
