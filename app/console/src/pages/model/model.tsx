// A model's page: its heading, its tabs, and the version that they show.

import type { ComponentChildren } from "preact";
import { api } from "../../api/calls";
import { isRecommender, type Model, type Version } from "../../api/types";
import { go, modelLink } from "../../routes";
import { words } from "../../text/format";
import { BareSelect, type Option } from "../../ui/controls";
import { useLoad } from "../../ui/hooks";
import { Empty, Heading } from "../../ui/layout";
import { Loaded } from "../../ui/messages";
import { Drift, hasDrift } from "../live/drift";
import { Live } from "../live/live";
import { SchedulePage } from "../live/schedule";
import { Catalog } from "../recommender/catalog";
import { Feedback } from "../recommender/feedback";
import { Lists } from "../recommender/lists";
import { Rules } from "../recommender/rules";
import { Report } from "../report/report";
import { TrainAgain } from "../train/form";
import { canDiagnose, Diagnosis } from "./diagnosis";
import { Files } from "./files";
import { Overview } from "./overview";
import { TryIt } from "./try-it";
import { Versions } from "./versions";

/** `reload` shows a change at once. Those of others show within seconds. */
export type OfModel = { model: Model; reload: () => void };
type Tab = [title: string, page: ComponentChildren] | false | undefined;

function tabsOf(props: OfModel, version?: Version): Record<string, Tab> {
  const { model } = props;
  const recommends = isRecommender(model);
  const isOfTable = version && hasDrift(version);
  return {
    overview: ["Overview", <Overview {...props} version={version} />],
    report: version && ["Report", <Report version={version} />],
    diagnosis: version && canDiagnose(version) && ["Diagnosis", <Diagnosis version={version} />],
    lists: recommends && ["Lists", <Lists model={model} version={version} />],
    try: version && ["Try it", <TryIt version={version} isLive={version.version === model.aliases.live} />],
    files: version && ["Files", <Files model={model} version={version} />],
    catalog: recommends && ["Catalog", <Catalog {...props} version={version} />],
    feedback: recommends && ["Feedback", <Feedback model={model} />],
    rules: recommends && ["Rules", <Rules model={model} />],
    versions: ["Versions", <Versions {...props} />],
    live: ["Live", <Live {...props} version={version} />],
    drift: isOfTable && ["Drift", <Drift version={version} />],
    schedule: version && ["Schedule", <SchedulePage model={model} version={version} />],
  };
}

function Page({
  version,
  pinned,
  tab,
  ...props
}: OfModel & { version?: Version; pinned?: number; tab: string }) {
  const { model } = props;
  const live = model.aliases.live;
  const tabs = Object.entries(tabsOf(props, version)).flatMap(([name, x]) =>
    x ? [[name, ...x] as const] : [],
  );
  const options = model.versions
    .toReversed()
    .map((x): Option<number | undefined> => [x, `Version ${x}${x === live ? " (live)" : ""}`]);
  const actions = (
    <>
      {version && (
        <BareSelect
          aria-label="Version shown"
          options={options}
          value={version.version as number | undefined}
          onValue={(x) => go(modelLink(model.name, tab, x))}
        />
      )}
      <a class="button" href={modelLink(model.name, "train", version?.version)}>
        {version ? "Train again" : "Train"}
      </a>
    </>
  );
  const page =
    tab === "train" ? (
      <TrainAgain key={location.hash} model={model} version={version} />
    ) : (
      tabs.find(([name]) => name === tab)?.[2]
    );
  return (
    <>
      <Heading
        title={model.name}
        note={`${words(model.task)} · ${live ? `version ${live} is live` : "no version yet"}`}
        actions={actions}
      />
      <nav class="tabs" aria-label="Views">
        {tabs.map(([name, title]) => (
          <a
            key={name}
            href={modelLink(model.name, name, pinned)}
            aria-current={name === tab ? "page" : undefined}
          >
            {title}
          </a>
        ))}
      </nav>
      <div class="stack" key={`${tab} ${version?.version}`}>
        {page ?? <Empty title="This version has no such view" />}
      </div>
    </>
  );
}

export function ModelPage({ name, steps }: { name: string; steps: string[] }) {
  const pinned = Number(steps[0]) || undefined;
  const tab = steps[pinned ? 1 : 0] || "overview";
  const model = useLoad(() => api.get("/v1/models/{model}", { model: name }), [], { every: 3 });
  const number = pinned ?? model.data?.aliases.live;
  const load = async () =>
    number ? api.get("/v1/models/{model}/versions/{version}", { model: name, version: number }) : null;
  // The page stays while another version loads, so that the focus does too.
  const version = useLoad(load, [number], { keepPrevious: true });
  return (
    <Loaded from={model}>
      {(found) => (
        <Loaded from={{ ...version, data: number ? (version.data ?? undefined) : null }}>
          {(shown) => (
            <Page
              model={found}
              reload={model.reload}
              version={shown ?? undefined}
              pinned={pinned}
              tab={tab}
            />
          )}
        </Loaded>
      )}
    </Loaded>
  );
}
