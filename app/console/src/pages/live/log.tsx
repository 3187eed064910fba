// The prediction log: its settings, its rows, and their outcomes.

import { useState } from "preact/hooks";
import { api } from "../../api/calls";
import { useIsAdmin } from "../../api/session";
import type { Schemas } from "../../api/types";
import { openJob } from "../../routes";
import { counted, datum, figure, quoted, when } from "../../text/format";
import { Button, Check, FileButton, Form, NumberField, Text } from "../../ui/controls";
import { useAction, useFields } from "../../ui/hooks";
import { Card, Fold } from "../../ui/layout";
import { Notice, Problem, Warnings } from "../../ui/messages";
import { confirmDeletion } from "../../ui/overlays";
import { dataColumns, Paged, Table } from "../../ui/tables";
import type { OfModel } from "../model/model";

type Row = Schemas["LoggedRow"];
type Changing = { model: string; onChange: () => void };

function Settings({ model: { name: model, log }, reload }: OfModel) {
  const [{ key, days }, bind] = useFields({
    key: log?.key ?? "",
    days: (log?.days ?? 90) as number | undefined,
  });
  const action = useAction();
  const set = (changed: Schemas["LogSettings"] | null) =>
    api.patch("/v1/models/{model}", { model }, { log: changed }).then(reload);
  const off = log && (
    <Button action={action} onRun={() => set(null)}>
      Turn the log off
    </Button>
  );
  return (
    <Form
      verb={log ? "Save" : "Turn the log on"}
      onSubmit={() => set({ key: key.trim() || null, days })}
      beside={off}
    >
      <div class="fields">
        <Text
          label="Key field"
          placeholder="such as order_id"
          hint="Callers send it with each row, and outcomes name rows by it. Without one, each answer has an id."
          {...bind("key")}
        />
        <NumberField label="Days to keep rows" required min={1} step={1} {...bind("days")} />
      </div>
      <Problem error={action.error} />
    </Form>
  );
}

function AddOutcomes({ model, onChange }: Changing) {
  const [accepted, setAccepted] = useState<Schemas["OutcomesAccepted"]>();
  const action = useAction();
  const send = async (file: File) => {
    setAccepted(undefined);
    setAccepted(await api.post("/v1/models/{model}/outcomes", { model }, file));
    onChange();
  };
  return (
    <Card
      title="What really happened"
      note="A file with the key field and the target, or with the columns “key” and “actual”."
      actions={
        <FileButton action={action} onFile={send}>
          Upload outcomes
        </FileButton>
      }
    >
      <Problem error={action.error} />
      {accepted && <Notice tone="good">Stored {counted(accepted.accepted, "outcome")}.</Notice>}
      <Warnings texts={accepted?.warnings} />
    </Card>
  );
}

function LoggedRows({ model, revision, onChange }: Changing & { revision: number }) {
  const [{ key, labelled }, bind] = useFields({ key: "", labelled: false });
  const action = useAction();
  const wanted = key.trim() || undefined;
  const remove = async () => {
    if (
      !(await confirmDeletion(
        wanted ? `the rows of ${quoted(wanted)}` : "every logged row",
        "Their outcomes go too.",
      ))
    )
      return;
    await api
      .delete("/v1/models/{model}/log", wanted ? { model, key: [wanted] } : { model, all: true })
      .then(onChange);
  };
  const asDataset = () => {
    const body = { only_with_outcomes: labelled, with_answers: !labelled };
    return api.post("/v1/models/{model}/log/dataset", { model }, body).then(openJob);
  };
  const predicted = ({ answer: { predictions: prediction } }: Row) =>
    typeof prediction === "number" ? figure(prediction) : datum(prediction);
  return (
    <>
      <div class="fields">
        <Text label="Find a key" {...bind("key")} />
      </div>
      <Paged
        load={(cursor) => api.get("/v1/models/{model}/log", { model, cursor, key: wanted, limit: 10 })}
        keys={[wanted, revision]}
      >
        {(rows) =>
          rows[0] ? (
            <Table
              dense
              label="Logged rows"
              rows={rows}
              columns={[
                ["Key", (x) => x.key],
                ["When", (x) => when(x.time)],
                ["Version", (x) => x.version, "number"],
                ["Predicted", predicted],
                ["Actual", (x) => datum(x.actual)],
                ...dataColumns<Row>(Object.keys(rows[0].inputs).slice(0, 50), (x) => x.inputs),
              ]}
            />
          ) : (
            <p class="muted">There are no such rows.</p>
          )
        }
      </Paged>
      <div class="row">
        <Button action={action} onRun={asDataset}>
          Make a dataset of the log
        </Button>
        <Check label="Only rows with an outcome, to train on" {...bind("labelled")} />
        <span class="grow" />
        {useIsAdmin() && (
          <Button action={action} onRun={remove} class="danger">
            {wanted ? "Delete this key's rows" : "Delete all rows"}
          </Button>
        )}
      </div>
      <Problem error={action.error} />
    </>
  );
}

export function LogCard({
  takesOutcomes,
  revision,
  onChange,
  ...props
}: OfModel & { takesOutcomes: boolean; revision: number; onChange: () => void }) {
  const { name: model, log } = props.model;
  if (!log) {
    return (
      <Card
        title="The prediction log is off"
        note="With it, each row is stored with its answer. Send what really happened, and this page shows how right the model is."
      >
        <Settings {...props} />
      </Card>
    );
  }
  return (
    <>
      {takesOutcomes && <AddOutcomes model={model} onChange={onChange} />}
      <Card
        title="The prediction log"
        note={`Rows are kept for ${counted(log.days ?? 90, "day")}, newest first.`}
      >
        <LoggedRows model={model} revision={revision} onChange={onChange} />
        <Fold title="Settings of the log">
          <Settings {...props} />
        </Fold>
      </Card>
    </>
  );
}
