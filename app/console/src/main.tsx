// The frame around the pages, and which page an address shows.

import { type ComponentChildren, render } from "preact";
import { useEffect, useErrorBoundary, useRef, useState } from "preact/hooks";
import { api } from "./api/calls";
import { loadDocument } from "./api/document";
import { SessionContext, storedKey, storeKey } from "./api/session";
import type { Schemas } from "./api/types";
import { DatasetPage } from "./pages/data/dataset";
import { Datasets } from "./pages/data/datasets";
import { JobPage } from "./pages/jobs/job";
import { Jobs } from "./pages/jobs/jobs";
import { Keys } from "./pages/keys";
import { AlertsPage } from "./pages/live/alerts";
import { ModelPage } from "./pages/model/model";
import { Models } from "./pages/model/models";
import { SignIn } from "./pages/sign-in";
import { currentRoute } from "./routes";
import { Button } from "./ui/controls";
import { dropDoubleClicks } from "./ui/double-clicks";
import { useAction, useLoad } from "./ui/hooks";
import { Empty } from "./ui/layout";
import { Loaded, Problem } from "./ui/messages";
import { Overlays } from "./ui/overlays";

const SECTIONS = { models: "Models", datasets: "Data", jobs: "Jobs", alerts: "Alerts", keys: "Keys" };

function pageAt([section, id, ...rest]: string[]) {
  if (section === "models") return id ? <ModelPage name={id} steps={rest} /> : <Models />;
  if (section === "datasets") return id ? <DatasetPage id={id} /> : <Datasets />;
  if (section === "jobs") return id ? <JobPage id={id} /> : <Jobs />;
  if (section === "alerts") return <AlertsPage />;
  return section === "keys" ? <Keys /> : <Empty title="There is no such page" />;
}

/** A fault in one page leaves the others within reach. */
function Guarded({ children }: { children: ComponentChildren }) {
  const [error, reset] = useErrorBoundary(reportError);
  useEffect(() => {
    addEventListener("hashchange", reset);
    return () => removeEventListener("hashchange", reset);
  }, [reset]);
  return error ? <Problem error={`This page could not be drawn: ${error}`} /> : children;
}

function Frame({ session, steps }: { session: Schemas["Session"]; steps: string[] }) {
  const main = useRef<HTMLElement>(null);
  const signingOut = useAction();
  const [section, id] = steps;
  const managesKeys = session.role === "admin" && !session.models;
  const sections = Object.entries(SECTIONS).filter(([name]) => name !== "keys" || managesKeys);
  const title = sections.find(([name]) => name === section)?.[1];
  useEffect(() => {
    document.title = [section === "models" && id, title, "fitserve"].filter(Boolean).join(" · ");
    main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [section, id, title]);
  const signOut = async () => {
    if (session.from_link) await api.delete("/v1/sessions/current", {});
    storeKey(null);
  };
  return (
    <SessionContext value={session}>
      <header class="top">
        <a class="brand" href="#/">
          <img src="console/icon.svg" width="24" height="24" alt="" />
          fitserve
        </a>
        <nav aria-label="Sections">
          {sections.map(([name, text]) => (
            <a href={`#/${name}`} aria-current={name === section ? "page" : undefined}>
              {text}
            </a>
          ))}
          <a href="docs" target="_blank" rel="noopener">
            API
          </a>
        </nav>
        <Button action={signingOut} onRun={signOut}>
          Sign out
        </Button>
      </header>
      <main ref={main} tabIndex={-1}>
        <Problem error={signingOut.error} />
        <Guarded key={`${section}/${id}`}>{pageAt(steps)}</Guarded>
      </main>
      <Overlays />
    </SessionContext>
  );
}

function SignedIn({ steps }: { steps: string[] }) {
  const loaded = useLoad(() => Promise.all([api.get("/v1/sessions/current", {}), loadDocument()]));
  return <Loaded from={loaded}>{([session]) => <Frame session={session} steps={steps} />}</Loaded>;
}

function Console() {
  const [, redraw] = useState<object>();
  useEffect(() => {
    for (const name of ["hashchange", "session"]) addEventListener(name, redraw);
    redraw({});
  }, []);
  const [section, ...rest] = currentRoute().steps;
  if (section === "sign-in" || !storedKey())
    return <SignIn code={section === "sign-in" ? rest[0] : undefined} />;
  return <SignedIn key={storedKey()} steps={[section || "models", ...rest]} />;
}

dropDoubleClicks();
render(<Console />, document.body);
