// The train form for any family.

import { useEffect, useRef } from "preact/hooks";
import { allModels, api } from "../../api/calls";
import { type Family, families, family } from "../../api/document";
import {
  type Column,
  type Dataset,
  isRecommender,
  type Model,
  type Values,
  type Version,
} from "../../api/types";
import { currentRoute, modelLink, openJob, trainAgainLink } from "../../routes";
import { counted } from "../../text/format";
import { labelOf } from "../../text/labels";
import { Check, Form, NAME_RULE, type Option, plainOptions, Select, Text, toggled } from "../../ui/controls";
import { useLoad, useStored } from "../../ui/hooks";
import { Card, Fold } from "../../ui/layout";
import { Loaded, Notice } from "../../ui/messages";
import { SchemaFields } from "../../ui/schema-fields";
import { Columns } from "../data/columns";
import { DatasetPicker, useDataset } from "../data/picker";
import {
  bodyOf,
  type Draft,
  draftOf,
  type Editing,
  firstDraft,
  namesOf,
  type Request,
  rolesOf,
  withFamily,
} from "./draft";
import { Params } from "./params";
import { AttributeTables, ColumnSelect, Roles } from "./roles";
import { SearchFields } from "./search";
import { SplitFields } from "./split";
import { ThresholdFields } from "./threshold";

const PROMOTIONS: Option<unknown>[] = [
  [undefined, "no"],
  ["if_better", "if it is better"],
  [true, "yes"],
];

function Features({ columns, chosen, request, change }: Editing & { columns: Column[]; chosen: Family }) {
  const { features, leave_out: leftOut = [], types = {} } = request;
  const roles = rolesOf(request);
  const isUsed = (name: string) =>
    roles.get(name) ?? (!leftOut.includes(name) && (features?.includes(name) ?? true));
  const onUse = (name: string, isOn: boolean) =>
    change({ leave_out: toggled(leftOut, name, !isOn), features: features && toggled(features, name, isOn) });
  const ticked = namesOf(columns).filter((name) => isUsed(name) === true);
  const isChosen = "leave_out" in chosen.fields && chosen.name !== "conv";
  return (
    <>
      {isChosen && (
        <Check
          name="features"
          label="Of the ticked columns, leave out those that look like ids or are empty"
          value={!features}
          onValue={(isOn) => change({ features: isOn ? undefined : ticked })}
        />
      )}
      <Columns
        columns={columns}
        types={types}
        onType={(name, type) => change({ types: { ...types, [name]: type } })}
        isUsed={isChosen ? isUsed : undefined}
        onUse={onUse}
      />
    </>
  );
}

function NameTaken({ model, dataset }: { model: Model; dataset?: string }) {
  const live = model.aliases.live;
  const reuse = live && (
    <a class="button" href={trainAgainLink(model.name, live, { dataset })}>
      Start from its settings
    </a>
  );
  return (
    <Notice tone="warn" action={reuse}>
      A model named <a href={modelLink(model.name)}>{model.name}</a> exists ({model.task},{" "}
      {counted(model.versions.length, "version")}). This adds a version to it. For a separate model, change
      the name.
    </Notice>
  );
}

type Props = {
  draft: Draft;
  onDraft: (draft: Draft) => void;
  columns: Column[];
  model?: Model;
  isAgain?: boolean;
  onSent?: () => void;
};

