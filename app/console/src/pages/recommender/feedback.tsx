// What users have told a recommender, and erasing one of them.

import { useState } from "preact/hooks";
import { api, download } from "../../api/calls";
import { useIsAdmin } from "../../api/session";
import type { Model, Schemas } from "../../api/types";
import { datasetLink, jobLink } from "../../routes";
import { counted, datum, listed, quoted, when } from "../../text/format";
import { Button, Form, NumberField, Text } from "../../ui/controls";
import { useAction, useFields } from "../../ui/hooks";
import { Card, Facts, Fold } from "../../ui/layout";
import { Notice, Problem, Warnings } from "../../ui/messages";
import { confirmDeletion } from "../../ui/overlays";
import { Paged, Table } from "../../ui/tables";
import { FromTable } from "./from-table";

type Changing = { model: string; onChange: () => void };

function Add({ model, onChange }: Changing) {
  const [{ user, item, event, rating }, bind] = useFields({
    user: "",
    item: "",
    event: "",
    rating: undefined as number | undefined,
  });
  const [answer, setAnswer] = useState<Schemas["AcceptedFeedback"]>();
  const send = async (rows: Schemas["FeedbackRequest"]["rows"]) => {
    const accepted = await api.post("/v1/models/{model}/feedback", { model }, { rows });
    onChange();
    return accepted;
  };
  const add = async () => {
    setAnswer(undefined);
    setAnswer(await send([{ user, item, ...(event && { event }), ...(rating !== undefined && { rating }) }]));
    bind("item").onValue("");
  };
  return (
    <Card title="Add feedback" note="It shows in the user's lists at once.">
      <Form verb="Add" onSubmit={add}>
        <div class="fields">
          <Text label="User" required {...bind("user")} />
          <Text label="Item" required {...bind("item")} />
          <Text label="Event" placeholder="view, cart or purchase" {...bind("event")} />
          <NumberField label="Rating" {...bind("rating")} />
        </div>
      </Form>
      <Warnings texts={answer?.warnings} />
      <Fold title="From a table">
        <FromTable
          label="Table of events"
          hint="With the columns “user” and “item”, and “event” or “rating”."
          send={send}
        />
      </Fold>
    </Card>
  );
}

function Stored({ model, revision, onChange }: Changing & { revision: number }) {
  const [typed, setTyped] = useState("");
  const action = useAction();
  const undo = async ({ user, item }: Schemas["ExportedEvent"]) => {
    if (
      !(await confirmDeletion(
        `all that ${quoted(user)} did with ${quoted(item)}`,
        "Uploaded rows of theirs with it stop counting too.",
        "Take back",
      ))
    )
      return;
    await api.delete("/v1/models/{model}/feedback", { model, user, item }).then(onChange);
  };
  const user = typed.trim() || undefined;
  const save = (
    <Button
      action={action}
      onRun={() =>
        download("/v1/models/{model}/feedback", { model, user, format: "csv" }, `${model}-feedback.csv`)
      }
    >
      Download as CSV
    </Button>
  );
  return (
    <Card title="Stored feedback" note="What arrived live, and not by an upload." actions={save}>
      <div class="fields">
        <Text label="Only of the user" value={typed} onValue={setTyped} />
      </div>
      <Problem error={action.error} />
      <Paged
        load={(cursor) => api.get("/v1/models/{model}/feedback", { model, user, cursor, limit: 15 })}
        keys={[user, revision]}
      >
        {(events) =>
          events.length === 0 ? (
            <p class="muted">There is none.</p>
          ) : (
            <Table
              label="Stored feedback"
              rows={events}
              columns={[
                ["User", (x) => x.user],
                ["Item", (x) => x.item],
                ["Event", (x) => datum(x.event)],
                ["Rating", (x) => datum(x.rating), "number"],
                ["When", (x) => when(x.time)],
                [
                  "Actions",
                  (x) => (
                    <Button action={action} onRun={() => undo(x)}>
                      Take back
                    </Button>
                  ),
                  "actions",
                ],
              ]}
            />
          )
        }
      </Paged>
    </Card>
  );
}

function Remains({ erasure }: { erasure: Schemas["Erasure"] }) {
  const models = [erasure, ...erasure.other_models];
  const datasets = [...new Set(models.flatMap((x) => [...x.datasets, ...x.still_reads]))];
  const versions = models.flatMap((x) => x.versions.map((number) => `version ${number} of ${x.model}`));
  const jobs = models.flatMap((x) => x.jobs);
  return (
    <>
      <Notice tone="good">
        {quoted(erasure.user)} is erased, with {counted(erasure.feedback_deleted, "event")}.
        {datasets.length + versions.length + jobs.length > 0 &&
          " These still hold the user's bytes, until you train without them and delete these:"}
      </Notice>
      <Facts
        entries={[
          [
            "Datasets",
            datasets.length > 0 && (
              <span class="row">
                {datasets.map((id) => (
                  <a href={datasetLink(id)}>{id}</a>
                ))}
              </span>
            ),
          ],
          ["Versions", listed(versions)],
          [
            "Jobs",
            jobs.length > 0 && (
              <span class="row">
                {jobs.map((id) => (
                  <a href={jobLink(id)}>{id}</a>
                ))}
              </span>
            ),
          ],
        ]}
      />
      {erasure.remains_out_of_reach && (
        <Notice tone="warn">A model that your key does not reach has something of this user too.</Notice>
      )}
    </>
  );
}

function Erase({ model, onChange }: Changing) {
  const [user, setUser] = useState("");
  const [erasure, setErasure] = useState<Schemas["Erasure"]>();
  const erase = async () => {
    setErasure(undefined);
    if (
      !(await confirmDeletion(
        `the user ${quoted(user)}`,
        "Every recommender that your key reaches forgets them.",
        "Erase",
      ))
    )
      return;
    setErasure(await api.delete("/v1/models/{model}/users/{user}", { model, user: user.trim() }));
    onChange();
  };
  return (
    <Card title="Erase a user">
      <Form verb="Erase the user" onSubmit={erase}>
        <div class="fields">
          <Text label="User to erase" required value={user} onValue={setUser} />
        </div>
      </Form>
      {erasure && <Remains erasure={erasure} />}
    </Card>
  );
}

export function Feedback({ model }: { model: Model }) {
  const [revision, setRevision] = useState(0);
  const props = { model: model.name, onChange: () => setRevision((x) => x + 1) };
  return (
    <>
      <Add {...props} />
      <Stored {...props} revision={revision} />
      {useIsAdmin() && <Erase {...props} />}
    </>
  );
}
