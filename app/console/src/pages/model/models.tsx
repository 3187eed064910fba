import { api } from "../../api/calls";
import type { Model } from "../../api/types";
import { go, modelLink } from "../../routes";
import { count, words } from "../../text/format";
import { Form, NAME_RULE, Text } from "../../ui/controls";
import { useFields, useLoad } from "../../ui/hooks";
import { Card, Empty, Fold, Heading } from "../../ui/layout";
import { Problem } from "../../ui/messages";
import { Paged, Table } from "../../ui/tables";
import { DatasetPicker } from "../data/picker";
import { Upload } from "../data/upload";
import { Health, openAlerts } from "../live/alerts";
import { Import } from "./import";

function NewRecommender() {
  const [{ model, items, item }, bind] = useFields({
    model: "",
    items: undefined as string | undefined,
    item: "",
  });
  const create = async () => {
    await api.put(
      "/v1/models/{model}",
      { model },
      { task: "recommendation", items, item: item || undefined },
    );
    go(modelLink(model));
  };
  return (
    <Card
      title="A recommender without data"
      note="It serves lists from a catalog and takes feedback, until there is enough to train on."
    >
      <Form verb="Create recommender" onSubmit={create}>
        <div class="fields">
          <Text label="Name of the recommender" required {...NAME_RULE} {...bind("model")} />
          <Text label="Column of the items' ids" placeholder="item or id" {...bind("item")} />
          <DatasetPicker label="Catalog" none="none" {...bind("items")} />
        </div>
      </Form>
    </Card>
  );
}

function ModelTable({ models }: { models: Model[] }) {
  const alerts = useLoad(openAlerts, [], { every: 10 });
  return (
    <Card>
      <Problem error={alerts.error} />
      <Table
        label="Models"
        rows={models}
        keyOf={(x) => x.name}
        columns={[
          ["Name", (x) => <a href={modelLink(x.name)}>{x.name}</a>],
          ["Task", (x) => words(x.task)],
          ["Live version", (x) => x.aliases.live ?? "none yet", "number"],
          ["Versions", (x) => count(x.versions.length), "number"],
          ["Health", (x) => alerts.data && <Health model={x} alerts={alerts.data} />],
        ]}
      />
    </Card>
  );
}

export function Models() {
  const start = (
    <a class="button primary" href="#/datasets">
      New model
    </a>
  );
  const none = (
    <>
      <Empty
        title="No models yet"
        note={
          <>
            Start with a table of your own, or run <code>fitserve demo</code> for some examples.
          </>
        }
      />
      <Upload />
    </>
  );
  return (
    <>
      <Heading title="Models" actions={start} />
      <Paged load={(cursor) => api.get("/v1/models", { cursor })} every={10}>
        {(models) => (models.length ? <ModelTable models={models} /> : none)}
      </Paged>
      <Fold title="Other ways to start">
        <NewRecommender />
        <Import />
      </Fold>
    </>
  );
}
