// Choose one of many datasets, or upload one on the spot.

import { useState } from "preact/hooks";
import { api, orNull } from "../../api/calls";
import type { Dataset } from "../../api/types";
import { counted, when } from "../../text/format";
import { BareSelect, type Bound, Field, FileButton, type Labelled, type Option } from "../../ui/controls";
import { useAction, useLoad } from "../../ui/hooks";
import { Problem, Warnings } from "../../ui/messages";

/** Names repeat, so the size, the time and the end of the id tell datasets apart. */
export const describeDataset = (x: Dataset) =>
  `${x.name} · ${counted(x.rows, "row")} · ${when(x.created_at)} · ${x.id.slice(-5)}`;

/** Undefined while it loads, and null for none. */
export function useDataset(id: string | null | undefined) {
  const load = async () => (id ? orNull(api.get("/v1/datasets/{id}", { id }), "dataset_not_found") : null);
  return useLoad(load, [id]).data;
}

type Props = Labelled &
  Bound<string | undefined> & {
    /** What no choice means. */
    none?: string;
    /** Whether an upload is no training data, which a schedule must not take by its name. */
    notForTraining?: boolean;
  };

const SHOWN = 50;

export function DatasetPicker({
  label,
  hint,
  name,
  value,
  onValue,
  none = "choose…",
  notForTraining,
}: Props) {
  const [search, setSearch] = useState("");
  const [uploaded, setUploaded] = useState<Dataset>();
  const uploading = useAction();
  const load = () => api.get("/v1/datasets", { search: search.trim() || undefined, limit: SHOWN });
  const found = useLoad(load, [search, uploaded?.id], { debounce: 0.2, keepPrevious: true });
  const chosen = useDataset(value);
  const listed = new Map(
    [...(chosen ? [chosen] : []), ...(found.data?.items ?? [])].map((x) => [x.id, describeDataset(x)]),
  );
  const options: Option<string | undefined>[] = [[undefined, none], ...listed];
  const upload = async (file: File) => {
    const title = notForTraining ? `${file.name.slice(0, 150)} (not for training)` : file.name;
    const dataset = await api.post("/v1/datasets", { name: title }, file);
    setUploaded(dataset);
    onValue(dataset.id);
  };
  const more = found.data?.next ? `The newest ${SHOWN} are listed. Search for others.` : undefined;
  return (
    <div class="stack wide picker">
      <Field label={label} hint={[hint, more].filter(Boolean).join(" ")} name={name}>
        {(props) => (
          <div class="row">
            <BareSelect {...props} value={value} onValue={onValue} options={options} />
            <input
              type="search"
              placeholder="Search by name"
              aria-label={`Search for ${label.toLowerCase()}`}
              value={search}
              onInput={(event) => setSearch(event.currentTarget.value)}
              onKeyDown={(event) => event.key === "Enter" && event.preventDefault()}
            />
            <FileButton action={uploading} onFile={upload}>
              Upload a file
            </FileButton>
          </div>
        )}
      </Field>
      <Problem error={uploading.error ?? found.error} />
      {uploading.error ? (
        <p>
          To set how a file is read, upload it under <a href="#/datasets">Data</a>.
        </p>
      ) : (
        uploaded?.id === value && <Warnings texts={uploaded?.warnings} />
      )}
    </div>
  );
}
