// A version's warnings, each with the control that answers it.

import { family } from "../../api/document";
import type { Values, Version } from "../../api/types";
import { modelLink, trainAgainLink } from "../../routes";
import { clipped, listed } from "../../text/format";
import { hasLabel, labelOf, settingsIn } from "../../text/labels";
import { Message, Notice } from "../../ui/messages";
import { canDiagnose } from "./diagnosis";

type Remedy = [text: string, address: string];

/** By the code of its check, or else by the fields that it names. */
function remedyOf(version: Version, warning: string): Remedy | undefined {
  const again = (changes: Values, focus?: string) =>
    trainAgainLink(version.model, version.version, changes, focus);
  const check = version.checks.find(({ detail }) => detail === warning);
  if (check?.code === "leak") {
    const leaking = version.checks.flatMap(({ code, columns }) => (code === "leak" ? columns : []));
    const changes = { leave_out: [...((version.request.leave_out ?? []) as string[]), ...leaking] };
    return [`Train again without ${clipped(listed(leaking), 50)}`, again(changes)];
  }
  if (check?.code === "no_better_than_baseline" && canDiagnose(version)) {
    return ["Find out why", modelLink(version.model, "diagnosis", version.version)];
  }
  const { fields, params } = family(version.family);
  const named = settingsIn(warning)
    .map((x) => ({ ...x, name: x.name.replace(/^params\./, "") }))
    .filter(({ name }) => name.replace(/\..*/, "") in fields || name in params)
    .filter(({ name }) => name !== "threshold" || version.threshold !== null);
  const [first] = named;
  if (!first) return undefined;
  if (first.name === "force") return ["Promote it", modelLink(version.model, "versions")];
  const changes = Object.fromEntries(
    named.flatMap(({ name, value }) => (value === undefined ? [] : [[name, value]])),
  );
  if (Object.keys(changes).length) return ["Train again with that", again(changes, first.name)];
  const focus = first.name.startsWith("split") ? "split" : first.name;
  return [`Change ${hasLabel(focus) ? labelOf(focus).toLowerCase() : focus}`, again({}, focus)];
}

export function Remedies({
  version,
  warnings = version.warnings,
}: {
  version: Version;
  warnings?: string[];
}) {
  return (
    <>
      {warnings.map((warning) => {
        const [text, address] = remedyOf(version, warning) ?? [];
        const action = address && (
          <a class="button" href={address}>
            {text}
          </a>
        );
        return (
          <Notice tone="warn" action={action}>
            <Message text={warning} />
          </Notice>
        );
      })}
    </>
  );
}
