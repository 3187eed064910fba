// The parts of the train form that give columns and tables their roles.

import { api } from "../../api/calls";
import type { Family } from "../../api/document";
import { type Column, isMedia, type Model } from "../../api/types";
import { labelOf } from "../../text/labels";
import { Check, Checks, type Option, plainOptions, Select } from "../../ui/controls";
import { useLoad } from "../../ui/hooks";
import { DatasetPicker, describeDataset, useDataset } from "../data/picker";
import { type Editing, NO_COLUMN, NULLABLE, namesOf } from "./draft";

type OfColumns = Editing & { chosen: Family; columns: Column[] };
const ROLES = ["user", "item", "rating", "time", "event", "quantity", "basket", "action", "reward", "done"];
/** Where none is chosen, the service looks for one by its name. */
const FOUND_BY_NAME = ["user", "item", ...NULLABLE, "action", "reward", "done"];

export function ColumnSelect({
  name,
  columns,
  request,
  change,
}: Editing & { name: string; columns: Column[] }) {
  const options: Option<unknown>[] = [[undefined, FOUND_BY_NAME.includes(name) ? "automatic" : "none"]];
  if (NULLABLE.includes(name)) options.push([NO_COLUMN, "none"]);
  options.push(...plainOptions(namesOf(columns)));
  return (
    <Select
      name={name}
      label={labelOf(name)}
      options={options}
      value={request[name]}
      onValue={(x) => change({ [name]: x })}
    />
  );
}

function Target(props: OfColumns) {
  const { chosen, columns, request, change } = props;
  const { target } = request;
  const takesSeveral = chosen.fields.target?.anyOf?.some(({ type }) => type === "array");
  const onSeveral = (isOn: boolean) => change({ target: isOn ? [target ?? []].flat() : target?.[0] });
  return (
    <>
      {Array.isArray(target) ? (
        <Checks
          label="Targets"
          names={namesOf(columns)}
          value={target}
          onValue={(x) => change({ target: x })}
        />
      ) : (
        <ColumnSelect {...props} name="target" />
      )}
      {takesSeveral && (
        <Check label="Several yes-or-no targets" value={Array.isArray(target)} onValue={onSeveral} />
      )}
    </>
  );
}

export function Roles(props: OfColumns) {
  const { chosen, columns, request, change } = props;
  const offered = (names: string[]) => names.filter((name) => name in chosen.fields);
  const media = namesOf(columns.filter(isMedia));
  return (
    <>
      {"target" in chosen.fields && <Target {...props} />}
      {chosen.name === "conv" && media.length > 1 && (
        <Select
          label="Learn from"
          options={plainOptions(media)}
          value={request.features?.[0] ?? ""}
          onValue={(x) => change({ features: [x] })}
        />
      )}
      {offered(ROLES).map((name) => (
        <ColumnSelect key={name} {...props} name={name} />
      ))}
      {offered(["state", "next_state"]).map((name) => (
        <Checks
          label={`${labelOf(name)} (without a tick, by the columns' names)`}
          names={namesOf(columns)}
          value={(request[name] ?? []) as string[]}
          onValue={(names) => change({ [name]: names.length ? names : undefined })}
        />
      ))}
    </>
  );
}

function AttributeTable({
  name,
  inherited,
  request,
  change,
}: Editing & { name: string; inherited: unknown }) {
  const table = useDataset(typeof inherited === "string" ? inherited : null);
  const none = table
    ? `as the live version: ${describeDataset(table)}`
    : inherited
      ? "the model's own"
      : "none";
  const value = request[name] as string | undefined;
  return (
    <DatasetPicker
      name={name}
      label={labelOf(name)}
      none={none}
      value={value}
      onValue={(id) => change({ [name]: id })}
    />
  );
}

/** A training that names no table keeps that of the live version, or the one from launch day. */
export function AttributeTables({ model, ...editing }: Editing & { model?: Model }) {
  const version = model?.aliases.live;
  const load = async () =>
    model && version
      ? api.get("/v1/models/{model}/versions/{version}", { model: model.name, version })
      : null;
  const live = useLoad(load, [model?.name, version]).data?.request;
  return (
    <>
      <AttributeTable {...editing} name="items" inherited={live?.items ?? (model && !version)} />
      <AttributeTable {...editing} name="users" inherited={live?.users} />
    </>
  );
}
