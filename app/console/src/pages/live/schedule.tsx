// Retraining on a schedule.

import { api, orNull } from "../../api/calls";
import { useIsAdmin } from "../../api/session";
import { isRecommender, type Model, type Schemas, type Version } from "../../api/types";
import { datasetLink, jobLink } from "../../routes";
import { count, quoted, when } from "../../text/format";
import { labelOf } from "../../text/labels";
import { Button, Check, FileButton, Form, NumberField, type Option, Select, Text } from "../../ui/controls";
import { useAction, useFields, useLoad } from "../../ui/hooks";
import { Card, Facts } from "../../ui/layout";
import { Loaded, Message, Notice, Problem } from "../../ui/messages";
import { confirm, confirmDeletion, notify } from "../../ui/overlays";
import { useDataset } from "../data/picker";
import type { OfModel } from "../model/model";

type Schedule = Schemas["Schedule"];

const TIMES: Option<string>[] = [
  ["0 * * * *", "every hour"],
  ["0 3 * * *", "every night at 03:00 UTC"],
  ["0 3 * * 1", "on Mondays at 03:00 UTC"],
  ["0 3 1 * *", "on the first of each month"],
  ["", "only when it gets worse"],
];
const OUTCOMES: Record<NonNullable<Schedule["last_run"]>["outcome"], string> = {
  running: "It is running.",
  live: "Its version went live.",
  not_live: "Its version did not go live.",
  held_back: "Its data was held back.",
  nothing_new: "There was nothing new.",
  failed: "It failed.",
  cancelled: "It was cancelled.",
};

export const scheduleOf = (model: Model) =>
  orNull(api.get("/v1/models/{model}/schedule", { model: model.name }), "no_schedule");

function Settings({
  model,
  reload,
  schedule,
  usualName,
}: OfModel & { schedule: Schedule | null; usualName: string }) {
  const [values, bind] = useFields({
    cron: schedule ? (schedule.cron ?? "") : "0 3 * * *",
    isCustom: Boolean(schedule?.cron && !TIMES.some(([cron]) => cron === schedule.cron)),
    dataset: schedule ? (schedule.dataset ?? "") : usualName,
    window_days: schedule?.window_days ?? undefined,
    keep_history: schedule?.keep_history ?? true,
    outcomes: schedule?.outcomes ?? false,
    on_decay: schedule?.on_decay ?? false,
  });
  const { isCustom, cron, dataset, ...rest } = values;
  const onTime = (time: string) => {
    bind("isCustom").onValue(time === "custom");
    if (time !== "custom") bind("cron").onValue(time);
  };
  const body = {
    ...rest,
    cron: cron || null,
    dataset: dataset || null,
    on_decay: rest.on_decay || !cron,
    outcomes: rest.outcomes || !dataset,
  };
  return (
    <Form
      verb={schedule ? "Save" : "Start the schedule"}
      onSubmit={() => api.put("/v1/models/{model}/schedule", { model: model.name }, body).then(reload)}
    >
      <div class="fields">
        <Select
          label="When"
          options={[...TIMES, ["custom", "as a cron expression says"]]}
          value={isCustom ? "custom" : cron}
          onValue={onTime}
        />
        {isCustom && (
          <Text label="Cron expression" required hint="As in crontab, in UTC." {...bind("cron")} />
        )}
        <Text
          label="Name of the uploads"
          hint={`It learns from each upload under this name. Without one, from ${isRecommender(model) ? "feedback" : "outcomes"} alone.`}
          {...bind("dataset")}
        />
        <NumberField label={labelOf("window_days")} placeholder="all" min={0} {...bind("window_days")} />
      </div>
      <div class="checks">
        <Check label={labelOf("keep_history")} {...bind("keep_history")} />
        {!isRecommender(model) && (
          <Check label={labelOf("outcomes")} {...bind("outcomes")} value={body.outcomes} />
        )}
        {!isRecommender(model) && (
          <Check label={labelOf("on_decay")} {...bind("on_decay")} value={body.on_decay} />
        )}
      </div>
    </Form>
  );
}

function Status({ model: { name: model }, reload, schedule }: OfModel & { schedule: Schedule }) {
  const {
    next_at: next,
    last_run: run,
    last_skipped: skipped,
    stopped_reason: stopped,
    dataset: name,
  } = schedule;
  const action = useAction();
  const remove = async () => {
    if (await confirmDeletion("the schedule", "It forgets its history. Versions and uploads stay."))
      await api.delete("/v1/models/{model}/schedule", { model }).then(reload);
  };
  const accept = async (dataset: string, replace_history: boolean) => {
    const text = replace_history
      ? "The history starts anew from this upload, as it should if its units have changed for good."
      : "Its rows join the history.";
    if (
      !(await confirm({
        title: "Accept this upload?",
        text: `${text} The schedule runs at once.`,
        verb: "Accept",
      }))
    )
      return;
    await api
      .post("/v1/models/{model}/schedule/accept", { model }, { dataset, replace_history })
      .then(reload);
  };
  const upload = async (file: File) => {
    const { id } = await api.post("/v1/datasets", { name }, file);
    notify(<a href={datasetLink(id)}>{file.name} is uploaded, for the next run.</a>);
  };
  const actions = (
    <>
      {name && (
        <FileButton action={action} onFile={upload}>
          Upload new data
        </FileButton>
      )}
      {useIsAdmin() && (
        <Button action={action} onRun={remove} class="danger">
          Delete the schedule
        </Button>
      )}
    </>
  );
  const history = run?.history;
  return (
    <Card title={stopped ? "The schedule has stopped" : "The schedule is on"} actions={actions}>
      <Problem error={action.error} />
      {stopped && (
        <Notice tone="bad">
          <Message text={stopped} /> Save it below to start it again.
        </Notice>
      )}
      <Facts
        entries={[
          ["Next run", !stopped && (next ? when(next) : "When the live version gets worse.")],
          ["Learns from", name && `Uploads named ${quoted(name)}`],
          [
            "Last run",
            run ? (
              <>
                <a href={jobLink(run.job)}>{OUTCOMES[run.outcome]}</a> <Message text={run.detail ?? ""} />
              </>
            ) : (
              "None yet."
            ),
          ],
          [
            "History",
            history &&
              `${count(history.rows)} rows: ${count(history.added)} added, ${count(history.replaced)} replaced, ${count(history.removed)} removed.`,
          ],
          ["Last skipped", skipped && <Message text={skipped} />],
        ]}
      />
      {schedule.held_back.map(({ dataset, detail }) => (
        <Notice
          tone="warn"
          action={
            <>
              <Button action={action} onRun={() => accept(dataset, false)}>
                Accept
              </Button>
              <Button action={action} onRun={() => accept(dataset, true)}>
                Start anew from it
              </Button>
            </>
          }
        >
          <a href={datasetLink(dataset)}>An upload</a> was held back. <Message text={detail} />
        </Notice>
      ))}
    </Card>
  );
}

export function SchedulePage({ model, version }: { model: Model; version: Version }) {
  const loaded = useLoad(() => scheduleOf(model), [], { every: 3 });
  const dataset = useDataset(version.dataset);
  const props = { model, reload: loaded.reload };
  return (
    <Loaded from={loaded}>
      {(schedule) => (
        <>
          {schedule && <Status {...props} schedule={schedule} />}
          <Card
            title="Retrain on a schedule"
            note="Each run checks the new data, trains as the live version was trained, and puts the result live unless it is worse."
          >
            {dataset !== undefined && (
              <Settings {...props} schedule={schedule} usualName={dataset?.name ?? ""} />
            )}
          </Card>
        </>
      )}
    </Loaded>
  );
}
