// Import a version from an exported file.

import { api } from "../../api/calls";
import { useIsAdmin } from "../../api/session";
import { go, modelLink } from "../../routes";
import { FileButton, Text } from "../../ui/controls";
import { useAction, useFields } from "../../ui/hooks";
import { Card } from "../../ui/layout";
import { Problem } from "../../ui/messages";
import { suggestName } from "../train/draft";

export function Import({ into }: { into?: string }) {
  const [{ name }, bind] = useFields({ name: "" });
  const action = useAction();
  const send = async (file: File) => {
    const model = into ?? (name || suggestName(file.name));
    go(
      modelLink(model, "overview", (await api.post("/v1/models/{model}/versions", { model }, file)).version),
    );
  };
  if (!useIsAdmin()) return null;
  return (
    <Card
      title="Import a version"
      note="From a file that fitserve exported. Import only those that you trust."
    >
      {!into && (
        <div class="fields">
          <Text label="Into the model" placeholder="named as the file" {...bind("name")} />
        </div>
      )}
      <p>
        <FileButton action={action} onFile={send}>
          Import a file
        </FileButton>
      </p>
      <Problem error={action.error} />
    </Card>
  );
}
