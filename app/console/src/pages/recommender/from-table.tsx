// Send a table to a route that takes only rows.

import { useState } from "preact/hooks";
import { api, pages } from "../../api/calls";
import type { Schemas } from "../../api/types";
import { explain } from "../../text/errors";
import { count, counted } from "../../text/format";
import { Form } from "../../ui/controls";
import { Notice } from "../../ui/messages";
import { DatasetPicker } from "../data/picker";

type Send = (rows: Schemas["PatchRequest"]["rows"]) => Promise<unknown>;

async function sendRows(id: string | undefined, send: Send) {
  if (!id) throw new Error("Choose the data, or upload a file.");
  let sent = 0;
  await pages(async (cursor) => {
    const { items, next } = await api.get("/v1/datasets/{id}/rows", { id, cursor, limit: 1000 });
    await send(items as Parameters<Send>[0]).catch((error) => {
      throw sent
        ? new Error(`The first ${count(sent)} rows are stored, and rows count from there. ${explain(error)}`)
        : error;
    });
    sent += items.length;
    return { items: [], next };
  });
  return sent;
}

export function FromTable({ label, hint, send }: { label: string; hint: string; send: Send }) {
  const [dataset, setDataset] = useState<string>();
  const [sent, setSent] = useState<number>();
  const submit = async () => {
    setSent(undefined);
    setSent(await sendRows(dataset, send));
    setDataset(undefined);
  };
  return (
    <Form verb="Apply" onSubmit={submit}>
      <DatasetPicker notForTraining label={label} hint={hint} value={dataset} onValue={setDataset} />
      {sent !== undefined && <Notice tone="good">Stored {counted(sent, "row")}.</Notice>}
    </Form>
  );
}
