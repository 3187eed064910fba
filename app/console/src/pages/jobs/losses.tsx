// A job's losses while it runs, from its server-sent events.

import { useEffect, useState } from "preact/hooks";
import { send } from "../../api/calls";
import { words } from "../../text/format";
import { Plot, type Series } from "../../ui/chart";
import { Card } from "../../ui/layout";

type Step = { step: number; losses: Record<string, number> };
const MOST_STEPS = 1000;

/** An EventSource could not send the key. */
async function follow(id: string, listener: (steps: Step[]) => void, signal: AbortSignal) {
  const { body } = await send("get", "/v1/jobs/{id}/events", { id }, { signal });
  const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let piece = await reader?.read(); piece?.value; piece = await reader?.read()) {
    const events = (unfinished + piece.value).split("\n\n");
    unfinished = events.pop() ?? "";
    const progress = events.flatMap((text) => text.match(/^event: progress\ndata: (.*)$/m)?.[1] ?? []);
    listener(progress.map((text) => JSON.parse(text)).filter(({ step }) => step !== null));
  }
}

/** A fit starts anew for each setting that it tries, and only the latest is kept. */
function withSteps(before: Step[], steps: Step[]) {
  let kept = [...before];
  for (const next of steps) {
    if (next.step <= (kept.at(-1)?.step ?? -1)) kept = [];
    kept.push(next);
  }
  return kept.length > MOST_STEPS ? kept.filter((_, i) => i % 2 === 0) : kept;
}

export function Losses({ id }: { id: string }) {
  const [steps, setSteps] = useState<Step[]>([]);
  useEffect(() => {
    const stop = new AbortController();
    // The page polls the job too, and shows any failure there.
    follow(id, (more) => setSteps((before) => withSteps(before, more)), stop.signal).catch(() => {});
    return () => stop.abort();
  }, [id]);
  const names = Object.keys(steps.at(-1)?.losses ?? {});
  if (steps.length < 2 || !names[0]) return null;
  const series: Series[] = names.map((name) => ({
    name: words(name),
    points: steps.map((x) => [x.step, x.losses[name]]),
  }));
  return (
    <Card title="Loss">
      <Plot series={series} x="Step" y={names.length > 1 ? "Loss" : words(names[0])} />
    </Card>
  );
}
