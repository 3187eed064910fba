import { useState } from "preact/hooks";
import { api } from "../../api/calls";
import { fieldsOf } from "../../api/document";
import { useIsUnlimited } from "../../api/session";
import type { Values } from "../../api/types";
import { datasetLink, go } from "../../routes";
import { count, when } from "../../text/format";
import { Form, Text } from "../../ui/controls";
import { Card, Fold, Heading } from "../../ui/layout";
import { SchemaFields } from "../../ui/schema-fields";
import { Paged, Table } from "../../ui/tables";
import { Upload } from "./upload";

function External() {
  const [values, setValues] = useState<Values>({});
  const register = async () => {
    const body = { ...values, location: String(values.location ?? "") };
    go(datasetLink((await api.post("/v1/datasets/external", {}, body)).id));
  };
  return (
    <Fold title="Use Parquet files where they lie">
      <Card>
        <Form verb="Register" onSubmit={register}>
          <div class="fields">
            <SchemaFields fields={fieldsOf("ExternalRequest")} value={values} onValue={setValues} />
          </div>
        </Form>
      </Card>
    </Fold>
  );
}

export function Datasets() {
  const [search, setSearch] = useState("");
  const load = (cursor?: string) =>
    api.get("/v1/datasets", { cursor, limit: 50, search: search.trim() || undefined });
  return (
    <>
      <Heading title="Data" />
      <Upload />
      {useIsUnlimited() && <External />}
      <Card title="Datasets">
        <div class="fields">
          <Text label="Search" placeholder="a part of the name" value={search} onValue={setSearch} />
        </div>
        <Paged load={load} keys={[search]} every={10}>
          {(datasets) =>
            datasets.length === 0 ? (
              <p class="muted">{search ? "None has such a name." : "There are none yet."}</p>
            ) : (
              <Table
                label="Datasets"
                rows={datasets}
                keyOf={(x) => x.id}
                columns={[
                  ["Name", (x) => <a href={datasetLink(x.id)}>{x.name}</a>],
                  ["Rows", (x) => count(x.rows), "number"],
                  ["Columns", (x) => count(x.columns.length), "number"],
                  ["Uploaded", (x) => when(x.created_at)],
                  ["Id ends with", (x) => <code>{x.id.slice(-5)}</code>],
                ]}
              />
            )
          }
        </Paged>
      </Card>
    </>
  );
}
