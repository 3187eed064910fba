import { useState } from "preact/hooks";
import { api } from "../../api/calls";
import { fieldsOf } from "../../api/document";
import { useIsAdmin } from "../../api/session";
import { type Dataset, isMedia, type Values } from "../../api/types";
import { datasetLink, go, openJob } from "../../routes";
import { counted, quoted, when } from "../../text/format";
import { Button, Form, NAME_RULE, Text } from "../../ui/controls";
import { useAction, useLoad } from "../../ui/hooks";
import { Card, Heading } from "../../ui/layout";
import { Media } from "../../ui/media";
import { Loaded, Problem, Warnings } from "../../ui/messages";
import { confirmDeletion } from "../../ui/overlays";
import { SchemaFields } from "../../ui/schema-fields";
import { Paged, Table, type TableColumn } from "../../ui/tables";
import { TrainOnDataset } from "../train/form";
import { textColumns } from "./columns";
import { DatasetPicker } from "./picker";
import { Upload } from "./upload";

function Rows({ dataset: { id, columns } }: { dataset: Dataset }) {
  const media = columns
    .filter(isMedia)
    .map(
      ({ name, type }): TableColumn<Values> => [
        name,
        (row) => <Media type={type} file={row[name]} label={name} />,
      ],
    );
  return (
    <Card title="Rows" note="As they were understood.">
      <Paged load={(cursor) => api.get("/v1/datasets/{id}/rows", { id, cursor, limit: 10 })}>
        {(rows) => <Table dense label="Rows" rows={rows} columns={[...media, ...textColumns(columns)]} />}
      </Paged>
    </Card>
  );
}

function Synthesize({ fonts }: { fonts: string }) {
  const [model, setModel] = useState("");
  const [values, setValues] = useState<Values>({});
  const [base, setBase] = useState<string>();
  const fields = fieldsOf("SynthesizeRequest");
  const names = Object.keys(fields).filter((name) => name !== "fonts" && name !== "append_to");
  const draw = () =>
    api.post("/v1/models/{model}/synthesize", { model }, { ...values, fonts, append_to: base }).then(openJob);
  return (
    <Card title="Draw training images" note="Labelled images of text in these fonts, as a new dataset.">
      <Form verb="Draw" onSubmit={draw}>
        <div class="fields">
          <Text label="For the model" required {...NAME_RULE} value={model} onValue={setModel} />
          <SchemaFields fields={fields} names={names} value={values} onValue={setValues} />
          <DatasetPicker label="Beside real images" none="none" value={base} onValue={setBase} />
        </div>
      </Form>
    </Card>
  );
}

function Details({ dataset }: { dataset: Dataset }) {
  const { id, name, rows, columns, appended_to: base } = dataset;
  const [isAppending, setAppending] = useState(false);
  const deleting = useAction();
  const remove = async () => {
    if (!(await confirmDeletion(quoted(name), `Its ${counted(rows, "row")} are removed from the service.`)))
      return;
    await api.delete("/v1/datasets/{id}", { id });
    go("#/datasets");
  };
  const note = (
    <>
      {counted(rows, "row")} · {counted(columns.length, "column")} · {when(dataset.created_at)} ·{" "}
      <code>{id}</code>
      {base && (
        <>
          {" "}
          · begins with <a href={datasetLink(base)}>an earlier dataset</a>
        </>
      )}
    </>
  );
  const actions = (
    <>
      {!dataset.location && (
        <button type="button" aria-expanded={isAppending} onClick={() => setAppending(!isAppending)}>
          Add rows
        </button>
      )}
      {useIsAdmin() && (
        <Button action={deleting} onRun={remove} class="danger">
          Delete
        </Button>
      )}
    </>
  );
  return (
    <>
      <Heading title={name} note={note} actions={actions} />
      <Problem error={deleting.error} />
      {isAppending && (
        <p>The result is a new dataset, with these rows and then the file's. This one stays as it is.</p>
      )}
      {isAppending && <Upload base={dataset} />}
      <Warnings texts={dataset.warnings} />
      {dataset.warnings.length > 0 && (
        <p>
          A dataset never changes. To have the file read differently, <a href="#/datasets">upload it again</a>
          .
        </p>
      )}
      {columns.some(({ type }) => type === "font") ? (
        <Synthesize fonts={id} />
      ) : (
        <TrainOnDataset dataset={dataset} />
      )}
      <Rows dataset={dataset} />
    </>
  );
}

export function DatasetPage({ id }: { id: string }) {
  const loaded = useLoad(() => api.get("/v1/datasets/{id}", { id }));
  return <Loaded from={loaded}>{(dataset) => <Details dataset={dataset} />}</Loaded>;
}
