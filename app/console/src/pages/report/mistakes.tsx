// The validation rows on which a version is most wrong, to look at or to listen to.

import { api } from "../../api/calls";
import { type Input, isMedia, type Schemas, type Version } from "../../api/types";
import { datum, figure } from "../../text/format";
import { useLoad } from "../../ui/hooks";
import { Card, Some } from "../../ui/layout";
import { Media } from "../../ui/media";
import { Loaded } from "../../ui/messages";
import { dataColumns, Table } from "../../ui/tables";

type Row = Schemas["WorstRow"];

function Gallery({ id, input: { name, type }, rows }: { id: string; input: Input; rows: Row[] }) {
  const fileOf = async ({ row }: Row) =>
    (await api.get("/v1/datasets/{id}/rows", { id, limit: 1, cursor: String(row) })).items[0]?.[name];
  const loaded = useLoad(() => Promise.all(rows.map(fileOf)), [rows.length], { keepPrevious: true });
  return (
    <Loaded from={loaded}>
      {(files) => (
        <div class="gallery">
          {rows.map(({ actual, predicted }, i) => (
            <figure>
              <Media type={type} file={files[i]} label={`${datum(actual)}, taken for ${datum(predicted)}`} />
              <figcaption>
                <b>{datum(actual)}</b>, taken for <span class="bad">{datum(predicted)}</span>
              </figcaption>
            </figure>
          ))}
        </div>
      )}
    </Loaded>
  );
}

export function Mistakes({ version: { evaluation, inputs, dataset, task } }: { version: Version }) {
  const wrong = evaluation.worst_rows?.filter((x) => String(x.actual) !== String(x.predicted));
  const media = inputs.find(isMedia);
  const isNumber = task === "regression";
  if (!wrong) return null;
  const title = isNumber
    ? "The largest errors"
    : `Misclassified ${media ? (media.type === "audio" ? "sounds" : "images") : "rows"}`;
  const show = (value: unknown) => (isNumber ? figure(Number(value)) : datum(value));
  return (
    <Card
      wide
      title={title}
      note={
        wrong.length ? "From the validation rows, the worst first." : "It was right on every validation row."
      }
    >
      {wrong.length > 0 && (
        <Some of={wrong} first={media ? 8 : 5}>
          {(rows) =>
            media && dataset ? (
              <Gallery id={dataset} input={media} rows={rows} />
            ) : (
              <Table
                dense
                label={title}
                rows={rows}
                columns={[
                  ["Actual", (x) => show(x.actual)],
                  ["Predicted", (x) => show(x.predicted)],
                  ...dataColumns<Row>(Object.keys(rows[0]?.values ?? {}), (x) => x.values),
                ]}
              />
            )
          }
        </Some>
      )}
    </Card>
  );
}