function TrainForm({ draft, onDraft, columns, model, isAgain, onSent }: Props) {
  const chosen = family(draft.family);
  const { fields } = chosen;
  const { request } = draft;
  const editing: Editing = {
    request,
    change: (changes) => onDraft({ ...draft, request: { ...request, ...changes } }),
  };
  const plain = { fields, value: request, onValue: (values: Values) => editing.change(values as Request) };
  const offered = families().filter((x) => !isAgain || !model || "user" in x.fields === isRecommender(model));
  const train = async () => {
    // Every family's route has this one's shape, and the service checks the fields.
    const route = `/v1/${draft.family}/{model}/train` as "/v1/kmeans/{model}/train";
    // The form may be sent before the columns of a newly chosen dataset have loaded.
    const dataset = request.dataset ? await api.get("/v1/datasets/{id}", { id: request.dataset }) : undefined;
    const job = await api.post(route, { model: draft.model }, bodyOf(draft, dataset?.columns ?? []));
    onSent?.();
    openJob(job);
  };
  return (
    <Form verb={model ? "Train a new version" : "Train"} onSubmit={train}>
      <div class="fields">
        {isAgain ? (
          <DatasetPicker
            label="Data"
            none={"user" in fields ? "the stored feedback alone" : undefined}
            value={request.dataset}
            onValue={(dataset) => editing.change({ dataset })}
          />
        ) : (
          <Text
            label="Model name"
            required
            {...NAME_RULE}
            value={draft.model}
            onValue={(name) => onDraft({ ...draft, model: name })}
          />
        )}
        <Select
          label="Family"
          hint={chosen.summary}
          options={plainOptions(offered.map((x) => x.name))}
          value={draft.family}
          onValue={(name) => onDraft(withFamily(draft, name, columns))}
        />
        {request.dataset && <Roles {...editing} chosen={chosen} columns={columns} />}
        {model?.aliases.live && (
          <Select
            name="promote"
            label={labelOf("promote")}
            options={PROMOTIONS}
            value={request.promote}
            onValue={(promote) => editing.change({ promote })}
          />
        )}
        {"items" in fields && <AttributeTables {...editing} model={model} />}
      </div>
      {model && !isAgain && <NameTaken model={model} dataset={request.dataset} />}
      {columns.length > 0 && (
        <Fold title={"user" in fields ? "Columns" : labelOf("features")} opens>
          <Features {...editing} chosen={chosen} columns={columns} />
        </Fold>
      )}
      <Fold title="Split">
        <SplitFields {...editing} columns={columns} />
      </Fold>
      <Fold title="Goal and options" opens={Boolean(request.force)}>
        <div class="fields">
          <SchemaFields {...plain} names={["task", "positive", "events"].filter((x) => !fields[x]?.const)} />
          {"threshold" in fields && <ThresholdFields {...editing} />}
          {"weight" in fields && <ColumnSelect {...editing} name="weight" columns={columns} />}
          <SchemaFields
            {...plain}
            names={["refit", "seed", "timeout_seconds", ...(model ? ["force"] : [])]}
          />
        </div>
      </Fold>
      <Fold title="Params" opens={Object.keys(request.params ?? {}).some((x) => x !== "augment")}>
        <Params {...editing} chosen={chosen} columns={columns} />
      </Fold>
      <Fold title="Search" opens={Boolean(request.search)}>
        <SearchFields key={chosen.name} {...editing} chosen={chosen} />
      </Fold>
    </Form>
  );
}

export function TrainOnDataset({ dataset }: { dataset: Dataset }) {
  const [draft, setDraft] = useStored(`train ${dataset.id}`, () => firstDraft(dataset));
  const loaded = useLoad(allModels, [], { every: 10 });
  return (
    <Card title="Train a model" note="This browser keeps your choices for this dataset.">
      <Loaded from={loaded}>
        {(models) => (
          <TrainForm
            draft={draft}
            onDraft={setDraft}
            columns={dataset.columns}
            model={models.find((x) => x.name === draft.model)}
          />
        )}
      </Loaded>
    </Card>
  );
}

/** Without a version, for a recommender that has none yet. */
export function TrainAgain({ model, version }: { model: Model; version?: Version }) {
  const { query } = currentRoute();
  const name = `train ${location.hash} ${version?.created_at}`;
  const initial = (): Draft =>
    version
      ? draftOf(version, JSON.parse(query.get("changes") ?? "{}"))
      : { model: model.name, family: "collaborative", request: {} };
  const [draft, setDraft] = useStored(name, initial, sessionStorage);
  const dataset = useDataset(draft.request.dataset);
  const card = useRef<HTMLDivElement>(null);
  const [focus, isReady] = [query.get("focus"), dataset !== undefined];
  useEffect(() => {
    const names = [focus, `params.${focus}`].map((x) => `[name="${CSS.escape(x ?? "")}"]`);
    const control = focus && isReady ? card.current?.querySelector<HTMLElement>(names.join()) : null;
    control?.closest("details")?.setAttribute("open", "");
    control?.focus();
  }, [focus, isReady]);
  return (
    <Card
      title={version ? "Train again" : "Train"}
      note={version && `This starts from the request of version ${version.version}.`}
    >
      <div ref={card}>
        <TrainForm
          isAgain
          draft={draft}
          onDraft={setDraft}
          columns={dataset?.columns ?? []}
          model={model}
          onSent={() => sessionStorage.removeItem(name)}
        />
      </div>
    </Card>
  );
}
